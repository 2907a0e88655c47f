package drains_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/operator"
)

const (
	zone, host = corev1.LabelTopologyZone, corev1.LabelHostname
	poolLabel  = "pool"
	teamLabel  = "team"
	// overlapping is in the names of two budgets that select the same pods.
	overlapping = "-overlapping-"
)

// generator makes small clusters in which room is often tight.
type generator struct {
	*rand.Rand
	setup
	// kinds and sizes are what a workload's kind and number of replicas are picked from.
	kinds []cluster.Kind
	sizes []int
	// free is each node's CPU that no pod requests yet, in thousandths.
	free map[*corev1.Node]int64
}

func generate(seed uint64, with drainer) setup {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), free: map[*corev1.Node]int64{}}
	g.with = with
	g.kinds = []cluster.Kind{cluster.Deployment, cluster.ReplicaSet, cluster.ReplicaSet, cluster.StatefulSet, operator.Rollout}
	g.sizes = []int{2, 2, 3, 3, 4}
	// respread changes most for Deployments, which alone can surge, and for sole replicas.
	if with != withKubectl {
		g.kinds = append(g.kinds, slices.Repeat([]cluster.Kind{cluster.Deployment}, 7)...)
		g.sizes = append(g.sizes, 1, 1, 1)
	}
	zones := []string{"a", "b", "c"}[:1+g.IntN(3)]
	for i := range 3 + g.IntN(5) {
		node := cluster.Node(fmt.Sprint("n", i+1), cluster.InZone(zones[i%len(zones)]),
			cluster.NodeLabel(poolLabel, pick(g, "blue", "blue", "green")), cluster.Offers(corev1.ResourceCPU, pick(g, "2", "3", "4", "4")))
		if i > 1 && g.percent(12) {
			cluster.Tainted("dedicated", corev1.TaintEffectNoSchedule)(node)
		}
		g.nodes, g.free[node] = append(g.nodes, node), node.Status.Allocatable.Cpu().MilliValue()
	}
	g.objects = append(g.objects, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000})
	if g.percent(20) {
		shared := &policyv1.PodDisruptionBudget{ObjectMeta: cluster.Workload{Name: "shared"}.Meta(), Spec: *cluster.MaxUnavailable(pick(g, "1", "2"))}
		shared.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{teamLabel: "true"}}
		g.objects = append(g.objects, shared)
	}
	for i := range 3 + g.IntN(4) {
		g.addWorkload(fmt.Sprint("w", i+1))
	}
	// A node with a pod on it, and sometimes another.
	g.drained = []string{pick(g, strings.Fields(pick(g, g.workloads...).On)...)}
	if g.percent(35) {
		g.addJob("job")
	}
	if other := pick(g, g.nodes...).Name; g.percent(25) && other != g.drained[0] {
		g.drained = append(g.drained, other)
	}
	// An upgrade mostly adds a node first. Without it, few of these clusters have the room that a surge needs.
	if with != withKubectl && seed%2 == 1 {
		g.nodes = append(g.nodes, cluster.Node("spare", cluster.InZone(pick(g, zones...)), cluster.NodeLabel(poolLabel, "blue")))
	}
	return g.setup
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) percent(chance int) bool { return g.IntN(100) < chance }

// draft is a workload with the nodes on which its next replica may start.
type draft struct {
	cluster.Workload
	options []cluster.PodOption
	allowed []*corev1.Node
	// apart is a label in whose value no two replicas may agree, or "".
	apart string
}

func (d *draft) only(key string, values ...string) {
	d.allowed = slices.DeleteFunc(d.allowed, func(node *corev1.Node) bool { return !slices.Contains(values, node.Labels[key]) })
}

func (g *generator) addWorkload(name string) {
	cpu := pick[int64](g, 100, 200, 300, 500, 500, 800, 1200)
	d := &draft{
		Workload: cluster.Workload{Name: name, Kind: pick(g, g.kinds...)},
		allowed:  slices.Clone(g.nodes),
		options: []cluster.PodOption{
			cluster.Requests(corev1.ResourceCPU, fmt.Sprint(cpu, "m")),
			// With one image, workloads under one budget would be a group.
			cluster.Spec(func(spec *corev1.PodSpec) { spec.Containers[0].Image = name }),
		},
	}
	g.addNodeRules(d)
	g.addPodRules(d)
	// The shared budget selects only pods that have none of their own.
	if g.percent(55) {
		g.addBudget(name)
	} else if g.percent(70) {
		d.options = append(d.options, cluster.Labelled(teamLabel, "true"))
	}

	var on []string
	for range pick(g, g.sizes...) {
		d.allowed = slices.DeleteFunc(d.allowed, func(node *corev1.Node) bool { return g.free[node] < cpu })
		if len(d.allowed) == 0 {
			break
		}
		node := pick(g, d.allowed...)
		on, g.free[node] = append(on, node.Name), g.free[node]-cpu
		d.allowed = slices.DeleteFunc(d.allowed, func(other *corev1.Node) bool { return d.apart != "" && other.Labels[d.apart] == node.Labels[d.apart] })
	}
	if len(on) == 0 {
		return
	}
	if d.Kind == operator.Rollout && len(on) > 1 {
		d.Annotations = map[string]string{operator.BlueGreen: ""}
	}
	d.On = strings.Join(on, " ")
	d.Pod = cluster.With(d.options...)
	g.workloads = append(g.workloads, d.Workload)
}

