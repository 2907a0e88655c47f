{{- $group := "admissionregistration.k8s.io" }}
{{- $version := include "respread.gatePolicyVersion" . }}
{{- $name := include "respread.gatePolicyName" . }}
{{- $wanted := include "respread.gates" . }}

{{- if and $wanted (not $version) (semverCompare "<1.36.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail "config.steer-with=gate needs MutatingAdmissionPolicy, which this cluster does not serve. It is on from Kubernetes 1.36. On 1.34 and 1.35, start the API server with --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true. Or set config.steer-with=taints" }}
{{- end }}
{{- if and $wanted (not .Values.admissionPolicy.enabled) }}
{{- fail "config.steer-with=gate needs admissionPolicy.enabled: without the policies, the account could change any pod" }}
{{- end }}

{{- $hook := dict }}
{{- if include "respread.gatePolicyIsHook" . }}
{{- /* The last two annotations let the release take the objects over once the cluster serves v1. */}}
{{- $hook = dict
  "helm.sh/hook" "post-install,post-upgrade,post-rollback"
  "helm.sh/hook-delete-policy" "before-hook-creation"
  "meta.helm.sh/release-name" .Release.Name
  "meta.helm.sh/release-namespace" .Release.Namespace }}
{{- else if and (not $wanted) $version .Release.IsUpgrade .Values.admissionPolicy.enabled }}
{{- /* The gate is off. If an earlier hook made a policy, this hook replaces it and is then deleted. */}}
{{- if lookup (print $group "/" $version) "MutatingAdmissionPolicy" "" $name }}
{{- $hook = dict
  "helm.sh/hook" "post-upgrade,post-rollback"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- end }}
{{- end }}

{{- if or $wanted $hook }}
{{- $metadata := include "respread.metadata" (dict "root" . "name" $name "namespace" "") }}
{{- with $hook }}
{{- $metadata = print $metadata "\n" (dict "annotations" . | toYaml) }}
{{- end }}
apiVersion: {{ $group }}/{{ default "v1" $version }}
kind: MutatingAdmissionPolicy
metadata: {{- $metadata | nindent 2 }}
spec:
  # Whatever goes wrong here, the pod is created, and with no gate.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: respread.io/v1, kind: Gate}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
      # respread learns from a dry run which Gate the policy goes by.
      - {apiGroups: [respread.io], apiVersions: [v1], resources: [gates], operations: [CREATE, UPDATE]}
  matchConditions:
    # CEL has no clock, but the API server has just written the time into managedFields.
    # A pod that names its node may have no gate.
    - name: new-pod-of-the-owner-or-a-dry-run
      expression: >-
        request.kind.kind == 'Gate' ? request.dryRun :
        object.metadata.?ownerReferences.orValue([]).exists(o, o.uid == params.spec.owner && o.?controller.orValue(false)) &&
        request.namespace == params.spec.podNamespace &&
        timestamp(object.metadata.managedFields[0].time) < timestamp(params.spec.expires) &&
        object.spec.?nodeName.orValue('') == '' &&
        !object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'respread.io/steer')
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          request.kind.kind == 'Gate' ? [JSONPatch{op: 'add', path: '/spec/inForce', value: params.spec.move}] :
          has(object.spec.schedulingGates) ? [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'respread.io/steer'}}] :
          [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: [{'name': 'respread.io/steer'}]}]
---
apiVersion: {{ $group }}/{{ default "v1" $version }}
kind: MutatingAdmissionPolicyBinding
metadata: {{- $metadata | nindent 2 }}
spec:
  policyName: {{ quote $name }}
  # There is no Gate but during a move, and never more than one. If it were named here, API servers from 1.37
  # would look for it in etcd whenever a pod is created. A selector is answered from their cache.
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end }}
