apiVersion: respread.io/v1
kind: Explanation
workload:
  kind: Deployment
  namespace: shop
  name: web
critical: false
pod: web-5d8f-0
from: n3
move:
  workload:
    kind: Deployment
    namespace: shop
    name: web
  pod: web-5d8f-0
  from: n3
  targets:
    - n1
    - n2
  strategy: surge
  why: node n3 has 2 of 2 replicas and node n1 has 0; zone b has 2 of 2 replicas and zone a has 0
  deferred: false
hold: null
nodes:
  - node: n1
    zone: a
    replicas: 0
    fits: true
    reason: wanted
    message: node n3 has 2 of 2 replicas and node n1 has 0; zone b has 2 of 2 replicas and zone a has 0
  - node: n2
    zone: a
    replicas: 0
    fits: true
    reason: wanted
    message: node n3 has 2 of 2 replicas and node n2 has 0; zone b has 2 of 2 replicas and zone a has 0
  - node: n3
    zone: b
    replicas: 2
    fits: true
    reason: source
    message: the pod is there now
  - node: n4
    zone: b
    replicas: 0
    fits: false
    reason: taint
    message: the pod does not tolerate its taint dedicated
notes:
  - The dump is judged as of 2020-03-01T10:05:00Z, going by its own timestamps.
  - 'Not checked, because the dump has none of these, whether or not the cluster has: rollouts and scaling (replicasets); namespace labels (namespaces); leaders (leases); admission (resourcequotas, limitranges, serviceaccounts, priorityclasses, runtimeclasses, mutatingwebhookconfigurations, validatingwebhookconfigurations, services); back-offs and suspension (respread''s journal).'
