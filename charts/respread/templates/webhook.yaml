{{- if include "respread.hasWebhook" . }}
{{- $webhook := .Values.webhook }}
{{- $name := include "respread.webhookName" . }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $annotations := deepCopy (default dict $webhook.annotations) }}
{{- $caBundle := "" }}
apiVersion: v1
kind: Service
metadata: {{- include "respread.metadata" (dict "root" . "name" $name) | nindent 2 }}
spec:
  selector: {{- include "respread.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}

{{- if ($webhook.existingSecret).name }}
{{- $caBundle = default "" $webhook.existingSecret.caBundle | b64enc }}

{{- else if ($webhook.certManager).enabled }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
{{- if not $webhook.certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "respread.metadata" (dict "root" . "name" $name) | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "respread.metadata" (dict "root" . "name" $name) | nindent 2 }}
spec:
  secretName: {{ include "respread.webhookSecret" . | quote }}
  dnsNames: [{{ quote $host }}]
  issuerRef: {{- default (dict "kind" "Issuer" "name" $name) $webhook.certManager.issuerRef | toYaml | nindent 4 }}

{{- else }}
{{- /* An upgrade keeps the certificate, since the pods get a new one only a minute after the API server expects it. */}}
{{- $data := default dict (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not (and (get $data "ca.crt") (get $data "tls.crt") (get $data "tls.key")) }}
{{- $days := 3650 }}
{{- $authority := genCA "respread" $days }}
{{- $certificate := genSignedCert "respread-webhook" nil (list $host) $days $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
{{- $caBundle = get $data "ca.crt" }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "respread.metadata" (dict "root" . "name" $name) | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "respread.metadata" (dict "root" . "name" $name "namespace" "") | nindent 2 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  # audit and what-if find the webhook by the end of this name.
  - name: evictions.respread.io
    admissionReviewVersions: [v1]
    # With no answer, an eviction goes ahead as it would without respread.
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: NoneOnDryRun
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE], scope: Namespaced}
    {{- with $webhook.namespaceSelector }}
    namespaceSelector: {{- toYaml . | nindent 6 }}
    {{- end }}
    clientConfig:
      service: {namespace: {{ quote .Release.Namespace }}, name: {{ quote $name }}, path: /evictions, port: 443}
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
{{- end }}
