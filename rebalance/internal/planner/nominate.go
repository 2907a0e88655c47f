package planner

import (
	"math"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/state"
)

// Nominate returns the best node for a move's replacement, which the snapshot must show as it was admitted,
// on no node yet. If no target is left, that is the node it came from, or "" if that is no use either.
func Nominate(in Input, move state.Move) string {
	w, from := in.Cluster.Workload(move.Workload), in.Cluster.Host(move.From)
	pod := in.Cluster.Pods[cluster.Key{Namespace: move.Workload.Namespace, Name: move.Replacement}]
	if w == nil || from == nil || pod == nil {
		return ""
	}
	// The pod is there to be read, so its template adds nothing.
	owner := *w
	owner.Controller = new(*w.Controller)
	owner.Template = ""

	// On paper the replacement takes the victim's place, and is then moved like any replica.
	p := newPlanner(in)
	p.cluster.Move(p.cluster.Replacement(&owner, pod), from)
	s := p.newSubject(w)
	for _, replica := range w.Replicas {
		if replica.UID == move.PodUID {
			s.layout.add(from, -1)
		}
	}
	c := p.newCandidate(s, replica{pod, &owner})
	c.checks = []*scheduling.Check{c.At(scheduling.Gone)}
	c.attraction = c.checks[0].Attraction()
	if c.search(math.MaxInt16); len(c.targets) > 0 {
		return c.targets[0].Name
	}
	if c.usable(from) {
		return from.Name
	}
	return ""
}
