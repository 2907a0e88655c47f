package planner

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

func addNodes(c *clustertest.Cluster, zone string, count int, load string) {
	var names []string
	for range count {
		names = append(names, c.Node(fmt.Sprintf("%s%03d", zone, len(c.Nodes)), zone).Name)
	}
	if load != "" {
		c.Bystander("on-"+names[0], strings.Join(names, " "), clustertest.Requests(load))
	}
}

func toleratesAll(pod *corev1.PodTemplateSpec) {
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func prefersN1(pod *corev1.PodTemplateSpec) {
	rule := corev1.NodeSelectorRequirement{Key: host, Operator: corev1.NodeSelectorOpIn, Values: []string{"n1"}}
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
		{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{rule}}},
	}}}
}

func prefersPodsOf(name string) clustertest.Edit {
	return func(pod *corev1.PodTemplateSpec) {
		if pod.Spec.Affinity == nil {
			pod.Spec.Affinity = &corev1.Affinity{}
		}
		pod.Spec.Affinity.PodAffinity = &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
			{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: host, LabelSelector: clustertest.Selector(name)}},
		}}
	}
}

func TestTaintsHoldWhereTheSchedulerCouldWasteTheMove(t *testing.T) {
	const busy, moves = "cpu=2800m", ""
	bigZone := func(idle, small int, load string) func(*clustertest.Cluster) {
		return func(c *clustertest.Cluster) {
			addNodes(c, "a", idle, "")
			addNodes(c, "b", small, load)
			c.Deployment("web", "n1 n2")
		}
	}
	onN1 := func(loadOfN2 string, edits ...clustertest.Edit) func(*clustertest.Cluster) {
		return func(c *clustertest.Cluster) {
			c.Bystander("db", "n1")
			c.Bystander("ballast", "n2", clustertest.Requests(loadOfN2))
			c.Deployment("web", "n1 n1", edits...)
		}
	}
	for name, test := range map[string]struct {
		build func(*clustertest.Cluster)
		// cause is part of the hold's message.
		cause string
	}{
		"big idle zone":                {bigZone(60, 1, busy), "more such nodes than the 20"},
		"big zone, idle target":        {bigZone(60, 1, ""), moves},
		"idle zone within the limit":   {bigZone(18, 1, busy), moves},
		"target outside the sample":    {bigZone(300, 1, ""), "only part of a cluster"},
		"a target in most samples":     {bigZone(113, 7, ""), moves},
		"a target in too few samples":  {bigZone(130, 7, ""), "only part of a cluster"},
		"a target in each sample":      {bigZone(150, 150, ""), moves},
		"a busy target in each sample": {bigZone(150, 150, busy), "more such nodes than the 20"},
		"tolerant pod, busy target":    {onN1(busy, toleratesAll), "tolerates the steering taint"},
		"tolerant pod, idle target":    {onN1("cpu=100m", toleratesAll), moves},
		"two preferences":              {onN1("cpu=100m", prefersN1, prefersPodsOf("db")), "in spite of the steering taint"},
		"one preference":               {onN1(busy, prefersN1), moves},
		"drawn by another pod": {func(c *clustertest.Cluster) {
			onN1("cpu=100m", prefersN1)(c)
			c.Bystander("fan", "n1", prefersPodsOf("web"))
		}, "in spite of the steering taint"},
		"a spot node wins a few samples": {func(c *clustertest.Cluster) {
			addNodes(c, "a", 113, busy)
			addNodes(c, "b", 7, "")
			c.Node("a060-cheap", "a").Labels["karpenter.sh/capacity-type"] = "spot"
			c.Bystander("ballast", "n1 n1 n2 n2 a060-cheap", clustertest.Requests("cpu=1400m"))
			c.Deployment("web", "n1 n1", toleratesAll)
		}, "last resort (it is a spot node)"},
		"the source wins too many samples once the victim is gone": {func(c *clustertest.Cluster) {
			addNodes(c, "a", 4000, "")
			c.Bystander("ballast", "n1", clustertest.Requests("cpu=3800m"))
			c.Deployment("web", "n1 n1", clustertest.Requests("cpu=100m"), toleratesAll, prefersN1)
		}, "tolerates the steering taint"},
		"tolerant pod, idle spot node": {func(c *clustertest.Cluster) {
			onN1("cpu=600m", toleratesAll)(c)
			c.Node("cheap", "b").Labels["karpenter.sh/capacity-type"] = "spot"
		}, "last resort (it is a spot node)"},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("n1:a n2:a")
			test.build(c)
			in := input(c)
			pass, plan := Next(in), Simulate(in)
			if (pass.First != nil) != (test.cause == moves) || len(plan.Moves) > 0 != (test.cause == moves) {
				t.Fatalf("the loop has %+v and the plan %v", pass, summary(plan))
			}
			if test.cause == moves {
				return
			}
			if hold := pass.Holds[0]; hold.Reason != reason.Outvoted || !strings.Contains(hold.Message, test.cause) || !strings.Contains(hold.Message, "--steer-with=gate") {
				t.Errorf("held as %s: %s", hold.Reason, hold.Message)
			}

			gate, unsteered, surge := in, in, in
			gate.Policy.SteerWith, unsteered.Policy.Steer, surge.Policy.Strategy = SteerGate, false, state.Surge
			if first := Next(gate).First; first == nil || !first.Gate || first.Steer != nil {
				t.Errorf("with the gate, the move is %+v", first)
			}
			if first := Next(unsteered).First; first == nil || first.Gate {
				t.Errorf("with no steering, the move is %+v", first)
			}
			// A surge is undone only where it does not help the layout.
			if first := Next(surge).First; (first == nil) != strings.Contains(test.cause, "last resort") {
				t.Errorf("as a surge, the move is %+v", first)
			}
		})
	}
}

