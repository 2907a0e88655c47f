package planner

import (
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/state"
)

// underWay is what the moves that run side by side in a drain take up, besides room on nodes.
type underWay struct {
	workloads map[*cluster.Workload]bool
	// disruptions counts, for each budget, the evictions that its status does not show yet.
	disruptions map[cluster.Key]int
	// surgesIn holds the namespaces in which a surge has an extra pod.
	surgesIn map[string]bool
}

func newUnderWay() underWay {
	return underWay{workloads: map[*cluster.Workload]bool{}, disruptions: map[cluster.Key]int{}, surgesIn: map[string]bool{}}
}

// start counts a move that was just planned.
func (p *planner) start(c *candidate) {
	p.underWay.workloads[c.owner] = true
	if c.strategy == state.Surge {
		p.underWay.surgesIn[c.Victim.Namespace] = true
		p.cluster.ChargeSurge(c.Replacement)
	} else if c.Victim.Ready {
		for _, budget := range c.budgets() {
			p.underWay.disruptions[budget.Key]++
		}
	}
	if len(c.targets) > 0 {
		p.cluster.Move(c.Replacement, c.targets[0])
	}
}

// allowFor counts a move in flight, as far as the snapshot does not show it yet.
func (p *planner) allowFor(move state.Move) {
	w := p.Cluster.Workload(move.Workload)
	if w == nil {
		return
	}
	p.underWay.workloads[w] = true
	victim := p.Cluster.Pods.Get(cluster.Key{Namespace: w.Ref.Namespace, Name: move.Pod})
	if victim != nil && victim.UID != move.PodUID {
		victim = nil
	}
	if move.Strategy == state.Surge {
		p.underWay.surgesIn[w.Ref.Namespace] = true
	} else if victim != nil && !victim.Terminating {
		p.underWay.disruptions[cluster.Key{Namespace: w.Ref.Namespace, Name: move.Before.Budget}]++
	}

	standIn := unplacedReplacement(w, victim)
	if standIn == nil {
		return
	}
	replacement := p.cluster.Replacement(w, standIn)
	if move.Strategy == state.Surge && standIn == victim {
		p.cluster.ChargeSurge(replacement)
	}
	if target := p.Cluster.Host(likeliestNode(move)); target != nil {
		p.cluster.Move(replacement, target)
	}
}

// likeliestNode returns where a move's replacement is or will be, or "" if nothing is known.
func likeliestNode(move state.Move) string {
	if move.To == "" && len(move.Targets) > 0 {
		return move.Targets[0]
	}
	return move.To
}

// unplacedReplacement returns a pod that stands for a replacement which takes room on no node yet, or nil.
// That is the replacement itself if it exists, and otherwise the victim, which may be nil.
func unplacedReplacement(w *cluster.Workload, victim *cluster.Pod) *cluster.Pod {
	placed := 0
	for _, pod := range w.Replicas {
		switch {
		case pod == victim:
		case pod.Node == "" && pod.Nominated == "":
			return pod
		default:
			placed++
		}
	}
	// The desired count of an unknown controller is only the number of its pods.
	if placed >= w.Desired && !w.Unknown {
		return nil
	}
	return victim
}
