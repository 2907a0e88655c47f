package mark

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Meaning is what another tool's convention says.
type Meaning string

// The meanings.
const (
	OptsOut          Meaning = "The pod must not be evicted"
	Primary          Meaning = "The pod is a primary"
	RestartsOthers   Meaning = "The pod's eviction restarts others"
	Shard            Meaning = "The workload is one shard"
	Removal          Meaning = "The node is being removed"
	DrainAnnounced   Meaning = "The node will soon be drained"
	ScaleDown        Meaning = "The node may be scaled down"
	Virtual          Meaning = "The node is no machine"
	Spot             Meaning = "The node is a spot node"
	ControlPlaneNode Meaning = "The node runs the control plane"
	APIServerPod     Meaning = "The static pod is an API server"
	EtcdNode         Meaning = "The node runs etcd"
	EtcdPod          Meaning = "The static pod is an etcd member"
	Scheduler        Meaning = "This is the ordinary scheduler"

	RemovalCondition     Meaning = "The node has a condition that says it is being emptied"
	MaintenanceCondition Meaning = "The node has a condition that announces maintenance"
	Zone                 Meaning = "The node's zone"

	AsksFirst         Meaning = "The pod expects to be asked before it goes"
	KeepsTopology     Meaning = "The workload's pods come back where they were"
	DisposableVolumes Meaning = "The pod's emptyDirs may be lost"
	DataDirectory     Meaning = "In this image, these paths hold data"
	ScratchDirectory  Meaning = "In this image, these paths are scratch space"
)

// Convention is a label, annotation, taint or name with which another tool says something.
type Convention struct {
	Means Meaning
	// Tool is the source of the fact.
	Tool string
	// Key may begin or end with *, which stands for any text.
	Key string
	// Values, separated by spaces, are compared without regard to case. With none, any will do.
	Values string
}

// The keys that need more than their row.
const (
	karpenterKey    = "karpenter.sh/do-not-disrupt"
	leaderWorkerKey = "leaderworkerset.sigs.k8s.io/name"
	groupSizeKey    = "leaderworkerset.sigs.k8s.io/size"

	safeToEvictKey          = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeVolumesKey          = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	evictionRespondersField = "spec.evictionResponders"

	persistentStateKey   = "kruise.io/auto-generate-persistent-pod-state"
	requiredTopologyKey  = "kruise.io/required-persistent-topology"
	preferredTopologyKey = "kruise.io/preferred-persistent-topology"

	// PlainRoleKey also names the role of a whole workload, such as a set of master-eligible nodes.
	PlainRoleKey = "role"
)

