package planner

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/state"
)

func TestLandedJudgesByPurpose(t *testing.T) {
	for name, test := range map[string]struct {
		move state.Move
		// serving lists the nodes on which the replacement would serve the purpose.
		serving string
	}{
		"spread":               {state.Move{}, ""},
		"a drain":              {state.Move{Purpose: state.ForDrain}, "sibling empty"},
		"a request":            {state.Move{Purpose: state.ForRequest}, "empty cordoned"},
		"a request for a node": {state.Move{Purpose: state.ForRequest, RequestedNode: "sibling"}, "sibling"},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("source sibling empty cordoned")
			c.Nodes["cordoned"].Spec.Unschedulable = true
			w := c.Deployment("web", "source sibling")
			move := test.move
			move.Workload, move.PodUID, move.From = w.Ref, w.Pods[0].UID, "source"
			var serving []string
			for _, node := range []string{"source", "sibling", "empty", "cordoned"} {
				move.To = node
				if helped, _ := Landed(c.Snapshot(), DefaultPolicy(), move); helped {
					serving = append(serving, node)
				}
			}
			if got := strings.Join(serving, " "); got != test.serving {
				t.Errorf("got %q, want %q", got, test.serving)
			}
		})
	}
}

func TestNominateGoesByPurpose(t *testing.T) {
	for name, test := range map[string]struct {
		move state.Move
		want string
	}{
		"spread gains nothing": {state.Move{}, "n1"},
		"a drain":              {state.Move{Purpose: state.ForDrain}, "n3"},
		"a request":            {state.Move{Purpose: state.ForRequest}, "n3"},
		"a request for a node": {state.Move{Purpose: state.ForRequest, RequestedNode: "n2"}, "n2"},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("n1 n2 n3")
			w := c.Deployment("web", "n1 n2")
			gated := w.Pods[0].DeepCopy()
			gated.Name, gated.UID, gated.Spec.NodeName, gated.Status = "new", "new", "", corev1.PodStatus{}
			c.Add(gated)
			move := test.move
			move.Workload, move.PodUID, move.From, move.Replacement = w.Ref, w.Pods[0].UID, "n1", "new"
			if got := Nominate(input(c), move); got != test.want {
				t.Errorf("nominated %q, want %q", got, test.want)
			}
		})
	}
}

func TestConfirmGoesByPurpose(t *testing.T) {
	planned := arrange(func(situation) {})
	requested, _ := requestMove(t, planned, "n2")
	orders := []*Order{Next(planned).First, requested, drainN1(planned).Plan(podNamed(planned, "web-0")).Order}
	for name, test := range map[string]struct {
		change func(situation)
		// want has part of the change that calls off a move to spread, a request and a drain, or "" if that stands.
		want [3]string
	}{
		"nothing has changed":    {func(situation) {}, [3]string{}},
		"the pod is another":     {func(s situation) { s.Pods[0].UID = "other" }, [3]string{"has left", "has left", "has left"}},
		"a veto":                 {situation.veto, [3]string{"budget-exhausted", "budget-exhausted", "budget-exhausted"}},
		"it cannot surge":        {situation.recreate, [3]string{"Recreate", "Recreate", "Recreate"}},
		"the window closed":      {situation.closeWindow, [3]string{"outside-window", "outside-window", ""}},
		"the sibling has left":   {func(s situation) { s.Pods[1].Spec.NodeName = "n2" }, [3]string{"no longer needs", "", ""}},
		"another pod is cheaper": {func(s situation) { s.Pods[1].Annotations[corev1.PodDeletionCost] = "-1" }, [3]string{"web-1", "", ""}},
		"a bad node has come": {func(s situation) {
			s.addDeadNodes("n3")
			s.tolerate(corev1.TaintEffectNoSchedule)
		}, [3]string{"kept off node n3", "kept off node n3", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			for i, order := range orders {
				move := state.Move{ID: "1"}
				order.Fill(&move)
				got := ""
				if change := Confirm(arrange(test.change), move, move); change != nil {
					got = change.String()
				}
				if (got == "") != (test.want[i] == "") || !strings.Contains(got, test.want[i]) {
					t.Errorf("purpose %q: got %q, want %q", move.Purpose, got, test.want[i])
				}
			}
		})
	}
}

func TestAMoveThatIsCalledOffSaysWhatChanged(t *testing.T) {
	const steerLimit = 3
	for name, test := range map[string]struct {
		change func(*Order, *state.Move)
		want   string
	}{
		"nothing":     {func(*Order, *state.Move) {}, ""},
		"another pod": {func(o *Order, _ *state.Move) { o.PodUID = "2" }, "pod web-0 on node n1 is now the better one to move"},
		"no room to surge": {func(o *Order, _ *state.Move) {
			o.Strategy = state.Evict
			o.NoSurge = "the quota is full"
		}, "the new pod can no longer be started first: the quota is full"},
		"room to surge": {func(_ *Order, m *state.Move) { m.Strategy = state.Evict }, "its strategy is now surge, not evict"},
		"a surge that became an eviction": {func(o *Order, m *state.Move) {
			m.Strategy = state.Evict
			m.MayEvict = true
			o.MayEvict = true
		}, ""},
		"one more node to steer from": {
			func(o *Order, _ *state.Move) { o.Steer = []string{"n3", "n1"} },
			"the replacement must now be kept off node n3 too",
		},
		"one less":                 {func(o *Order, _ *state.Move) { o.Steer = nil }, "the replacement no longer has to be kept off node n1"},
		"other nodes at the limit": {func(o *Order, _ *state.Move) { o.Steer = []string{"n3", "n4", "n5"} }, ""},
	} {
		move := state.Move{PodUID: "1", Strategy: state.Surge, Steered: []string{"n1"}}
		fresh := Order{Move: Move{Pod: "web-0", From: "n1", Strategy: state.Surge}, PodUID: "1", Steer: []string{"n1"}}
		test.change(&fresh, &move)
		got := ""
		if change := fresh.changeFrom(move, steerLimit); change != nil {
			got = change.String()
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
