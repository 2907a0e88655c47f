package planner

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/kept"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/reason"
)

func randomInput(seed uint64) Input {
	c := clustertest.Random(seed)
	if seed%7 == 4 {
		protectYoungPods(c)
	}
	in := input(c)
	switch seed % 7 {
	case 0:
		in.Policy.TopologyKeys = []string{"rack"}
	case 1:
		in.Policy.Steer = false
	case 2:
		in.Policy.SteerWith = SteerGate
	case 3:
		in.Policy.SteerLimit = 2
	}
	return in
}

// protectYoungPods gives a hold to some replicas that their older siblings do not have.
func protectYoungPods(c *clustertest.Cluster) {
	for _, object := range c.Objects {
		if pod, isPod := object.(*corev1.Pod); isPod {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, mark.ProtectedKey, "1h")
		}
	}
}

func thorough(in Input) *planner {
	p := newPlanner(in)
	p.cluster.NoShortcuts = true
	return p
}

func thoroughPass(in Input) Pass {
	var none kept.Answers[finding]
	none.MoveTo(in.Cluster, in.Now)
	return thorough(in).next(&none)
}

func TestShortCutsChangeNoPlan(t *testing.T) {
	moves, holds := 0, map[reason.Code]int{}
	for seed := range uint64(600) {
		in := randomInput(seed)
		plan := Simulate(in)
		if diff := cmp.Diff(thorough(in).simulate(), plan) + cmp.Diff(thoroughPass(in), Next(in)); diff != "" {
			t.Fatalf("cluster %d (-thorough +quick):\n%s", seed, diff)
		}
		moves += len(plan.Moves)
		for _, hold := range plan.Holds {
			holds[hold.Reason]++
		}
	}
	for _, code := range []reason.Code{reason.NoTarget, reason.PackedOnPurpose, reason.BadNodeRisk, reason.Outvoted, reason.AlreadyEven, reason.WouldUnbalance, reason.OptedOut} {
		if moves < 500 || holds[code] < 5 {
			t.Errorf("%d moves and %d holds for %s prove little", moves, holds[code], code)
		}
	}
}

func TestShortCutsChangeNoSteeringInALargeCluster(t *testing.T) {
	wins, losses := 0, 0
	for seed := range uint64(15) {
		c := racks(seed)
		if seed >= 12 {
			// Whole samples then hold no node that helps, and some hold a last resort.
			addNodes(c, "a", 150+int(seed%5)*50, "")
			for i, name := range slices.Sorted(maps.Keys(c.Nodes)) {
				if i%(7+int(seed)) == 0 {
					c.Nodes[name].Labels["karpenter.sh/capacity-type"] = "spot"
				}
			}
		}
		in := input(c)
		in.Policy.SteerLimit = []int{2, 20, 5}[seed%3]
		if seed%4 == 0 {
			in.StuckTaints = []string{"n2", "a010", "b130"}
		}
		quick, slow := newPlanner(in), thorough(in)
		apps := quick.unevenApps()
		copies := slow.unevenApps()
		for i, s := range apps {
			got, want := quick.decideSpread(s), slow.decideSpread(copies[i])
			switch {
			case fact.Why(got.obstacle) != fact.Why(want.obstacle):
				t.Errorf("seed %d, %s: got %+v, want %+v", seed, s.First().Ref, fact.Why(got.obstacle), fact.Why(want.obstacle))
			case fact.Why(got.obstacle).Code == reason.Outvoted:
				losses++
			case got.move != nil:
				if diff := cmp.Diff(want.move.order(), got.move.order()); diff != "" {
					t.Errorf("seed %d, %s (-thorough +quick):\n%s", seed, s.First().Ref, diff)
				}
				wins++
			}
		}
	}
	if wins < 100 || losses < 20 {
		t.Errorf("%d moves and %d holds prove little", wins, losses)
	}
}