// Conventions is all that respread knows of other tools' marks. docs/reference/other-tools.md lists it.
var Conventions = []Convention{
	{OptsOut, "Karpenter", karpenterKey, ""},
	{OptsOut, "Karpenter before 0.32", "karpenter.sh/do-not-evict", "true"},
	{OptsOut, "cluster-autoscaler", safeToEvictKey, "false on-completion"},
	{OptsOut, "descheduler", "descheduler.alpha.kubernetes.io/prefer-no-eviction", ""},
	{OptsOut, "Spot Ocean", "spotinst.io/restrict-scale-down", "true"},

	{AsksFirst, "Kubernetes", evictionRespondersField, ""},

	{KeepsTopology, "OpenKruise", persistentStateKey, "true"},
	{KeepsTopology, "OpenKruise", requiredTopologyKey, ""},
	{KeepsTopology, "OpenKruise", preferredTopologyKey, ""},

	{DisposableVolumes, "cluster-autoscaler", safeToEvictKey, "true"},
	{DisposableVolumes, "cluster-autoscaler", safeVolumesKey, ""},

	// The key is the last part of an image's name. A row is needed only where the words in a path or name would mislead.
	{DataDirectory, "Redis", "redis*", "/data"},
	{DataDirectory, "Valkey", "valkey", "/data"},
	{DataDirectory, "Prometheus", "prometheus", "/prometheus /data"},
	{DataDirectory, "Alertmanager", "alertmanager", "/alertmanager"},
	{DataDirectory, "Loki", "loki", "/loki"},
	{DataDirectory, "Distribution registry", "registry", "/var/lib/registry"},
	{DataDirectory, "OpenShift's image registry", "*", "/registry"},
	{DataDirectory, "etcd", "etcd", "/var/run/etcd /var/etcd"},
	{DataDirectory, "MinIO", "minio", "/data /export"},
	{DataDirectory, "Vault", "vault", "/vault/file"},
	{DataDirectory, "Jenkins", "jenkins", "/var/jenkins_home"},

	{ScratchDirectory, "Traefik's chart", "traefik", "/data"},
	{ScratchDirectory, "Loki's chart, for its stateless parts", "loki", "/var/loki"},
	{ScratchDirectory, "Flux", "source-controller", "/data"},
	{ScratchDirectory, "Istio's proxy", "*", "/var/lib/istio/data"},
	{ScratchDirectory, "NGINX, HAProxy, Varnish", "*", "/var/lib/nginx /var/lib/haproxy /var/lib/varnish"},

	{Primary, "CloudNativePG", "cnpg.io/instanceRole", "primary"},
	{Primary, "Zalando Postgres", "spilo-role", "master primary"},
	{Primary, "Crunchy Postgres", "postgres-operator.crunchydata.com/role", "master primary"},
	{Primary, "Vault", "vault-active", "true"},
	{Primary, "OpenBao", "openbao-active", "true"},
	{Primary, "MOCO", "moco.cybozu.com/role", "primary"},
	{Primary, "KubeDB", "kubedb.com/role", "primary master"},
	{Primary, "MariaDB operator", "k8s.mariadb.com/role", "primary"},
	{Primary, "Oracle's MySQL operator", "mysql.oracle.com/cluster-role", "primary"},
	{Primary, "Percona's MySQL operator", "mysql.percona.com/primary", "true"},
	{Primary, "KubeBlocks", "kubeblocks.io/role", "primary leader"},
	{Primary, "Spotahome Redis operator", "redisfailovers-role", "master"},
	{Primary, "Opstree Redis operator", "redis-role", "master"},
	{Primary, "Patroni", PlainRoleKey, "master primary"},

	{RestartsOthers, "LeaderWorkerSet", leaderWorkerKey, ""},

	{Shard, "Prometheus operator, Vitess, Altinity ClickHouse", "*/shard", ""},
	{Shard, "Bitnami's sharded MongoDB", "shard", ""},

	{Removal, "cluster-autoscaler", "ToBeDeletedByClusterAutoscaler", ""},
	{Removal, "Karpenter", "karpenter.sh/disrupted", ""},
	{Removal, "Karpenter before 1.0", "karpenter.sh/disruption", ""},
	{Removal, "Kubernetes", "node.kubernetes.io/out-of-service", ""},
	{Removal, "cloud-controller-manager", "node.cloudprovider.kubernetes.io/shutdown", ""},
	{Removal, "GKE", "cloud.google.com/impending-node-termination", ""},
	{Removal, "AWS Node Termination Handler", "aws-node-termination-handler/*", ""},
	{Removal, "AKS", "remediator.kubernetes.azure.com/unschedulable", ""},
	{Removal, "Older AKS", "remediator.aks.microsoft.com/unschedulable", ""},

	{RemovalCondition, "Kubernetes", string(corev1.NodeGracefulNodeShutdownInProgress), "true"},
	{RemovalCondition, "Kubernetes", string(corev1.NodeDrainInProgress), "true"},
	{RemovalCondition, "Kubernetes", string(corev1.NodeDrained), "true"},

	{MaintenanceCondition, "Kubernetes", string(corev1.NodeMaintenancePlanned), "true"},
	{MaintenanceCondition, "Kubernetes", string(corev1.NodeMaintenanceInProgress), "true"},
	{MaintenanceCondition, "AKS", "VMEventScheduled", "true"},

	{DrainAnnounced, "Cluster API", "node.cluster.x-k8s.io/outdated-revision", ""},
	{DrainAnnounced, "OpenShift's machine config operator", "UpdateInProgress", ""},
	{DrainAnnounced, "kured", "weave.works/kured-node-reboot", ""},
	{DrainAnnounced, "kured", "weave.works/kured-reboot-in-progress", ""},
	{DrainAnnounced, "kOps", "kops.k8s.io/scheduled-for-update", ""},
	{DrainAnnounced, "Gardener", "deployment.machine.sapcloud.io/prefer-no-schedule", ""},
	{DrainAnnounced, "Flatcar's update operator", "flatcar-linux-update.v1.flatcar-linux.net/reboot-needed", "true"},

	{ScaleDown, "cluster-autoscaler", "DeletionCandidateOfClusterAutoscaler", ""},

	{Zone, "Kubernetes", corev1.LabelTopologyZone, ""},
	{Zone, "Kubernetes before 1.17", corev1.LabelFailureDomainBetaZone, ""},

	{Virtual, "Virtual Kubelet", "virtual-kubelet.io/provider", ""},
	{Virtual, "Virtual Kubelet", "type", "virtual-kubelet"},
	{Virtual, "EKS Fargate", "eks.amazonaws.com/compute-type", "fargate"},

	{Spot, "Karpenter", "karpenter.sh/capacity-type", "spot"},
	{Spot, "EKS", "eks.amazonaws.com/capacityType", "spot"},
	{Spot, "GKE", "cloud.google.com/gke-spot", "true"},
	{Spot, "GKE", "cloud.google.com/gke-preemptible", "true"},
	{Spot, "GKE", "cloud.google.com/gke-provisioning", "spot preemptible"},
	{Spot, "AKS", "kubernetes.azure.com/scalesetpriority", "spot"},
	{Spot, "kOps", "node-role.kubernetes.io/spot-worker", ""},
	{Spot, "AKS", "kubernetes.azure.com/priority", "spot"},

	{ControlPlaneNode, "Kubernetes", "node-role.kubernetes.io/control-plane", ""},
	{ControlPlaneNode, "kubeadm before 1.24, OpenShift", "node-role.kubernetes.io/master", ""},
	{ControlPlaneNode, "RKE", "node-role.kubernetes.io/controlplane", "true"},
	{APIServerPod, "kubeadm, RKE2", "component", "kube-apiserver"},
	{APIServerPod, "OpenShift", "app", "openshift-kube-apiserver"},
	{EtcdNode, "K3s, RKE", "node-role.kubernetes.io/etcd", "true"},
	{EtcdPod, "kubeadm, RKE2", "component", "etcd"},
	{EtcdPod, "OpenShift", "etcd", "true"},
	{EtcdPod, "kOps", "k8s-app", "etcd-manager-main"},

	{Scheduler, "GKE", "gke.io/optimize-utilization-scheduler", ""},
}

