package planner

import (
	"fmt"
	"iter"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// request is the purpose of a move that a person asks for. It demands no gain. It makes
// the spread worse only by a move to a node that the person has named, and then says so.
type request struct {
	pod cluster.Replica
	// to is the node that was named, or "".
	to string
}

func (request) name() state.Purpose { return state.ForRequest }

func (r request) candidates(*planner, *app) iter.Seq[pick] {
	return slices.Values([]pick{{Replica: r.pod, onlyTo: r.to}})
}

func (r request) rate(move relocation) rating {
	rated := rateByNeighbours(move)
	if r.to != "" {
		rated.serves = rated.serves && move.to.Name == r.to
		return rated
	}
	rated.harmed = move.harmed()
	rated.refused = rated.harmed != nil
	return rated
}

func (r request) motive(move relocation) fact.Motive {
	motive := fact.Requested{To: r.to}
	if level := move.harmed(); level != nil {
		motive.Harm = new(move.harmAt(level))
	}
	return motive
}

// Request plans the move of one pod, critical or not, to the named node or else the best one. It returns
// either the order or why there is none. It is an error if the pod or the node does not exist.
func Request(in Input, key cluster.Key, to string) (*Order, reason.Why, error) {
	pod := in.Cluster.Pods.Get(key)
	if pod == nil {
		return nil, reason.Why{}, fmt.Errorf("there is no running pod %s in namespace %s", key.Name, key.Namespace)
	}
	if to != "" && in.Cluster.Host(to) == nil {
		return nil, reason.Why{}, fmt.Errorf("there is no node %s", to)
	}
	d := newPlanner(in).decideRequest(pod, to)
	if d.move == nil {
		return nil, d.obstacle.Why(), nil
	}
	return d.move.order(), reason.Why{}, nil
}

func (p *planner) decideRequest(pod *cluster.Pod, to string) decision {
	victim, found := p.replicaOf(pod)
	switch {
	case !found:
		return decision{obstacle: fact.NoReplica{Pod: pod.Name}}
	case pod.Node == to:
		return decision{obstacle: fact.AlreadyThere{Pod: pod.Name, Node: to}}
	}
	return p.choose(p.newApp(victim.Workload), request{pod: victim, to: to})
}
