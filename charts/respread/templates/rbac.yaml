{{- if .Values.rbac.create }}
{{- $writes := not (index .Values.config "dry-run") }}
{{- $scopes := dict "ClusterRole" "" "Role" (index .Values.config "lock-namespace") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "respread.metadata" (dict "root" . "namespace" $scopes.ClusterRole) | nindent 2 }}
rules:
  {{- include "respread.readRules" . | nindent 2 }}
  {{- if $writes }}
  - apiGroups: [""]
    resources: [events, pods/eviction]
    verbs: [create]
  {{- if include "respread.gates" . }}
  - apiGroups: [""]
    resources: [pods, pods/status]
    verbs: [patch]
  # The right to patch pods cannot tell respread whether it may surge, so a verb of its own does.
  - apiGroups: [respread.io]
    resources: [gates]
    resourceNames: [respread]
    verbs: [get, create, patch, delete{{ if include "respread.surges" . }}, surge{{ end }}]
  {{- else }}
  {{- if .Values.config.steer }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- end }}
  {{- if or (include "respread.surges" .) (include "respread.patchesForCosts" .) }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  {{- end }}
  {{- if include "respread.patchesForCosts" . }}
  # This made-up verb, without the verb surge, tells respread that the right to patch pods allows no surge.
  - apiGroups: [respread.io]
    resources: [gates]
    resourceNames: [respread]
    verbs: [order-scale-down]
  {{- end }}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "respread.metadata" (dict "root" . "namespace" $scopes.Role) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [respread]
    verbs: [get, list, watch{{ if $writes }}, update{{ end }}]
  {{- if $writes }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [respread]
    verbs: [update]
  # RBAC cannot limit create to a name. The admission policy does.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  {{- end }}
{{- range $kind, $namespace := $scopes }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include "respread.metadata" (dict "root" $ "namespace" $namespace) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "respread.fullname" $ | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "respread.fullname" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