func TestAnUnluckySampleMustCostNoMoreThanTheEviction(t *testing.T) {
	for capacity, moves := range map[string]bool{"on-demand": true, "spot": false} {
		c := clustertest.New("n1:a n2:a")
		addNodes(c, "a", 113, "")
		for name, node := range c.Nodes {
			if name != "n1" && name != "n2" {
				node.Labels["karpenter.sh/capacity-type"] = capacity
			}
		}
		addNodes(c, "b", 7, "")
		c.Deployment("web", "n1 n2")
		if pass := Next(input(c)); (pass.First != nil) != moves || !moves && pass.Holds[0].Reason != reason.Outvoted {
			t.Errorf("where a few samples have only %s nodes that are no better, the pass is %+v", capacity, pass)
		}
	}
}

func TestTaintsGoToTheNodesThatWouldWin(t *testing.T) {
	c := clustertest.New("n1:a n2:a")
	addNodes(c, "a", 40, "cpu=3")
	c.Node("idle", "a")
	c.Node("liked", "a")
	c.Node("target", "b")
	c.Bystander("ballast", "target n1 n2 liked", clustertest.Requests("cpu=2"))
	c.Bystander("fan", "liked", prefersPodsOf("web"))
	c.Deployment("web", "n1 n2")
	in := input(c)
	in.Policy.SteerLimit = 2
	if first := Next(in).First; first == nil || !slices.Equal(first.Steer, []string{"liked", "idle"}) {
		t.Errorf("the move is %+v", first)
	}
}

func prefersRack(name string) clustertest.Edit {
	return func(t *corev1.PodTemplateSpec) {
		rack := corev1.NodeSelectorRequirement{Key: "rack", Operator: corev1.NodeSelectorOpIn, Values: []string{name}}
		t.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
			{Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{rack}}},
		}}}
	}
}

// racks has more nodes than the scheduler scores, unevenly loaded, and 28 workloads with every kind of preference.
func racks(seed uint64) *clustertest.Cluster {
	random, c := rand.New(rand.NewPCG(seed, 0)), clustertest.New("n1:a n2:a n3:b")
	for _, zone := range strings.Fields("a a a b b b c c c") {
		addNodes(c, zone, 12+random.IntN(30), fmt.Sprintf("cpu=%dm", 500*random.IntN(5)))
	}
	for i, name := range slices.Sorted(maps.Keys(c.Nodes)) {
		c.Nodes[name].Labels["rack"] = fmt.Sprint(i / (5 + int(seed%8)*10))
	}
	home := c.Nodes["n1"].Labels["rack"]
	for i, on := range []string{"n1 n1", "n1 n2", "n1 n2 n3", "n1 n1 n3"} {
		for j, rule := range []clustertest.Edit{
			func(*corev1.PodTemplateSpec) {}, toleratesAll, clustertest.Spreads(zone, 1, corev1.ScheduleAnyway), clustertest.Spreads(host, 1, corev1.DoNotSchedule),
			clustertest.Spreads("rack", 1, corev1.ScheduleAnyway), prefersRack(home), prefersRack(fmt.Sprint(random.IntN(4))),
		} {
			c.Deployment(fmt.Sprint("web-", i, j), on, clustertest.Requests("cpu=10m"), rule)
		}
	}
	return c
}

