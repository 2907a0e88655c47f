package clustertest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
)

const (
	host, zone, rack = corev1.LabelHostname, corev1.LabelTopologyZone, "rack"
	driver           = "disk.example.com"
)

// dice makes one random cluster.
type dice struct {
	*rand.Rand
	*Cluster
	nodes []string
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// Random returns a cluster that mixes all that a filter, a trap or a preference can read, and is the same
// for a seed. Every fourth has over 100 nodes. Each oddity of a node is in some clusters only, so that many nodes are alike.
func Random(seed uint64) *Cluster {
	d := dice{Rand: rand.New(rand.NewPCG(seed, 0)), Cluster: New("")}
	count := 2 + d.IntN(20)
	if seed%4 == 0 {
		count = 101 + d.IntN(60)
	}
	zones := pick(d, []string{"a"}, []string{"a", "b"}, []string{"a", "b", "c"}, []string{"a", "b", "c", ""})
	for i := range count {
		node := d.Node(fmt.Sprintf("n%03d", i), pick(d, zones...))
		node.Labels[corev1.LabelArchStable], node.Labels[corev1.LabelOSStable] = "amd64", "linux"
		d.nodes = append(d.nodes, node.Name)
	}
	for _, oddity := range d.oddities() {
		share := pick(d, 0, 0, 0, 0, 0.1, 0.4)
		for _, name := range d.nodes {
			if d.Float64() < share {
				oddity(d.Nodes[name])
			}
		}
	}
	for i := range 2 + d.IntN(7) {
		d.workload(fmt.Sprint("w", i))
	}
	return d.Cluster
}

func (d dice) oddities() []func(*corev1.Node) {
	label := func(key string, values ...string) func(*corev1.Node) {
		return func(n *corev1.Node) { n.Labels[key] = pick(d, values...) }
	}
	taint := func(key string, effect corev1.TaintEffect) func(*corev1.Node) {
		return func(n *corev1.Node) {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Value: pick(d, "x", "y"), Effect: effect})
		}
	}
	return []func(*corev1.Node){
		label(rack, "r1", "r2", "r3"), label("pool", "x", "y"), label("generation", "1", "2", "3"), label("karpenter.sh/capacity-type", "spot"),
		label(corev1.LabelArchStable, "arm64"), label(corev1.LabelOSStable, "windows"), label("type", "virtual-kubelet"),
		taint("reserved", corev1.TaintEffectNoSchedule), taint("shy", corev1.TaintEffectPreferNoSchedule), taint("old", corev1.TaintEffectPreferNoSchedule),
		taint("ToBeDeletedByClusterAutoscaler", corev1.TaintEffectNoSchedule),
		func(n *corev1.Node) { n.Spec.Unschedulable = true },
		func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown },
		func(n *corev1.Node) { n.Status.Conditions[0].LastTransitionTime = metav1.NewTime(Now) },
		func(n *corev1.Node) {
			n.Status.Allocatable = Quantities(pick(d, "cpu=1 memory=16Gi pods=110", "cpu=4 memory=1Gi pods=110", "cpu=4 memory=16Gi pods=1", "cpu=4 memory=16Gi pods=110 example.com/gpu=2 ephemeral-storage=1Gi"))
		},
		func(n *corev1.Node) { n.Status.DeclaredFeatures = []string{"RestartAllContainersOnContainerExits"} },
		func(n *corev1.Node) {
			n.Status.RuntimeHandlers = []corev1.NodeRuntimeHandler{{Features: &corev1.NodeRuntimeHandlerFeatures{UserNamespaces: new(d.IntN(2) == 0)}}}
		},
		func(n *corev1.Node) {
			d.Add(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: n.Name}, Spec: storagev1.CSINodeSpec{
				Drivers: []storagev1.CSINodeDriver{{Name: driver, Allocatable: &storagev1.VolumeNodeResources{Count: new(pick[int32](d, 0, 1, 2, 9))}}},
			}})
		},
		func(n *corev1.Node) {
			pod := d.Bystander("filler-"+n.Name, n.Name, Requests(pick(d, "cpu=1", "cpu=3500m", "cpu=4")), pick(d, d.rules()...)).Pods[0]
			pod.Spec.Priority = new(pick[int32](d, -1, 0, 9))
			switch d.IntN(6) {
			case 0:
				pod.Spec.NodeName, pod.Status.NominatedNodeName = "", n.Name
			case 1:
				pod.DeletionTimestamp = &LongAgo
			}
		},
	}
}

func (d dice) term() corev1.NodeSelectorTerm {
	on := func(key string, operator corev1.NodeSelectorOperator, values ...string) []corev1.NodeSelectorRequirement {
		return []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}
	}
	if d.IntN(8) == 0 {
		return corev1.NodeSelectorTerm{MatchFields: on(metav1.ObjectNameField, pick[corev1.NodeSelectorOperator](d, "In", "NotIn"), pick(d, d.nodes...))}
	}
	return corev1.NodeSelectorTerm{MatchExpressions: pick(d,
		on(zone, "In", "a"), on(zone, "NotIn", "a", "c"), on("pool", "Exists"), on(rack, "DoesNotExist"), on("generation", "Gt", "1"),
		on(host, "In", pick(d, d.nodes...), pick(d, d.nodes...)),
	)}
}

