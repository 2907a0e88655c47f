package controller

import (
	"context"
	"time"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// advisor answers one move's questions to the planner. It is that move's eviction.Advisor.
type advisor struct {
	view *view
	// landing is the latest answer of Helped, which is asked at every step.
	landing landing
}

// landing is the planner's verdict on the node that a replacement was bound to.
type landing struct {
	node   string
	helped bool
	why    string
}

// Helped reports whether the node on which the replacement landed is a better one.
func (a *advisor) Helped(move state.Move) (bool, error) {
	if a.landing.node != move.To {
		snapshot, err := a.view.cache.Snapshot()
		if err != nil {
			return false, err
		}
		helped, why := planner.Landed(snapshot, a.view.Policy, move)
		a.landing = landing{node: move.To, helped: helped, why: why}
	}
	return a.landing.helped, nil
}

// Nominate waits for the watch to bring the gated replacement, which comes after all that happened to the old pod.
func (a *advisor) Nominate(ctx context.Context, move state.Move) (string, error) {
	replacement := cluster.Key{Namespace: move.Workload.Namespace, Name: move.Replacement}
	if err := a.view.cache.AwaitPod(ctx, replacement, move.ReplacementUID); err != nil {
		return "", err
	}
	snapshot, err := a.view.cache.Snapshot()
	if err != nil {
		return "", err
	}
	return planner.Nominate(planner.Input{Cluster: snapshot, Policy: a.view.Policy, Now: time.Now()}, move), nil
}

// Confirm plans again on what the API server says now, and calls the move off unless it would be planned again.
func (a *advisor) Confirm(ctx context.Context, move state.Move) error {
	anyIsDue := func(state.Workload) bool { return true }
	fresh, err := a.view.rereadAndPlan(ctx, toReread(move.Workload, move.From, move.Targets), anyIsDue)
	if err != nil {
		return eviction.CalledOff("the move could not be checked again: " + err.Error())
	}
	if change := planner.Confirm(a.view.input(fresh.input.Cluster), move); change != nil {
		return eviction.CalledOff(change.String())
	}
	return nil
}
