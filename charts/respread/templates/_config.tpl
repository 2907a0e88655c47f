{{/* The configuration file. `state` goes by the environment and `once` by a flag; a Job serves nothing. */}}
{{- define "respread.configFile" -}}
{{- $settings := omit .Values.config "state" "once" }}
{{- if eq .Values.mode "CronJob" }}
{{- $settings = omit $settings "listen" }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{/* A Go duration in whole seconds. Templates can parse one only by adding it to a date. */}}
{{- define "respread.seconds" -}}
{{- $start := toDate "2006-01-02" "2000-01-01" }}
{{- sub (mustDateModify . $start | unixEpoch) (unixEpoch $start) }}
{{- end }}

{{/* The longest time from the start of one move to the start of the next. */}}
{{- define "respread.moveSeconds" -}}
{{ add (include "respread.seconds" (index .Values.config "move-timeout")) (include "respread.seconds" .Values.config.pause) }}
{{- end }}

{{/* The claim that holds the history, or nothing for an emptyDir. */}}
{{- define "respread.claim" -}}
{{- if .Values.persistence.existingClaim }}
{{- .Values.persistence.existingClaim }}
{{- else if .Values.persistence.enabled }}
{{- include "respread.fullname" . }}
{{- end }}
{{- end }}

{{/* Not empty when only one node can mount the history at a time. */}}
{{- define "respread.exclusiveClaim" -}}
{{- if ne .Values.persistence.accessMode "ReadWriteMany" }}{{ include "respread.claim" . }}{{ end }}
{{- end }}

{{/* Not empty when replacements are steered with the gate. */}}
{{- define "respread.gates" -}}
{{- $config := .Values.config }}
{{- if and $config.steer (eq (index $config "steer-with" | toString) "gate") (not (index $config "dry-run")) }}true{{ end }}
{{- end }}

{{/* Not empty when the account may release a pod from its ReplicaSet. auto gets that only where a policy narrows the patch. */}}
{{- define "respread.surges" -}}
{{- $narrowed := and (eq .Values.config.strategy "auto") (include "respread.hasPolicies" .) }}
{{- if or $narrowed (eq .Values.config.strategy "surge") .Values.rbac.allowSurge }}true{{ end }}
{{- end }}

{{/* Not empty when respread is to write deletion costs. With --reuse-values the setting may be missing, and is then on. */}}
{{- define "respread.ordersScaleDown" -}}
{{- if ne (index .Values.config "order-scale-down" | toString) "false" }}true{{ end }}
{{- end }}

{{/* Not empty when the account may patch pods for deletion costs, though not for a surge. It gets that only where a policy narrows the patch. */}}
{{- define "respread.patchesForCosts" -}}
{{- if and (include "respread.ordersScaleDown" .) (include "respread.hasPolicies" .) (not (include "respread.surges" .)) }}true{{ end }}
{{- end }}
