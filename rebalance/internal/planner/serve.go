package planner

import (
	"fmt"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Serve returns the next move for a request of the journal, or else its answer. The workload need not be critical.
func Serve(in Input, request state.Request) (*Order, state.Answer) {
	var order *Order
	var answer state.Answer
	if request.Pod == "" {
		order, answer = serveSpread(in, request)
	} else {
		order, answer = serveMove(in, request)
	}
	if order != nil {
		order.Request = request.ID
	}
	return order, answer
}

func serveMove(in Input, request state.Request) (*Order, state.Answer) {
	key := cluster.Key{Namespace: request.Workload.Namespace, Name: request.Pod}
	// A StatefulSet's next pod has the same name, and nobody has asked for that one to move.
	if pod := in.Cluster.Pods.Get(key); pod != nil && pod.UID != request.PodUID {
		return nil, state.Answer{Message: fact.PodIsGone{Pod: request.Pod}.String()}
	}
	order, why, err := Request(in, key, request.To)
	switch {
	case err != nil:
		return nil, state.Answer{Message: err.Error()}
	case order == nil:
		return nil, state.Answer{Reason: string(why.Code), Message: fmt.Sprintf("pod %s is not moved: %s", request.Pod, why.Message)}
	}
	return order, state.Answer{}
}

func serveSpread(in Input, request state.Request) (*Order, state.Answer) {
	w := in.Cluster.Workload(request.Workload)
	if w == nil {
		return nil, state.Answer{Message: fmt.Sprintf("%s is gone", request.Workload)}
	}
	why := in.Exclusion(w)
	if !why.Blocks() {
		p := newPlanner(in)
		d := p.decideSpread(p.newApp(w))
		if d.move != nil {
			return d.move.order(), state.Answer{}
		}
		why = fact.Why(d.obstacle)
	}

	answer := state.Answer{Done: leavesNothingToDo(why.Code, request), Reason: string(why.Code)}
	switch {
	case !why.Blocks():
		answer.Message = fmt.Sprintf("%s is spread", request.Workload)
	case answer.Done:
		answer.Message = fmt.Sprintf("%s is as spread as it can be: %s", request.Workload, why.Message)
	default:
		answer.Message = fmt.Sprintf("%s is held: %s", request.Workload, why.Message)
	}
	return nil, answer
}

// leavesNothingToDo tells a layout that cannot be bettered from a move that is held back.
func leavesNothingToDo(code reason.Code, request state.Request) bool {
	switch code {
	case "", reason.SingleReplica, reason.AlreadyEven, reason.WouldUnbalance:
		return true
	case reason.NoTarget:
		return request.Moved > 0
	default:
		return false
	}
}
