{{- if include "respread.gates" . }}
{{- /* The API server can stop following a parameter of a built-in kind, such as a ConfigMap. */}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{- include "respread.metadata" (dict "root" . "name" "gates.respread.io" "namespace" "") | nindent 2 }}
spec:
  group: respread.io
  scope: Cluster
  names: {kind: Gate, plural: gates}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Move, type: string, jsonPath: .spec.move}
        - {name: Namespace, type: string, jsonPath: .spec.podNamespace}
        - {name: Expires, type: string, jsonPath: .spec.expires}
      schema:
        openAPIV3Schema:
          description: While the Gate named respread exists, the new pods of one owner get a scheduling gate. Deleting it is always safe.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name == 'respread'
              message: the only Gate is named respread
          properties:
            spec:
              type: object
              required: [move, podNamespace, owner, expires]
              properties:
                move: {type: string, description: The ID of the move.}
                podNamespace: {type: string, description: The namespace of the pods.}
                owner: {type: string, description: The UID of their controller.}
                expires: {type: string, format: date-time, description: Pods that are created from this time on get no gate.}
                inForce: {type: string, description: "In the answer to a dry run, the move that the policy goes by."}
{{- end }}