var conventionsByMeaning = func() map[Meaning][]Convention {
	conventions := map[Meaning][]Convention{}
	for _, convention := range Conventions {
		conventions[convention.Means] = append(conventions[convention.Means], convention)
	}
	return conventions
}()

// Keys returns the keys of the conventions with this meaning.
func (m Meaning) Keys() []string {
	var keys []string
	for _, convention := range conventionsByMeaning[m] {
		keys = append(keys, convention.Key)
	}
	return keys
}

// In returns the key of the first convention with this meaning in a set of labels, annotations or taints, or "".
func (m Meaning) In(set map[string]string) string {
	for _, convention := range conventionsByMeaning[m] {
		key := convention.keyIn(set)
		if value, ok := set[key]; ok && convention.allows(value) {
			return key
		}
	}
	return ""
}

func (c Convention) keyIn(set map[string]string) string {
	prefix, suffix, wild := strings.Cut(c.Key, "*")
	if !wild {
		return c.Key
	}
	first := ""
	for key := range set {
		if strings.HasPrefix(key, prefix) && strings.HasSuffix(key, suffix) && (first == "" || key < first) {
			first = key
		}
	}
	return first
}

func (c Convention) allows(value string) bool {
	return c.Values == "" || slices.Contains(strings.Fields(c.Values), strings.ToLower(value))
}
