package audit

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/planner"
)

// shape is a cluster in three zones with five workloads on each node, every one with three replicas and a size of its own.
type shape struct {
	name     string
	milliCPU int
	// Each of these may be nil. They get the number of the node, or of the workload's node.
	node     func(n int, node *corev1.Node)
	template func(n int, t *corev1.PodTemplateSpec)
	more     func(n int, c *clustertest.Cluster, w *clustertest.Workload)
}

func hardZoneRule(_ int, t *corev1.PodTemplateSpec) {
	clustertest.Spreads(corev1.LabelTopologyZone, 1, corev1.DoNotSchedule)(t)
}

func killZone(n int, node *corev1.Node) {
	if n%3 == 0 {
		node.Status.Conditions[0].Status = corev1.ConditionUnknown
		node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}
	}
}

func nodeTerm(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}

// shapes tempt the planner or the audit to try every node, or every budget, for each workload.
var shapes = []shape{
	{name: "free"},
	{name: "no-room", milliCPU: 260},
	{name: "pinned", template: func(n int, t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{host: fmt.Sprint("n", n)}
	}},
	{name: "pools", template: func(n int, t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{"rack": fmt.Sprint(n / 10)}
	}},
	{name: "one-zone", template: func(n int, t *corev1.PodTemplateSpec) {
		t.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: fmt.Sprint("z", n%3)}
	}},
	{name: "budgets", more: func(_ int, c *clustertest.Cluster, w *clustertest.Workload) {
		c.Budget(w.Ref.Name, w, 1).Spec.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{w.Ref.Name, w.Ref.Name + "-canary"}},
		}}
	}},
	{name: "zone-down", node: killZone, template: hardZoneRule},
	{name: "zone-down-no-room", milliCPU: 260, node: killZone},
	{name: "mixed-architectures", node: func(n int, node *corev1.Node) { node.Labels[corev1.LabelArchStable] = []string{"amd64", "arm64"}[n%2] }},
	{name: "pod-affinity", template: func(_ int, t *corev1.PodTemplateSpec) { clustertest.Joins(t.Labels["app"], host)(t) }},
	{name: "preferred-nodes", template: func(n int, t *corev1.PodTemplateSpec) {
		t.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
			{Weight: 1, Preference: nodeTerm("rack", corev1.NodeSelectorOpNotIn, fmt.Sprint(n/10+1))},
		}}}
	}},
	{name: "rack-rule", template: func(_ int, t *corev1.PodTemplateSpec) { clustertest.Spreads("rack", 1, corev1.ScheduleAnyway)(t) }},
	{name: "outvoted", template: func(_ int, t *corev1.PodTemplateSpec) {
		t.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		clustertest.Spreads(corev1.LabelOSStable, 1, corev1.ScheduleAnyway)(t)
	}},
	{name: "local-volumes", more: func(n int, c *clustertest.Cluster, w *clustertest.Workload) {
		for _, pod := range w.Pods {
			c.Claim(pod, pod.Name, corev1.ReadWriteOnce).Spec.NodeAffinity = &corev1.VolumeNodeAffinity{
				Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{nodeTerm(host, corev1.NodeSelectorOpIn, fmt.Sprint("n", n))}},
			}
		}
	}},
}

func (s shape) input(nodes int) planner.Input {
	var store cluster.Store
	for n := range nodes {
		c := clustertest.New("")
		node := c.Node(fmt.Sprint("n", n), fmt.Sprint("z", n%3))
		if node.Labels["rack"] = fmt.Sprint(n / 10); s.node != nil {
			s.node(n, node)
		}
		for i := n * 5; i < n*5+5; i++ {
			w := c.Deployment(fmt.Sprint("app", i), strings.Repeat(node.Name+" ", 3), func(t *corev1.PodTemplateSpec) {
				clustertest.Requests(fmt.Sprintf("cpu=%dm memory=%dKi", max(100, s.milliCPU), 100_000+i))(t)
				if s.template != nil {
					s.template(n, t)
				}
			})
			if s.more != nil {
				s.more(n, c, w)
			}
		}
		for _, object := range c.Objects {
			store.Put(object)
		}
	}
	return planner.Input{Cluster: store.Snapshot(), Policy: planner.DefaultPolicy(), Now: clustertest.Now}
}

// Ten times the cluster should take about ten times as long. The audit's time leaves out that of its plan.
func BenchmarkShapes(b *testing.B) {
	for _, shape := range shapes {
		for _, nodes := range []int{300, 3000} {
			b.Run(fmt.Sprint(shape.name, "/", nodes), func(b *testing.B) {
				in := shape.input(nodes)
				var plan planner.Plan
				b.Run("plan", func(b *testing.B) {
					for b.Loop() {
						plan = planner.Simulate(in)
					}
					b.ReportMetric(float64(len(plan.Moves)), "moves")
					b.ReportMetric(float64(len(plan.Holds)), "holds")
				})
				b.Run("audit", func(b *testing.B) {
					if plan.Layouts == nil {
						plan = planner.Simulate(in)
					}
					for b.Loop() {
						if found := len(Run(in, plan, in.Cluster.Workloads).Findings); found < len(in.Cluster.Workloads) {
							b.Fatalf("got %d findings for %d workloads", found, len(in.Cluster.Workloads))
						}
					}
				})
			})
		}
	}
}
