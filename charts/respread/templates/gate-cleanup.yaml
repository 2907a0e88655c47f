{{- if and (include "respread.gatePolicyIsHook" .) .Values.cleanupHook.enabled .Values.rbac.create }}
{{- /* The cleanup Job deletes the policy that a hook made. The account has the permission only while that Job runs. */}}
{{- $name := print (include "respread.gatePolicyName" .) "-cleanup" }}
{{- $metadata := include "respread.metadata" (dict "root" . "name" $name "namespace" "") }}
{{- $hook := dict
  "helm.sh/hook" "pre-delete"
  "helm.sh/hook-weight" "-1"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $metadata | nindent 2 }}
  annotations: {{- toYaml $hook | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings]
    resourceNames: [{{ include "respread.gatePolicyName" . | quote }}]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- $metadata | nindent 2 }}
  annotations: {{- toYaml $hook | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "respread.fullname" . | quote }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}
