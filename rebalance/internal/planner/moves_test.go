package planner

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/state"
)

const (
	host = corev1.LabelHostname
	zone = corev1.LabelTopologyZone
)

func input(c *clustertest.Cluster) Input {
	return Input{Cluster: c.Snapshot(), Policy: DefaultPolicy(), Now: clustertest.Now}
}

// summary lists each move as "pod from>targets", and then each hold as "workload: reason".
func summary(plan Plan) []string {
	var lines []string
	for _, move := range plan.Moves {
		lines = append(lines, fmt.Sprintf("%s %s>%s", move.Pod, move.From, strings.Join(move.Targets, ",")))
	}
	for _, hold := range plan.Holds {
		lines = append(lines, fmt.Sprintf("%s: %s", hold.Workload.Name, hold.Reason))
	}
	return lines
}

func expect(t *testing.T, in Input, want ...string) Plan {
	t.Helper()
	plan := Simulate(in)
	if diff := cmp.Diff(want, summary(plan)); diff != "" {
		t.Errorf("plan (-want +got):\n%s%+v", diff, plan.Holds)
	}
	return plan
}

func TestLayouts(t *testing.T) {
	soft := func(key string, skew int32) []clustertest.Edit {
		return []clustertest.Edit{clustertest.Spreads(key, skew, corev1.ScheduleAnyway)}
	}
	for name, test := range map[string]struct {
		nodes, replicas string
		edits           []clustertest.Edit
		want            []string
	}{
		"a spread workload is not mentioned":      {nodes: "n1:a n2:a n3:a", replicas: "n1 n2"},
		"one move fixes node and zone":            {nodes: "n1:a n2:a n3:b", replicas: "n1 n1", want: []string{"web-0 n1>n3"}},
		"the zone alone is worth a move":          {nodes: "n1:a n2:a n3:b", replicas: "n1 n2", want: []string{"web-0 n1>n3"}},
		"the fullest node gives first":            {nodes: "n1 n2 n3 n4 n5", replicas: "n1 n1 n2 n2 n2", want: []string{"web-2 n2>n3,n4,n5", "web-0 n1>n4,n5", "web-3 n2>n5"}},
		"a difference of one stays":               {nodes: "n1 n2", replicas: "n1 n1 n2", want: []string{"web: already-even"}},
		"no zone is crowded to part a node":       {nodes: "n1:a n2:a n3:a n4:b", replicas: "n1 n2 n4 n4", want: []string{"web: would-unbalance"}},
		"an unlabelled node is the last resort":   {nodes: "n1:a n2 n3:a", replicas: "n1 n1 n1 n1 n3", want: []string{"web-0 n1>n3", "web-1 n1>n2", "web: already-even"}},
		"no zone is no better zone":               {nodes: "n1:a n2:a n3", replicas: "n1 n2"},
		"maxSkew is the tolerance":                {nodes: "n1 n2", replicas: "n1 n1 n1 n1 n2", edits: soft(host, 3), want: []string{"web: already-even"}},
		"but not while one node has them all":     {nodes: "n1 n2 n3", replicas: "n1 n1 n1", edits: soft(host, 5), want: []string{"web-0 n1>n2,n3", "web: already-even"}},
		"a tenth of the replicas is a tolerance":  {nodes: "n1 n2", replicas: strings.Repeat("n1 ", 11) + strings.Repeat("n2 ", 9), want: []string{"web: already-even"}},
		"one replica is never moved":              {nodes: "n1:a n2:b", replicas: "n1", want: []string{"web: single-replica"}},
		"packed by zone, it still spreads within": {nodes: "n1:a n2:a n3:b", replicas: "n1 n1", edits: []clustertest.Edit{clustertest.Joins("web", zone)}, want: []string{"web-0 n1>n2", "web: packed-on-purpose"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New(test.nodes)
			c.Deployment("web", test.replicas, test.edits...)
			expect(t, input(c), test.want...)
		})
	}
}

