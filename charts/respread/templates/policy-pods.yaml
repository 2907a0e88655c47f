{{- if include "respread.hasPolicies" . }}
{{ include "respread.policyHead" (dict "root" . "suffix" "-pods") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}
  variables:
    {{- range $age, $object := dict "new" "object" "old" "oldObject" }}
    - name: {{ $age }}Labels
      expression: {{ $object }}.metadata.?labels.orValue({})
    - name: {{ $age }}Hash
      expression: variables.{{ $age }}Labels[?'pod-template-hash']
    - name: {{ $age }}Mark
      expression: variables.{{ $age }}Labels[?'respread.io/released']
    - name: {{ $age }}Owners
      expression: {{ $object }}.metadata.?ownerReferences.orValue([])
    - name: {{ $age }}Annotations
      expression: {{ $object }}.metadata.?annotations.orValue({})
    - name: {{ $age }}Cost
      expression: variables.{{ $age }}Annotations[?'controller.kubernetes.io/pod-deletion-cost']
    - name: {{ $age }}CostMark
      expression: variables.{{ $age }}Annotations[?'respread.io/deletion-cost']
    {{- end }}
    - name: added
      expression: variables.newOwners.filter(o, !(o in variables.oldOwners))
    - name: removed
      expression: variables.oldOwners.filter(o, !(o in variables.newOwners))
    # The ReplicaSet must stay an owner. The garbage collector then keeps the pod, even if the Deployment's UID is made up.
    - name: releases
      expression: >-
        variables.oldHash.hasValue() && !variables.newHash.hasValue() && variables.newMark == variables.oldHash &&
        size(variables.removed) == 1 && size(variables.added) == 2 &&
        variables.removed.all(was, was.kind == 'ReplicaSet' && was.?controller.orValue(false) &&
          variables.added.exists(o, o.apiVersion == was.apiVersion && o.kind == was.kind && o.name == was.name && o.uid == was.uid &&
            !o.?controller.orValue(false) && o.?blockOwnerDeletion == was.?blockOwnerDeletion) &&
          variables.added.exists(o, o.apiVersion == 'apps/v1' && o.kind == 'Deployment' && was.name == o.name + '-' + variables.oldHash.value() &&
            o.?controller.orValue(false) && !o.?blockOwnerDeletion.orValue(false)))
    # The Deployment may be no owner any more, if it was deleted and left its pods.
    - name: undoes
      expression: >-
        variables.oldMark.hasValue() && !variables.newMark.hasValue() && variables.newHash == variables.oldMark &&
        size(variables.added) == 0 && size(variables.removed) <= 1 &&
        variables.removed.all(o, o.apiVersion == 'apps/v1' && o.kind == 'Deployment')
    # A patch that is sent again after a lost reply changes nothing.
    - name: repeats
      expression: variables.newLabels == variables.oldLabels && variables.newOwners == variables.oldOwners
    - name: keepsCost
      expression: variables.newCost == variables.oldCost && variables.newCostMark == variables.oldCostMark
    # The mark repeats a cost of respread's. A pod that has neither passes too.
    - name: costIsOwnOrAbsent
      expression: variables.oldCost == variables.oldCostMark
    - name: setsCost
      expression: >-
        variables.costIsOwnOrAbsent && variables.newCost == variables.newCostMark &&
        variables.newCost.orValue('').matches('^[1-9][0-9]{0,5}$')
    # Where somebody has overwritten the cost, only the mark may go.
    - name: removesCost
      expression: >-
        !variables.newCostMark.hasValue() &&
        (variables.costIsOwnOrAbsent ? !variables.newCost.hasValue() : variables.newCost == variables.oldCost)
  validations:
    {{- if include "respread.gates" . }}
    - message: respread may change nothing in a pod's spec but remove its own scheduling gate
      reason: Forbidden
      expression: >-
        object.spec == oldObject.spec ||
        {{ include "respread.sameExcept" (list "object.spec" "oldObject.spec" "schedulingGates") }} &&
        object.spec.?schedulingGates.orValue([]) == oldObject.spec.?schedulingGates.orValue([]).filter(g, g.name != 'respread.io/steer')
    {{- else }}
    - message: respread may not change a pod's spec
      reason: Forbidden
      expression: object.spec == oldObject.spec
    {{- end }}
    {{- if and (not (include "respread.surges" .)) (or (include "respread.gates" .) (include "respread.patchesForCosts" .)) }}
    - message: respread may change no label or owner of a pod, since surges are not allowed
      reason: Forbidden
      expression: variables.repeats
    {{- end }}
    - message: respread may change nothing in a pod's metadata but labels, annotations and owners
      reason: Forbidden
      expression: >-
        {{ include "respread.sameExcept" (list "object.metadata" "oldObject.metadata" "labels" "annotations" "ownerReferences" "managedFields" "generation") }}
    - message: respread may change no annotation of a pod but the deletion cost and respread.io/deletion-cost
      reason: Forbidden
      expression: >-
        {{ include "respread.sameExcept" (list "variables.newAnnotations" "variables.oldAnnotations" "controller.kubernetes.io/pod-deletion-cost" "respread.io/deletion-cost") }}
    {{- if include "respread.ordersScaleDown" . }}
    - message: respread may only set a small, marked deletion cost where nobody else has set one, or remove its own
      reason: Forbidden
      expression: variables.keepsCost || variables.setsCost || variables.removesCost
    {{- else }}
    - message: respread may only remove its own deletion costs, since order-scale-down is off
      reason: Forbidden
      expression: variables.keepsCost || variables.removesCost
    {{- end }}
    - message: respread may change no label of a pod but pod-template-hash and respread.io/released
      reason: Forbidden
      expression: >-
        {{ include "respread.sameExcept" (list "variables.newLabels" "variables.oldLabels" "pod-template-hash" "respread.io/released") }}
    - message: respread may only release a pod from its ReplicaSet to its Deployment, or undo that
      reason: Forbidden
      expression: variables.releases || variables.undoes || variables.repeats
{{- if include "respread.gates" . }}
---
{{ include "respread.policyHead" (dict "root" . "suffix" "-nominations") }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/status], operations: [UPDATE]}
  validations:
    - message: respread may nominate a node only for a pod that has its scheduling gate
      reason: Forbidden
      expression: oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'respread.io/steer')
    - message: respread may change nothing in a pod's status but the nominated node
      reason: Forbidden
      expression: >-
        {{ include "respread.sameExcept" (list "object.status" "oldObject.status" "nominatedNodeName") }}
    - message: respread may not change a pod's metadata through its status
      reason: Forbidden
      expression: >-
        {{ include "respread.sameExcept" (list "object.metadata" "oldObject.metadata" "managedFields") }}
{{- end }}
{{- end }}
