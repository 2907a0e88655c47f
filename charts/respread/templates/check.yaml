{{- /* An upgrade with --reuse-values from a chart without this hook has no value for it. */}}
{{- if dig "checkHook" "enabled" true .Values.AsMap }}
{{- $name := printf "%s-check" (include "respread.fullname" . | trunc 57 | trimSuffix "-") }}
{{- /* The release's own ConfigMap is absent or still the old one, so the pod carries the settings. */}}
{{- $annotations := dict "respread.io/config" (include "respread.configFile" .) "linkerd.io/inject" "disabled" }}
{{- /* Its own name keeps it out of the replicas' budget and Service. A mesh's sidecar would keep the Job from ending. */}}
{{- $labels := dict "app.kubernetes.io/name" "respread-check" "sidecar.istio.io/inject" "false" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "respread.metadata" (dict "root" . "name" $name) | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  activeDeadlineSeconds: 240
  backoffLimit: 0
  {{- /* A failed Job stays for an hour, since Helm before 3.18 does not print its log. */}}
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- merge $labels (default dict .Values.podLabels) (include "respread.labels" . | fromYaml) | toYaml | nindent 8 }}
      annotations: {{- merge $annotations (default dict .Values.podAnnotations) | toYaml | nindent 8 }}
    spec:
      {{- /* It needs no account. Nor has it a priority class, since the quota that admits one may not exist yet. */}}
      automountServiceAccountToken: false
      {{- include "respread.podPlacement" . | nindent 6 }}
      restartPolicy: Never
      {{- with (.Values.affinity).nodeAffinity }}
      affinity:
        nodeAffinity: {{- toYaml . | nindent 10 }}
      {{- end }}
      containers:
        - {{ include "respread.containerBasics" . | indent 10 | trim }}
          args: [check-settings]
          volumeMounts:
            - {name: config, mountPath: /etc/respread, readOnly: true}
      volumes:
        - name: config
          downwardAPI:
            items:
              - path: config.yaml
                fieldRef: {fieldPath: "metadata.annotations['respread.io/config']"}
{{- end }}
