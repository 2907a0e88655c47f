# Deployment watches all the time. CronJob runs `respread run --once` on `schedule`.
mode: Deployment

image:
  # A packaged chart has its release's image here. In a checkout it is required: `make image PUSH=registry.example.com/respread` makes one.
  repository: ""
  # Empty means the chart's appVersion, which is also the tag that `make image` gives.
  tag: ""
  # Pins the image, whatever the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# respread's own settings, each named as its flag. A change restarts the pods.
config:
  # Treat every workload as critical.
  all: false
  # Namespaces, besides kube-system, whose workloads are critical.
  critical-namespaces: []
  # Workloads that match this label selector, or whose pods do, are critical.
  critical-selector: ""
  # Workloads of this priority or higher are critical.
  critical-priority: 2000000000
  # These three win over all of the above, also for kube-system and system priority.
  # Move pods only in these namespaces. Empty means any.
  only-namespaces: []
  # Move no pod in these namespaces.
  exclude-namespaces: []
  # Leave out workloads that match this label selector, or whose pods do.
  exclude-selector: ""
  # Workloads that match count as marked respread.io/movable: their pods may lose local data.
  movable-selector: ""
  # Pods that match one of these label selectors never move, like well-known primaries.
  primary-selectors: []
  # Move pods between CPU architectures. A pod whose image lacks one then fails to start.
  any-architecture: false
  # Names that mean the ordinary scheduler, besides default-scheduler.
  scheduler-names: [gke.io/optimize-utilization-scheduler]
  # Node labels to spread over, besides the zone and the node.
  topology-keys: []
  # Leave a workload or a node alone until it has been Ready this long.
  settle: 2m
  # Steer the replacement to a better node. False also takes away the permissions
  # for that, and a replacement may then land where it was.
  steer: true
  # taints puts a short-lived soft taint on other nodes, and holds where that would not do.
  # gate places the replacement itself, and writes to no node. It needs MutatingAdmissionPolicy,
  # and a standby: if respread dies in mid-move, the replacement waits for the next leader.
  steer-with: taints
  # The most nodes to taint for one move.
  steer-limit: 20
  # auto starts the replacement first where it can, and evicts elsewhere. evict never starts it first.
  # surge does so even past a PodDisruptionBudget that allows no eviction. See rbac.allowSurge.
  strategy: auto
  # 0 allows no move at all.
  max-moves-per-hour: 20
  # Back off from a workload whose layout gets worse again this often in a day. 0 never does.
  restack-limit: 3
  # Set pod-deletion-cost on replicas, so that a scale-down keeps the spread. That needs the permission to patch
  # pods, which is granted for it only where the admission policy narrows it.
  order-scale-down: true
  # What a stalled move stops: cluster, or only its own namespace.
  halt: cluster
  # Start moves only at these times, such as "Mon-Fri 22:00-06:00 Europe/Berlin".
  windows: []
  # Only log the moves. The account then gets no permission to write anything.
  dry-run: false
  # The wait between moves.
  pause: 30s
  # A replacement that is not available after this long halts all moves.
  move-timeout: 10m
  # Judge every workload anew this often, even when nothing changes.
  interval: 5m
  # The first back-off after a move that gained nothing.
  backoff: 30m
  # How long a standby waits for a leader that has gone silent.
  lease-duration: 15s
  # Where the Lease and the journal live. It must exist, and be the same for
  # every respread that works on this cluster, or two moves can run at once.
  lock-namespace: kube-system
  # Where a Deployment serves metrics and probes. The container's port follows it.
  listen: ":8080"
  # The longest time for which the webhook holds an eviction. cluster-autoscaler gives up on a node after 2m.
  webhook-hold: 90s
  # The history file. The history volume is mounted on its folder.
  state: /var/lib/respread/history.db
  history-max-age: 2160h
  history-max-moves: 10000
  # text or json.
  log-format: text
  # debug, info, warn or error.
  log-level: info