func (g *generator) addNodeRules(d *draft) {
	if g.percent(25) {
		d.options = append(d.options, cluster.Spec(func(spec *corev1.PodSpec) {
			spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
		}))
	} else {
		d.allowed = slices.DeleteFunc(d.allowed, func(node *corev1.Node) bool { return len(node.Spec.Taints) > 0 })
	}
	home := pick(g, d.allowed...)
	if pool := home.Labels[poolLabel]; g.percent(15) {
		d.options = append(d.options, cluster.Spec(func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{poolLabel: pool} }))
		d.only(poolLabel, pool)
	}
	if g.percent(12) {
		d.options = append(d.options, cluster.Priority("high"))
	}
	switch {
	case d.Kind != cluster.StatefulSet:
	case g.percent(10):
		d.Volume = cluster.LocalTo(home.Name)
		d.only(host, home.Name)
	case g.percent(65):
		d.Volume = cluster.ReachableFrom(zone, home.Labels[zone])
		d.only(zone, home.Labels[zone])
	}
}

func (g *generator) addPodRules(d *draft) {
	switch n := g.IntN(100); {
	case n < 12:
		d.apart = pick(g, host, host, zone)
		d.options = append(d.options, cluster.AwayFrom(cluster.Term(d.Name, d.apart)))
	case n < 30:
		d.options = append(d.options, cluster.Spreads(pick(g, zone, zone, host), corev1.DoNotSchedule))
		skew, policy := pick[int32](g, 1, 1, 2), pick(g, corev1.NodeInclusionPolicyIgnore, corev1.NodeInclusionPolicyHonor)
		d.options = append(d.options, cluster.Spec(func(spec *corev1.PodSpec) {
			spec.TopologySpreadConstraints[0].MaxSkew, spec.TopologySpreadConstraints[0].NodeTaintsPolicy = skew, &policy
		}))
	case n < 38:
		d.options = append(d.options, cluster.Spreads(pick(g, zone, host), corev1.ScheduleAnyway))
	case n < 43:
		d.apart = host
		port := int32(8000 + len(g.workloads))
		d.options = append(d.options, cluster.Spec(func(spec *corev1.PodSpec) {
			spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port}}
		}))
	case n < 57 && len(g.workloads) > 0:
		g.relate(d, pick(g, g.workloads...), n < 50)
	}
}

// relate keeps the workload near another, or off its nodes.
func (g *generator) relate(d *draft, other cluster.Workload, near bool) {
	key := host
	if near {
		key = pick(g, host, zone)
	}
	var theirs []string
	for _, node := range g.nodes {
		if slices.Contains(strings.Fields(other.On), node.Name) {
			theirs = append(theirs, node.Labels[key])
		}
	}
	d.allowed = slices.DeleteFunc(d.allowed, func(node *corev1.Node) bool { return slices.Contains(theirs, node.Labels[key]) != near })
	if near {
		d.options = append(d.options, cluster.Near(cluster.Term(other.Name, key)))
	} else {
		d.options = append(d.options, cluster.AwayFrom(cluster.Term(other.Name, key)))
	}
}

// addBudget gives an app any form of budget, and most often one that lets a drain go on.
func (g *generator) addBudget(app string) {
	spec := pick(g,
		cluster.MaxUnavailable("1"), cluster.MaxUnavailable("1"), cluster.MaxUnavailable("1"), cluster.MaxUnavailable("2"),
		cluster.MaxUnavailable("1%"), cluster.MaxUnavailable("50%"), cluster.MaxUnavailable("100%"),
		cluster.MinAvailable("0"), cluster.MinAvailable("1"), cluster.MinAvailable("1"), cluster.MinAvailable("2"), cluster.MinAvailable("50%"),
	)
	if g.percent(12) {
		noNumber := &policyv1.PodDisruptionBudgetSpec{}
		spec = pick(g, noNumber, noNumber, cluster.MaxUnavailable("0"), cluster.MaxUnavailable("0%"), cluster.MinAvailable("100%"))
	}
	if g.percent(20) {
		spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	if g.percent(4) {
		g.budgets = append(g.budgets, budget(app+overlapping+"a", app, spec), budget(app+overlapping+"b", app, spec))
		return
	}
	g.budgets = append(g.budgets, budget(app, app, spec))
}

func budget(name, app string, spec *policyv1.PodDisruptionBudgetSpec) *policyv1.PodDisruptionBudget {
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: cluster.Workload{Name: name}.Meta(), Spec: *spec}
	pdb.Spec.Selector = cluster.Selector(app)
	return pdb
}

// addJob adds one with a pod on the node that is drained, if that has room, and sometimes with a second pod.
func (g *generator) addJob(name string) {
	const cpu = 100
	var on []string
	for _, node := range g.nodes {
		wanted := node.Name == g.drained[0] || g.percent(10)
		if wanted && g.free[node] >= cpu && len(on) < 2 {
			on = append(on, node.Name)
			g.free[node] -= cpu
		}
	}
	if len(on) == 0 {
		return
	}
	j := newJob(name, strings.Join(on, " "), pick[int32](g, 0, 0, 1, 6))
	switch g.IntN(6) {
	case 0, 1:
		j.spec.PodFailurePolicy = onDisruption(batchv1.PodFailurePolicyActionIgnore)
	case 2:
		j.spec.PodFailurePolicy = onDisruption(batchv1.PodFailurePolicyActionFailJob)
	}
	g.jobs = append(g.jobs, j)
	if g.percent(15) {
		g.addBudget(name)
	}
}