func TestSoftlyTaintedNodesDoNotHideTheOthersInALargeCluster(t *testing.T) {
	for tainted, want := range map[int]reason.Code{40: "", 120: reason.BadNodeRisk} {
		c := clustertest.New("n1:a sick:b")
		c.Nodes["sick"].Status.Conditions = append(c.Nodes["sick"].Status.Conditions, corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue})
		for i := range 120 {
			if node := c.Node(fmt.Sprintf("b%03d", i), "b"); i < tainted {
				node.Spec.Taints = []corev1.Taint{{Key: "example.com/reserved", Effect: corev1.TaintEffectPreferNoSchedule}}
			}
		}
		c.Deployment("web", "n1 n1")
		if pass := Next(input(c)); (pass.First == nil) != (want != "") || want != "" && pass.Holds[0].Reason != want {
			t.Errorf("with %d of 120 targets tainted, got %+v, want %q", tainted, pass, want)
		}
	}
}

func TestTheLastOnDemandReplicaIsNotLeftToChance(t *testing.T) {
	for on, want := range map[string]reason.Code{"n1 n2": reason.BadNodeRisk, "n1 n1": ""} {
		c := clustertest.New("n1:a n2:a far:b")
		c.Node("cheap", "b").Labels["karpenter.sh/capacity-type"] = "spot"
		c.Deployment("web", on)
		in := input(c)
		if Next(in).First == nil {
			t.Errorf("on %s, it is held though taints can steer it", on)
		}
		in.Policy.Steer = false
		if pass := Next(in); (pass.First == nil) != (want != "") || want != "" && pass.Holds[0].Reason != want {
			t.Errorf("on %s with no steering, got %+v, want %q", on, pass, want)
		}
	}
}

func TestNominate(t *testing.T) {
	for name, test := range map[string]struct {
		// admitted is what the replacement asks for.
		admitted, want string
		victimStays    bool
	}{
		"the best target":              {"cpu=100m", "far", false},
		"the cache still has a victim": {"cpu=100m", "far", true},
		"it has outgrown the best":     {"cpu=2", "near", false},
		"it has outgrown every target": {"cpu=3500m", "n1", false},
		"it has outgrown every node":   {"cpu=4", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("n1:a near:a far:b")
			c.Bystander("small", "near", clustertest.Requests("cpu=1"))
			c.Bystander("large", "far", clustertest.Requests("cpu=3"))
			web := c.Deployment("web", "n1 n1")
			victim, gated := web.Pods[0], web.Pods[0].DeepCopy()
			move := state.Move{Workload: state.Workload{Kind: "Deployment", Namespace: victim.Namespace, Name: "web"}, PodUID: victim.UID, From: "n1", Replacement: "new"}
			gated.Name, gated.UID, gated.Spec.NodeName, gated.Status = "new", "new", "", corev1.PodStatus{}
			gated.Spec.Containers[0].Resources.Requests = clustertest.Quantities(test.admitted)
			if c.Add(gated); !test.victimStays {
				victim.Status.Phase = corev1.PodSucceeded
			}
			if got := Nominate(input(c), move); got != test.want {
				t.Errorf("nominated %q, want %q", got, test.want)
			}
		})
	}
}

func TestAMoveStandsWhenTheOldPodOfTheLastOneGoes(t *testing.T) {
	for name, test := range map[string]struct {
		oldPodOn  string
		wantTaint bool
	}{
		"from a node that is no better": {"a3", true},
		"from a node that is wanted":    {"c2", false},
	} {
		c := clustertest.New("a1:a a2:a a3:a b1:b c1:c c2:c")
		web := c.Deployment("web", "a1 a2 b1", clustertest.Avoids("web", host))
		old := web.Pods[0].DeepCopy()
		old.Name, old.UID, old.Spec.NodeName, old.DeletionTimestamp = "old", "uid-old", test.oldPodOn, &clustertest.LongAgo
		old.Labels = map[string]string{"app": "web", state.ReleasedLabel: "abc"}
		old.OwnerReferences = []metav1.OwnerReference{controlledBy(web.Deployment)}
		afterwards := input(c)
		c.Add(old)

		order := Next(input(c)).First
		if got := slices.Contains(order.Steer, test.oldPodOn); got != test.wantTaint {
			t.Errorf("%s: it taints %v", name, order.Steer)
		}
		var move state.Move
		order.Fill(&move)
		if change := Confirm(afterwards, move); change != nil {
			t.Errorf("%s: the move is called off, since %s", name, change)
		}
	}
}