# Deployment only. One replica leads and the others stand by.
replicaCount: 2
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Deployment only. The webhook holds a drain's eviction of a critical pod until its replacement
# is available. It fails open. See docs/reference/webhook.md.
webhook:
  enabled: false
  # The container's port, which the API server must be able to reach.
  port: 8443
  # Ask respread only about evictions in these namespaces. Empty means all.
  namespaceSelector: {}
  # Annotations for the ValidatingWebhookConfiguration.
  annotations: {}
  # Without one of the next two, the chart makes a certificate for ten years, and keeps it across upgrades.
  # `helm template`, and so Argo CD, makes a new one with each rendering.
  certManager:
    enabled: false
    # Such as {kind: ClusterIssuer, name: internal}. Empty means a self-signed Issuer of the release's own.
    issuerRef: {}
  existingSecret:
    # A Secret with tls.crt and tls.key for the name FULLNAME-webhook.NAMESPACE.svc.
    name: ""
    # The certificate of its issuer, as PEM.
    caBundle: ""

# CronJob only.
schedule: "*/15 * * * *"
cronJob:
  # The zone of `schedule`. Empty means that of kube-controller-manager.
  timeZone: ""
  suspend: false
  # Stops a run after this long; the next run takes over its move.
  # It must exceed config.move-timeout plus config.pause by a minute.
  activeDeadlineSeconds: 3600
  # Skip a run that cannot start within this time.
  startingDeadlineSeconds: 300
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 3

# History is on an emptyDir unless it is put on a claim. A new pod always
# inherits the latest moves from the journal; a claim keeps the older ones too.
persistence:
  # Create a claim. Uninstalling deletes it.
  enabled: false
  # Use this claim instead. Uninstalling keeps it.
  existingClaim: ""
  # The mode of either claim. More than one replica needs ReadWriteMany, on a
  # file system whose locks work across nodes.
  accessMode: ReadWriteOnce
  size: 1Gi
  # Empty means the cluster's default.
  storageClassName: ""

rbac:
  # False leaves it to you to grant the account its permissions.
  create: true
  # A surge needs the permission to patch pods. config.strategy=surge always grants it, and auto
  # does where the admission policy narrows it. This grants it in every other case. Without
  # the policy, as before Kubernetes 1.30, the account could then change any pod's image.
  allowSurge: false
admissionPolicy:
  # Narrow the account's writes further than RBAC can. Skipped before Kubernetes 1.30.
  enabled: true
serviceAccount:
  annotations: {}
checkHook:
  # Run `respread check-settings` before an install or upgrade, which then fails on
  # settings that respread would refuse. Without it, the new pods crash while old ones go on.
  enabled: true
cleanupHook:
  # Run `respread cleanup` before an uninstall. Without it, an uninstall in
  # mid-move can leave a steering taint, a gated pod or a released one behind.
  enabled: true

# Deployment only. The first two need the Prometheus Operator.
metrics:
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# The memory request is enough for 30,000 pods. For more, see docs/reference/performance.md.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 1Gi

priorityClassName: system-cluster-critical
# Some clusters, such as GKE, admit a system priority class outside kube-system
# only under a quota. This one counts every pod of that class in the namespace.
priorityClassQuota:
  enabled: false
  pods: 10

nodeSelector: {}
# Unless this has a podAntiAffinity, the replicas get one that prefers different zones.
affinity: {}
# A rule without a labelSelector gets one for respread's own pods. This one is
# soft, so that two replicas also start on one node. Add a soft rule for zones
# only if every node has a zone: on a node that has none, the scheduler ignores both.
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
tolerations: []
# Leave a node that is not ready or unreachable after this long, not Kubernetes' five minutes.
notReadyTolerationSeconds: 30

# These two meet the restricted Pod Security level. Where the cluster assigns
# IDs itself, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podLabels: {}
podAnnotations: {}
# Labels for every object and pod.
commonLabels: {}
# More variables for the container. Settings go under `config`, since the permissions follow from them.
extraEnv: []

nameOverride: ""
fullnameOverride: ""
