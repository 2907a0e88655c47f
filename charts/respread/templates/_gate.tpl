{{/* The version in which the cluster serves MutatingAdmissionPolicy, or empty. */}}
{{- define "respread.gatePolicyVersion" -}}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" }}v1beta1
{{- end }}
{{- end }}

{{- define "respread.gatePolicyName" -}}
{{ include "respread.fullname" . }}-gate
{{- end }}

{{/*
Not empty when the gate's policy is made by a hook, and so is no part of the release.
Helm can neither upgrade nor uninstall a release that holds an object of a version which is no longer served, as v1beta1 will be.
Helm never deletes what a hook made. So gate.yaml does that when the gate is turned off, and the cleanup Job on uninstall.
*/}}
{{- define "respread.gatePolicyIsHook" -}}
{{- if and (include "respread.gates" .) (eq (include "respread.gatePolicyVersion" .) "v1beta1") }}true{{ end }}
{{- end }}
