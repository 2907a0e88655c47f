{{- if .Values.rbac.create }}
# Bind this to those who should get full answers from status, history, plan, audit and what-if.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "respread.metadata" (dict "root" . "suffix" "-viewer" "namespace" "") | nindent 2 }}
rules:
  {{- include "respread.readRules" . | nindent 2 }}
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [respread]
    verbs: [get]
{{- end }}