func (d dice) rules() []Edit {
	spec := func(edit func(*corev1.PodSpec)) Edit { return func(t *corev1.PodTemplateSpec) { edit(&t.Spec) } }
	affinity := func(a corev1.Affinity) Edit { return spec(func(s *corev1.PodSpec) { s.Affinity = &a }) }
	key, other := pick(d, host, zone, rack), pick(d, "w0", "w1", "w2")
	soft := []corev1.WeightedPodAffinityTerm{{Weight: 50, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: Selector(other)}}}
	return []Edit{
		Requests(pick(d, "cpu=500m", "cpu=1 memory=1Gi", "cpu=1001m", "memory=2Gi", "example.com/gpu=1", "ephemeral-storage=1Gi")),
		Avoids(other, key), Joins(other, key),
		func(t *corev1.PodTemplateSpec) {
			Joins(t.Labels["app"], rack)(t)
			near := t.Spec.Affinity.PodAffinity
			near.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.WeightedPodAffinityTerm{
				{Weight: 1, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: zone, LabelSelector: Selector(t.Labels["app"])}},
			}
			near.RequiredDuringSchedulingIgnoredDuringExecution = near.RequiredDuringSchedulingIgnoredDuringExecution[:d.IntN(2)]
		},
		func(t *corev1.PodTemplateSpec) {
			Spreads(key, pick[int32](d, 1, 1, 2), pick(d, corev1.DoNotSchedule, corev1.DoNotSchedule, corev1.ScheduleAnyway))(t)
			rule := &t.Spec.TopologySpreadConstraints[len(t.Spec.TopologySpreadConstraints)-1]
			rule.NodeTaintsPolicy = new(pick(d, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore))
			rule.LabelSelector = pick(d, rule.LabelSelector, rule.LabelSelector, Selector(other))
		},
		affinity(corev1.Affinity{PodAffinity: &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: soft}}),
		affinity(corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: soft}}),
		affinity(corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{d.term(), d.term()}},
		}}),
		affinity(corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 10, Preference: d.term()}},
		}}),
		spec(func(s *corev1.PodSpec) {
			s.NodeSelector = pick(d, map[string]string{zone: "a"}, map[string]string{"pool": "x"}, map[string]string{host: d.nodes[0]})
		}),
		spec(func(s *corev1.PodSpec) {
			s.Tolerations = []corev1.Toleration{pick(d, corev1.Toleration{Operator: "Exists"}, corev1.Toleration{Key: "reserved", Value: "x"}, corev1.Toleration{Key: "shy", Value: "y"})}
		}),
		spec(func(s *corev1.PodSpec) {
			s.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80, Protocol: pick(d, corev1.ProtocolTCP, corev1.ProtocolUDP)}}
		}),
		spec(func(s *corev1.PodSpec) { s.Priority = new(int32(5)) }),
		spec(func(s *corev1.PodSpec) { s.HostUsers = new(false) }),
		spec(func(s *corev1.PodSpec) { s.NodeName = pick(d, "", "", pick(d, d.nodes...)) }),
		spec(func(s *corev1.PodSpec) {
			s.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{Action: corev1.ContainerRestartRuleActionRestartAllContainers}}
		}),
		func(t *corev1.PodTemplateSpec) { t.Labels[mark.GroupKey] = "one" },
		func(t *corev1.PodTemplateSpec) { t.Annotations[mark.StrategyKey] = "surge" },
		func(t *corev1.PodTemplateSpec) { t.Annotations[mark.ProtectedKey] = "1h" },
	}
}

func (d dice) workload(name string) {
	var edits []Edit
	for range d.IntN(4) {
		edits = append(edits, pick(d, d.rules()...))
	}
	homes := []string{pick(d, d.nodes...), pick(d, d.nodes...), pick(d, d.nodes...), pick(d, d.nodes...)}[:1+d.IntN(4)]
	var on []string
	for range 1 + d.IntN(6) {
		on = append(on, pick(d, homes...))
	}
	w := pick(d, d.Deployment, d.Deployment, d.StatefulSet)(name, strings.Join(on, " "), edits...)
	stores := d.IntN(4) == 0
	for _, pod := range w.Pods {
		if d.IntN(4) == 0 {
			pod.CreationTimestamp = metav1.NewTime(Now.Add(-time.Duration(d.IntN(120)) * time.Minute))
		}
		if stores {
			d.claim(pod, pick(d, pod.Name, pod.Name, "shared"))
		}
	}
}

func (d dice) claim(pod *corev1.Pod, name string) {
	volume := d.Claim(pod, name, pick(d, corev1.ReadWriteOnce, corev1.ReadWriteOncePod, corev1.ReadWriteMany))
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}
	switch d.IntN(3) {
	case 0:
		volume.Labels = map[string]string{pick(d, zone, corev1.LabelFailureDomainBetaZone): pick(d, "a", "b__c")}
	case 1:
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{d.term()}}}
	}
}
