package controller

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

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
	var earlier plan
	earlier.First = &planner.Order{Move: planner.Move{Workload: move.Workload, Targets: move.Targets}}
	fresh, err := a.view.recheck(ctx, earlier, true)
	if err != nil {
		return eviction.CalledOff("the move could not be checked again: " + err.Error())
	}
	if change := whatChanged(move, fresh.Pass, a.view.Policy.SteerLimit); change != "" {
		return eviction.CalledOff(change)
	}
	return nil
}

// whatChanged says how a fresh plan departs from a move. It returns "" if the move is still the one to make.
func whatChanged(move state.Move, fresh planner.Pass, steerLimit int) string {
	for _, hold := range fresh.Holds {
		if hold.Workload == move.Workload {
			return fmt.Sprintf("it is now held as %s: %s", hold.Reason, hold.Message)
		}
	}
	order := fresh.First
	switch {
	case order == nil:
		return fmt.Sprintf("%s no longer needs a move", move.Workload)
	case order.Workload != move.Workload:
		return fmt.Sprintf("a move of %s is now more pressing", order.Workload)
	case order.PodUID != move.PodUID:
		return fmt.Sprintf("pod %s on node %s is now the better one to move", order.Pod, order.From)
	case !allowsStrategy(order, move) && order.NoSurge != "":
		return "the new pod can no longer be started first: " + order.NoSurge
	case !allowsStrategy(order, move):
		return fmt.Sprintf("its strategy is now %s, not %s", order.Strategy, move.Strategy)
	case len(order.Steer) >= steerLimit:
		// At the limit, which nodes are the worst shifts with every pod that comes or goes.
		return ""
	default:
		return steeringChange(sets.New(move.Steered...), sets.New(order.Steer...))
	}
}

// allowsStrategy reports whether an order covers a move's strategy. A surge whose release was refused has become an eviction.
func allowsStrategy(order *planner.Order, move state.Move) bool {
	becameEviction := move.MayEvict && move.Strategy == state.Evict
	return order.Strategy == move.Strategy || order.MayEvict && becameEviction
}

// steeringChange names a node that makes the difference between the nodes that have the steering taint and those that need it.
func steeringChange(tainted, needed sets.Set[string]) string {
	if missing := sets.List(needed.Difference(tainted)); len(missing) > 0 {
		return fmt.Sprintf("the replacement must now be kept off node %s too", missing[0])
	}
	if spare := sets.List(tainted.Difference(needed)); len(spare) > 0 {
		return fmt.Sprintf("the replacement no longer has to be kept off node %s", spare[0])
	}
	return ""
}
