{{- if and .Values.cleanupHook.enabled (not (index .Values.config "dry-run")) }}
{{- $name := printf "%s-cleanup" (include "respread.fullname" . | trunc 55 | trimSuffix "-") }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "respread.metadata" (dict "root" . "name" $name) | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  activeDeadlineSeconds: 240
  backoffLimit: 2
  {{- /* A failed Job stays for an hour, for its log. */}}
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      {{- /* Its own name keeps it out of the replicas' budget, Service and anti-affinity. */}}
      labels:
        {{- merge (dict "app.kubernetes.io/name" "respread-cleanup") (default dict .Values.podLabels) (include "respread.labels" . | fromYaml) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "respread.podBasics" . | nindent 6 }}
      restartPolicy: Never
      {{- with (.Values.affinity).nodeAffinity }}
      affinity:
        nodeAffinity: {{- toYaml . | nindent 10 }}
      {{- end }}
      containers:
        - {{ include "respread.containerBasics" . | indent 10 | trim }}
          {{- /* The leader outlives this hook by a moment, and must start no move in it. */}}
          args:
            - cleanup
            - --suspend-for=1m
            {{- if and (include "respread.gatePolicyIsHook" .) .Values.rbac.create }}
            - --delete-gate-policy={{ include "respread.gatePolicyName" . }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/respread, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ include "respread.fullname" . }}-config
{{- end }}
