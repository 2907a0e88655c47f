{{/* Not empty when the webhook on evictions is on. With --reuse-values all its values may be missing. */}}
{{- define "respread.hasWebhook" -}}
{{- if (.Values.webhook).enabled }}true{{ end }}
{{- end }}

{{/* The name of the webhook's Service, configuration and certificate. */}}
{{- define "respread.webhookName" -}}
{{ include "respread.fullname" . | trunc 55 | trimSuffix "-" }}-webhook
{{- end }}

{{/* The Secret that holds tls.crt and tls.key. cert-manager's has its own name, since Helm deletes the chart's on a switch. */}}
{{- define "respread.webhookSecret" -}}
{{- if (.Values.webhook.existingSecret).name }}
{{- .Values.webhook.existingSecret.name }}
{{- else if (.Values.webhook.certManager).enabled }}
{{- include "respread.webhookName" . }}-issued
{{- else }}
{{- include "respread.webhookName" . }}
{{- end }}
{{- end }}

{{- define "respread.webhookPort" -}}
{{ default 8443 .Values.webhook.port | int }}
{{- end }}