func TestFurtherLevels(t *testing.T) {
	build := func(edits ...clustertest.Edit) Input {
		c := clustertest.New("n1 n2 n3")
		c.Nodes["n1"].Labels["rack"], c.Nodes["n2"].Labels["rack"], c.Nodes["n3"].Labels["rack"] = "r1", "r1", "r2"
		c.Deployment("web", "n1 n2", edits...)
		return input(c)
	}
	expect(t, build())
	expect(t, build(clustertest.Spreads("rack", 1, corev1.ScheduleAnyway)), "web-0 n1>n3")
	configured := build()
	configured.Policy.TopologyKeys = []string{"rack"}
	expect(t, configured, "web-0 n1>n3")
}

func TestChoiceOfVictim(t *testing.T) {
	c := clustertest.New("n1 n2 n3 n4 n5")
	pods := c.Deployment("web", "n1 n1 n1 n1 n1").Pods
	young := metav1.NewTime(clustertest.Now.Add(-time.Hour))
	c.Add(&coordinationv1.Lease{ObjectMeta: clustertest.Meta("web"), Spec: coordinationv1.LeaseSpec{HolderIdentity: new("web-0_f00d")}})
	pods[0].Annotations[corev1.PodDeletionCost] = "-9"
	pods[1].Annotations[corev1.PodDeletionCost], pods[1].CreationTimestamp = "5", young
	pods[4].CreationTimestamp = young
	expect(t, input(c), "web-4 n1>n2,n3,n4,n5", "web-2 n1>n3,n4,n5", "web-3 n1>n4,n5", "web-1 n1>n5")
}

func TestAnotherReplicaMovesWhenTheFirstCannot(t *testing.T) {
	c := clustertest.New("n1 n2")
	c.Deployment("web", "n1 n1").Pods[0].Annotations["respread.io/ignore"] = "true"
	expect(t, input(c), "web-1 n1>n2")
}

func TestWorkloadsGoInOrderOfDanger(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	priority := func(value int32) clustertest.Edit {
		return func(t *corev1.PodTemplateSpec) { t.Spec.Priority = &value }
	}
	c.Deployment("a", "n1 n1 n2", priority(9))
	c.Deployment("b", "n1 n1 n1", priority(1))
	c.Deployment("c", "n1 n1", priority(2))
	var got []string
	for _, move := range Simulate(input(c)).Moves {
		got = append(got, move.Workload.Name)
	}
	if diff := cmp.Diff([]string{"c", "b", "a", "b"}, got); diff != "" {
		t.Errorf("order (-want +got):\n%s", diff)
	}
}

func TestAMoveMakesRoomForAnother(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	c.Nodes["n3"].Labels["pool"], c.Nodes["n2"].Labels["pool"] = "b", "b"
	c.Bystander("ballast", "n3", clustertest.Requests("cpu=2500m"))
	c.Deployment("a", "n1 n1", clustertest.Requests("cpu=2"))
	c.Deployment("b", "n2 n2", clustertest.Requests("cpu=1500m"), func(t *corev1.PodTemplateSpec) { t.Spec.NodeSelector = map[string]string{"pool": "b"} })
	expect(t, input(c), "b-0 n2>n3", "a-0 n1>n2")
}

func TestSoftPreferencesBreakTies(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	c.Nodes["n3"].Labels["liked"] = "yes"
	c.Deployment("web", "n1 n1", func(t *corev1.PodTemplateSpec) {
		liked := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "liked", Operator: corev1.NodeSelectorOpExists}}}
		t.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: liked}},
		}}
	})
	expect(t, input(c), "web-0 n1>n3,n2")
}

