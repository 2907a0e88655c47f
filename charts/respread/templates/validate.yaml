{{- /* What the schema cannot check, or cannot explain. */}}
{{- $cron := eq .Values.mode "CronJob" }}

{{- if not .Values.image.repository }}
{{- fail "image.repository is required, because no respread image is published. In the source tree, `make image PUSH=registry.example.com/respread` builds and pushes one; then install with --set image.repository=registry.example.com/respread" }}
{{- end }}

{{- if and (hasKey .Values.config "once") (ne .Values.config.once $cron) }}
{{- fail "config.once follows mode: set mode=CronJob to run once on a schedule, or mode=Deployment to run all the time" }}
{{- end }}

{{- range $key, $_ := merge dict (default dict .Values.podLabels) (default dict .Values.commonLabels) }}
{{- if hasKey (include "respread.selectorLabels" $ | fromYaml) $key }}
{{- fail (printf "podLabels and commonLabels may not set %s, by which the chart finds its pods" $key) }}
{{- end }}
{{- end }}

{{- range .Values.extraEnv }}
{{- if hasPrefix "RESPREAD_" .name }}
{{- fail (printf "extraEnv may not set %s: put the setting under config, from which the account's permissions follow" .name) }}
{{- end }}
{{- end }}

{{- if and .Values.priorityClassQuota.enabled (not .Values.priorityClassName) }}
{{- fail "priorityClassQuota needs a priorityClassName" }}
{{- end }}

{{- if $cron }}
{{- $least := add (include "respread.moveSeconds" .) 60 }}
{{- if lt (int64 .Values.cronJob.activeDeadlineSeconds) $least }}
{{- fail (printf "cronJob.activeDeadlineSeconds must be at least %d, so that a move can end: config.move-timeout, config.pause and a minute to start" $least) }}
{{- end }}
{{- range $name, $part := .Values.metrics }}
{{- if $part.enabled }}
{{- fail (printf "metrics.%s needs mode=Deployment: a CronJob's pod serves no metrics" $name) }}
{{- end }}
{{- end }}
{{- else if and (include "respread.exclusiveClaim" .) (gt (int .Values.replicaCount) 1) }}
{{- fail (printf "replicas on different nodes cannot share a %s claim: set replicaCount=1, or persistence.accessMode=ReadWriteMany on storage that has it" .Values.persistence.accessMode) }}
{{- end }}

{{- if include "respread.hasWebhook" . }}
{{- $secret := default dict .Values.webhook.existingSecret }}
{{- if $cron }}
{{- fail "webhook.enabled needs mode=Deployment: between a CronJob's runs nobody would answer" }}
{{- end }}
{{- if and .Values.rbac.create (not (index .Values.config "dry-run")) (not (include "respread.surges" .)) }}
{{- fail "webhook.enabled needs the permission to surge, or it would admit every eviction: set rbac.allowSurge=true, or config.strategy=auto with the admission policy" }}
{{- end }}
{{- if and $secret.name (.Values.webhook.certManager).enabled }}
{{- fail "set only one of webhook.existingSecret.name and webhook.certManager.enabled" }}
{{- end }}
{{- if and $secret.name (not $secret.caBundle) (not .Values.webhook.annotations) }}
{{- fail "webhook.existingSecret needs its caBundle, or webhook.annotations that have one injected: without it the API server cannot call the webhook" }}
{{- end }}
{{- if eq (include "respread.webhookPort" .) (splitList ":" .Values.config.listen | last) }}
{{- fail "webhook.port must differ from the port of config.listen" }}
{{- end }}
{{- end }}
