package controller

import (
	"testing"

	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

func TestAMoveThatIsCalledOffSaysWhatChanged(t *testing.T) {
	const steerLimit = 3
	web := state.Workload{Kind: "Deployment", Namespace: "shop", Name: "web"}
	for name, test := range map[string]struct {
		change func(*planner.Pass, *state.Move)
		want   string
	}{
		"nothing": {func(*planner.Pass, *state.Move) {}, ""},
		"it is held": {
			func(p *planner.Pass, _ *state.Move) {
				p.Holds = []planner.Hold{{Workload: web, Reason: reason.Rollout, Message: "it is paused"}}
			},
			"it is now held as rollout: it is paused",
		},
		"it is spread": {func(p *planner.Pass, _ *state.Move) { p.First = nil }, "Deployment/shop/web no longer needs a move"},
		"another workload": {
			func(p *planner.Pass, _ *state.Move) { p.First.Workload.Name = "db" },
			"a move of Deployment/shop/db is now more pressing",
		},
		"another pod": {
			func(p *planner.Pass, _ *state.Move) { p.First.PodUID = "2" },
			"pod web-0 on node n1 is now the better one to move",
		},
		"no room to surge": {
			func(p *planner.Pass, _ *state.Move) {
				p.First.Strategy = state.Evict
				p.First.NoSurge = "the quota is full"
			},
			"the new pod can no longer be started first: the quota is full",
		},
		"room to surge": {func(_ *planner.Pass, m *state.Move) { m.Strategy = state.Evict }, "its strategy is now surge, not evict"},
		"a surge that became an eviction": {
			func(p *planner.Pass, m *state.Move) {
				m.Strategy = state.Evict
				m.MayEvict = true
				p.First.MayEvict = true
			},
			"",
		},
		"one more node to steer from": {
			func(p *planner.Pass, _ *state.Move) { p.First.Steer = []string{"n3", "n1"} },
			"the replacement must now be kept off node n3 too",
		},
		"one less":                 {func(p *planner.Pass, _ *state.Move) { p.First.Steer = nil }, "the replacement no longer has to be kept off node n1"},
		"other nodes at the limit": {func(p *planner.Pass, _ *state.Move) { p.First.Steer = []string{"n3", "n4", "n5"} }, ""},
	} {
		move := state.Move{Workload: web, PodUID: "1", Strategy: state.Surge, Steered: []string{"n1"}}
		planned := planner.Move{Workload: web, Pod: "web-0", From: "n1", Strategy: state.Surge}
		fresh := planner.Pass{First: &planner.Order{Move: planned, PodUID: "1", Steer: []string{"n1"}}}
		test.change(&fresh, &move)
		if got := whatChanged(move, fresh, steerLimit); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
