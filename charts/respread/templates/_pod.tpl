{{/* The pod of both modes: one template, so that neither can drop a value. */}}
{{- define "respread.pod" -}}
{{- $cron := eq .Values.mode "CronJob" -}}
{{- $webhook := include "respread.hasWebhook" . -}}
{{- $annotations := dict
  "checksum/config" (include "respread.configFile" . | sha256sum)
  "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "history" -}}
metadata:
  labels:
    {{- merge dict (default dict .Values.podLabels) (include "respread.labels" . | fromYaml) (dict "respread.io/critical" "true") | toYaml | nindent 4 }}
  annotations:
    {{- merge dict (default dict .Values.podAnnotations) $annotations | toYaml | nindent 4 }}
spec:
  {{- include "respread.podBasics" . | nindent 2 }}
  restartPolicy: {{ $cron | ternary "Never" "Always" }}
  {{- $own := dict "matchLabels" (include "respread.selectorLabels" . | fromYaml) }}
  {{- $affinity := deepCopy (default dict .Values.affinity) }}
  {{- if not (or $cron (hasKey $affinity "podAntiAffinity")) }}
  {{- $apart := dict "weight" 100 "podAffinityTerm" (dict "topologyKey" "topology.kubernetes.io/zone" "labelSelector" $own) }}
  {{- $_ := set $affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $apart)) }}
  {{- end }}
  {{- with $affinity }}
  affinity: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with .Values.topologySpreadConstraints }}
  topologySpreadConstraints:
    {{- range . }}
    - {{ hasKey . "labelSelector" | ternary . (merge (dict "labelSelector" $own) .) | toYaml | indent 6 | trim }}
    {{- end }}
  {{- end }}
  containers:
    - {{ include "respread.containerBasics" . | indent 6 | trim }}
      {{- if $cron }}
      args: [run, --once]
      {{- else }}
      args:
        - run
        {{- if $webhook }}
        - --webhook-listen=:{{ include "respread.webhookPort" . }}
        - --webhook-cert-dir=/etc/respread-webhook
        {{- end }}
      ports:
        - name: metrics
          containerPort: {{ splitList ":" .Values.config.listen | last }}
        {{- if $webhook }}
        - name: webhook
          containerPort: {{ include "respread.webhookPort" . }}
        {{- end }}
      readinessProbe:
        httpGet: {path: /readyz, port: metrics}
        periodSeconds: 5
        timeoutSeconds: 3
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
        periodSeconds: 20
        timeoutSeconds: 5
        failureThreshold: 6
      {{- end }}
      volumeMounts:
        - {name: config, mountPath: /etc/respread, readOnly: true}
        - {name: history, mountPath: {{ dir .Values.config.state | quote }}}
        {{- if $webhook }}
        - {name: webhook-certificate, mountPath: /etc/respread-webhook, readOnly: true}
        {{- end }}
  volumes:
    {{- if $webhook }}
    - name: webhook-certificate
      secret:
        secretName: {{ include "respread.webhookSecret" . | quote }}
    {{- end }}
    - name: config
      configMap:
        name: {{ include "respread.fullname" . }}-config
    - name: history
      {{- with include "respread.claim" . }}
      persistentVolumeClaim:
        claimName: {{ quote . }}
      {{- else }}
      emptyDir: {}
      {{- end }}
{{- end }}

{{/* What every pod has that talks to the API server. */}}
{{- define "respread.podBasics" -}}
serviceAccountName: {{ include "respread.fullname" . | quote }}
automountServiceAccountToken: true
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{ include "respread.podPlacement" . }}
{{- end }}

{{/* Where and how every pod runs. It names no other object of the release. */}}
{{- define "respread.podPlacement" -}}
{{- /* A Service named respread would set RESPREAD_PORT and the like, which look like settings. */ -}}
enableServiceLinks: false
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.podSecurityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
nodeSelector: {{- merge dict (default dict .Values.nodeSelector) (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
{{- /* The first toleration that matches a taint counts, so the user's come first. */}}
tolerations:
  {{- with .Values.tolerations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- range list "not-ready" "unreachable" }}
  - key: node.kubernetes.io/{{ . }}
    operator: Exists
    effect: NoExecute
    tolerationSeconds: {{ int64 $.Values.notReadyTolerationSeconds }}
  {{- end }}
{{- end }}

{{- define "respread.containerBasics" -}}
name: respread
{{- with .Values.image }}
image: "{{ .repository }}:{{ default $.Chart.AppVersion .tag }}{{ with .digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- /* In the environment, these also reach a command run by kubectl exec. */}}
env:
  - {name: RESPREAD_CONFIG, value: /etc/respread/config.yaml}
  - {name: RESPREAD_STATE, value: {{ quote .Values.config.state }}}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
terminationMessagePolicy: FallbackToLogsOnError
{{- with .Values.resources }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.securityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