func TestWhatIsCritical(t *testing.T) {
	const mark = "respread.io/critical"
	type parts struct {
		*clustertest.Workload
		namespace *corev1.Namespace
		policy    *Policy
	}
	for name, change := range map[string]func(parts){
		"nothing":              nil,
		"all":                  func(p parts) { p.policy.All = true },
		"a listed namespace":   func(p parts) { p.policy.Namespaces = []string{"shop"} },
		"a selector":           func(p parts) { p.policy.Selector = labels.SelectorFromSet(labels.Set{"app": "web"}) },
		"a system priority":    func(p parts) { p.Pods[0].Spec.Priority = new(int32(systemPriority)) },
		"a mark on it":         func(p parts) { p.Deployment.Annotations[mark] = "true" },
		"a mark on a pod":      func(p parts) { p.Pods[1].Labels[mark] = "true" },
		"its namespace's mark": func(p parts) { p.namespace.Labels = map[string]string{mark: "true"} },
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("n1 n2")
			p := parts{c.Deployment("web", "n1 n1"), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, new(DefaultPolicy())}
			for _, object := range c.Objects[2:] {
				object.SetNamespace("shop")
			}
			c.Add(p.namespace)
			wantMoves, wantPassedOver := 0, 1
			if change != nil {
				change(p)
				wantMoves, wantPassedOver = 1, 0
			}
			in := input(c)
			in.Policy = *p.policy
			if plan := Simulate(in); len(plan.Moves) != wantMoves || plan.NotCritical != wantPassedOver {
				t.Errorf("got %d moves and %d passed over, want %d and %d", len(plan.Moves), plan.NotCritical, wantMoves, wantPassedOver)
			}
		})
	}
}

func TestMovesPastTheHourlyLimitAreDeferred(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	c.Deployment("web", "n1 n1 n1")
	in := input(c)
	in.Policy.MovesPerHour = 2
	in.Journal.Evictions = []time.Time{in.Now.Add(-61 * time.Minute), in.Now.Add(-59 * time.Minute)}
	if moves := expect(t, in, "web-0 n1>n2,n3", "web-1 n1>n3").Moves; moves[0].Deferred || !moves[1].Deferred {
		t.Errorf("only the second move should be deferred: %+v", moves)
	}
}

func TestLandedJudgesAnyStageOfAMove(t *testing.T) {
	for _, replicas := range []string{"n1 n1 n2", "n1 n2", "n1 n2 n3"} {
		c := clustertest.New("n1 n2 n3")
		w := c.Deployment("web", replicas)
		move := state.Move{Workload: w.Ref, From: "n1", PodUID: "victim", ReplacementUID: "replacement"}
		switch replicas {
		case "n1 n1 n2":
			w.Pods[0].UID = move.PodUID
		case "n1 n2 n3":
			w.Pods[2].UID = move.ReplacementUID
		}
		for to, want := range map[string]bool{"n1": false, "n2": false, "n3": true} {
			move.To = to
			if got, _ := Landed(c.Snapshot(), DefaultPolicy(), move); got != want {
				t.Errorf("seeing %s, a move to %s helped = %t, want %t", replicas, to, got, want)
			}
		}
	}
}

func TestExplainGivesEachNodeAVerdict(t *testing.T) {
	c := clustertest.New("n1:a n2:a n3:b n4:b n5:b n6:a")
	c.Nodes["n4"].Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	c.Nodes["n5"].Status.Conditions = nil
	w := c.Deployment("web", "n1 n1 n6")
	explanation, err := Explain(input(c), w.Ref)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, v := range explanation.Nodes {
		got = append(got, fmt.Sprintf("%s %t %s", v.Node, v.Fits, v.Reason))
	}
	want := []string{"n1 true source", "n2 true lesser-gain", "n3 true wanted", "n4 false taint", "n5 true not-ready", "n6 true no-better"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("verdicts (-want +got):\n%s", diff)
	}
	if _, err := Explain(input(c), state.Workload{Kind: "Deployment", Namespace: "x", Name: "web"}); err == nil {
		t.Error("a workload that does not exist was explained")
	}
}
