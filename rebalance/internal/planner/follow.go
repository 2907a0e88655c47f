package planner

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// The functions in this file answer the questions that a move asks while it is carried out, by its purpose.

// Confirm decides again on a move that is about to take its pod. It returns nil if the move still stands,
// and otherwise what has changed. others are the moves in flight beside a drain's, and may include it.
func Confirm(in Input, move state.Move, others ...state.Move) fact.Change {
	pod := in.Cluster.Pods.Get(cluster.Key{Namespace: move.Workload.Namespace, Name: move.Pod})
	if pod == nil || pod.UID != move.PodUID || pod.Terminating {
		return fact.PodIsGone{Pod: move.Pod}
	}
	order, why := decideAgain(in, move, pod, others)
	switch {
	case why.Blocks():
		return fact.NowHeld{Why: why}
	case order == nil:
		return fact.NoMoveNeeded{Workload: move.Workload}
	default:
		return order.changeFrom(move, in.Policy.SteerLimit)
	}
}

// changeFrom says how a fresh order departs from a move of the same workload, or is nil.
func (o *Order) changeFrom(move state.Move, steerLimit int) fact.Change {
	switch {
	case o.PodUID != move.PodUID:
		return fact.BetterVictim{Pod: o.Pod, Node: o.From}
	case !o.allowsStrategyOf(move):
		return fact.OtherStrategy{Was: move.Strategy, Is: o.Strategy, NoSurge: fact.NoSurge(o.NoSurge)}
	case move.Purpose == state.ForDrain:
		// It goes ahead with any steering, or none.
		return nil
	case len(o.Steer) >= steerLimit:
		// At the limit, which nodes are the worst shifts with every pod that comes or goes.
		return nil
	default:
		return steeringChange(sets.New(move.Steered...), sets.New(o.Steer...))
	}
}

// steeringChange names one node that makes the difference between those that have the steering taint and those that need it.
func steeringChange(tainted, needed sets.Set[string]) fact.Change {
	if missing := sets.List(needed.Difference(tainted)); len(missing) > 0 {
		return fact.NeedsTaint{Node: missing[0]}
	}
	if spare := sets.List(tainted.Difference(needed)); len(spare) > 0 {
		return fact.NeedsNoTaint{Node: spare[0]}
	}
	return nil
}

// decideAgain returns what the planner would now do for a move's purpose. It may be neither an order nor a reason.
func decideAgain(in Input, move state.Move, pod *cluster.Pod, others []state.Move) (*Order, reason.Why) {
	var d decision
	switch move.Purpose {
	case state.ForDrain:
		others = slices.DeleteFunc(slices.Clone(others), func(other state.Move) bool { return other.ID == move.ID })
		step := NewDrain(in, []string{move.From}, others).Plan(pod)
		return step.Order, step.Why
	case state.ForRequest:
		d = newPlanner(in).decideRequest(pod, move.RequestedNode)
	default:
		w := in.Cluster.Workload(move.Workload)
		if w != nil && (move.Request != "" || in.Critical(w)) {
			p := newPlanner(in)
			d = p.decideSpread(p.newApp(w))
		}
	}
	if d.move == nil {
		return nil, fact.Why(d.obstacle)
	}
	return d.move.order(), reason.Why{}
}

// allowsStrategyOf knows that a surge whose release was refused has become an eviction.
func (o *Order) allowsStrategyOf(move state.Move) bool {
	return o.Strategy == move.Strategy || o.MayEvict && move.MayEvict && move.Strategy == state.Evict
}

// Nominate returns the best node for a move's replacement, which the snapshot must show as it was admitted,
// on no node yet. If no target is left, that is the node it came from, or "" if that is no use either.
func Nominate(in Input, move state.Move) string {
	w, from := in.Cluster.Workload(move.Workload), in.Cluster.Host(move.From)
	pod := in.Cluster.Pods.Get(cluster.Key{Namespace: move.Workload.Namespace, Name: move.Replacement})
	if w == nil || from == nil || pod == nil {
		return ""
	}
	// The pod is there to be read, so its template adds nothing.
	owner := *w
	owner.Controller = new(*w.Controller)
	owner.Template = ""

	var p *planner
	if move.Purpose == state.ForDrain {
		p = NewDrain(in, []string{move.From}, nil).planner
	} else {
		p = newPlanner(in)
	}
	// In the simulation the replacement takes the victim's place, and is then moved like any replica.
	p.cluster.Move(p.cluster.Replacement(&owner, pod), from)
	a := p.newApp(w)
	if hasReplica(w, move.PodUID) {
		a.layout.Add(from, -1)
	}
	c := p.newCandidate(a, purposeOf(move), pick{Replica: cluster.Replica{Pod: pod, Workload: &owner}, onlyTo: move.RequestedNode})
	c.checkAt(scheduling.Gone)
	c.attraction = c.checks[0].Attraction()
	c.search()
	switch {
	case len(c.targets) > 0:
		return c.targets[0].Name
	case c.usable(from):
		return from.Name
	default:
		return ""
	}
}

func hasReplica(w *cluster.Workload, uid types.UID) bool {
	return slices.ContainsFunc(w.Replicas, func(pod *cluster.Pod) bool { return pod.UID == uid })
}

// Landed reports whether a move's replacement, on the node where it landed, serves the move's
// purpose, and then says how. The snapshot may show any stage of the move.
func Landed(snapshot *cluster.Snapshot, policy Policy, move state.Move) (helped bool, why string) {
	return newPlanner(Input{Cluster: snapshot, Policy: policy}).landed(move)
}

func (p *planner) landed(move state.Move) (helped bool, why string) {
	w, from, to := p.Cluster.Workload(move.Workload), p.Cluster.Host(move.From), p.Cluster.Host(move.To)
	if w == nil || from == nil || to == nil {
		return move.To != move.From, move.Why
	}
	// Go back to the layout before the move.
	a := p.newApp(w)
	for _, pod := range w.Replicas {
		if pod.UID == move.PodUID || pod.UID == move.ReplacementUID {
			a.layout.Add(p.Cluster.Host(pod.Node), -1)
		}
	}
	a.layout.Add(from, 1)

	purpose, change := purposeOf(move), relocation{from: from, to: to, layout: a.layout}
	if !purpose.rate(change).acceptable() {
		return false, move.Why
	}
	return true, fact.Move{Motive: purpose.motive(change), Context: a.context(), NoSurge: fact.NoSurge(move.NoSurge)}.String()
}
