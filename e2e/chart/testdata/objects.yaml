apiVersion: v1
kind: Node
metadata: {name: plain}
---
apiVersion: v1
kind: Node
metadata:
  name: tainted
  labels: {pool: system}
spec:
  unschedulable: true
  taints:
    - {key: dedicated, effect: NoSchedule}
    - {key: respread.io/steer, value: "1", effect: PreferNoSchedule}
---
apiVersion: v1
kind: Pod
metadata:
  name: owned
  namespace: default
  labels: {app: web, pod-template-hash: abc}
  ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: "2", controller: true}
spec:
  containers: [{name: web, image: web}]
---
apiVersion: v1
kind: Pod
metadata:
  name: released
  namespace: default
  labels: {app: web, respread.io/released: abc}
  ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: "2", controller: false}
    - {apiVersion: apps/v1, kind: Deployment, name: web, uid: "1", controller: true}
spec:
  containers: [{name: web, image: web}]
---
apiVersion: v1
kind: Pod
metadata:
  name: released-with-no-controller
  namespace: default
  labels: {app: web, respread.io/released: abc}
  ownerReferences:
    - {apiVersion: apps/v1, kind: Deployment, name: web, uid: "1"}
spec:
  containers: [{name: web, image: web}]
---
apiVersion: v1
kind: Pod
metadata:
  name: orphan
  namespace: default
  labels: {app: web, pod-template-hash: abc}
spec:
  containers: [{name: web, image: web}]
---
apiVersion: v1
kind: Pod
metadata: {name: gated, namespace: default}
spec:
  schedulingGates: [{name: example.com/queue}, {name: respread.io/steer}]
  containers: [{name: web, image: web}]
---
apiVersion: v1
kind: Pod
metadata: {name: queued, namespace: default}
spec:
  schedulingGates: [{name: example.com/queue}]
  containers: [{name: web, image: web}]
---
apiVersion: v1
kind: Pod
metadata:
  name: ranked
  namespace: default
  annotations: {controller.kubernetes.io/pod-deletion-cost: "900", respread.io/deletion-cost: "900"}
spec:
  containers: [{name: web, image: web}]
---
apiVersion: v1
kind: Pod
metadata:
  name: costly
  namespace: default
  annotations: {controller.kubernetes.io/pod-deletion-cost: "5"}
spec:
  containers: [{name: web, image: web}]
---
apiVersion: v1
kind: Pod
metadata:
  name: overwritten
  namespace: default
  annotations: {controller.kubernetes.io/pod-deletion-cost: "5", respread.io/deletion-cost: "900"}
spec:
  containers: [{name: web, image: web}]
