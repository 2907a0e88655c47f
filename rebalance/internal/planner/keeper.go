package planner

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/kept"
	"github.com/respread/respread/rebalance/reason"
)

// Keeper gives the same passes as Next, for one input after another. It judges again only the workloads that
// the changes in between can affect. The inputs must have the same settings. Its zero value has nothing kept.
type Keeper struct {
	findings kept.Answers[finding]
	premises premises
}

// premises is what the guards may read that is not in the snapshot.
type premises struct {
	// nodeHealth changes with time too, as nodes settle.
	nodeHealth  []reason.Why
	stuckTaints []string
	recentMoves []string
}

// Next returns the pass for an input.
func (k *Keeper) Next(in Input) Pass {
	p := newPlanner(in)
	current := p.premises()
	if !current.equal(k.premises) {
		k.findings.ForgetNamespaces()
		k.premises = current
	}
	k.findings.MoveTo(in.Cluster, in.Now)
	return p.next(&k.findings)
}

func (p *planner) premises() premises {
	current := premises{nodeHealth: p.health, stuckTaints: slices.Clone(p.StuckTaints)}
	for _, move := range p.Journal.Recent {
		current.recentMoves = append(current.recentMoves, move.ID)
	}
	return current
}

func (p premises) equal(other premises) bool {
	return slices.Equal(p.nodeHealth, other.nodeHealth) && slices.Equal(p.stuckTaints, other.stuckTaints) &&
		slices.Equal(p.recentMoves, other.recentMoves)
}
