package planner

import (
	"iter"

	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/topology"
	"github.com/respread/respread/state"
)

// spread is the purpose of the moves that respread starts by itself: to part replicas that are co-located.
type spread struct{}

func (spread) name() state.Purpose { return state.ForSpread }

// candidates takes from the fullest nodes first.
func (spread) candidates(p *planner, a *app) iter.Seq[pick] {
	return func(yield func(pick) bool) {
		for _, source := range a.layout.Sources() {
			if !a.layout.CanGain(source.Host) {
				continue
			}
			best := rating{serves: true, score: source.MaxGain}
			for _, victim := range p.victimsOn(a, source.Host) {
				if !yield(pick{Replica: victim, bestPossible: best}) {
					return
				}
			}
		}
	}
}

func (spread) rate(move relocation) rating {
	effect := move.layout.Effect(move.from, move.to)
	r := rating{
		serves: effect.Helps(),
		harmed: effect.Harmed,
		// A replica that shares its node leaves one behind, so this never takes the last from an on-demand node.
		worthSacrifice: effect.PartsNode,
		unlabelled:     effect.LeavesLevel,
		score:          effect.Gain,
	}
	// No member's own layout gets worse for its group's sake.
	if r.serves && move.memberLayout != nil {
		r.harmed = move.harmed()
		r.refused = r.harmed != nil
	}
	return r
}

func (spread) motive(move relocation) fact.Motive {
	return fact.Uneven{Imbalances: move.layout.Imbalances(move.from, move.to), Total: move.layout.Total()}
}

// decideSpread finds an app's next step towards an even layout.
func (p *planner) decideSpread(a *app) decision {
	if a.IsSingle() {
		return decision{obstacle: fact.SoleReplica{}}
	}
	d := p.choose(a, spread{})
	if d.move == nil && d.obstacle == nil {
		d.obstacle = whyNoGain(a.layout)
	}
	return d
}

// whyNoGain says why replicas share a node where no move to any node would help. It is nil if none do.
func whyNoGain(layout *topology.Layout) fact.Obstacle {
	if !layout.SharesANode() {
		return nil
	}
	from := layout.Fullest()
	coLocation := fact.CoLocation{Node: from.Name, Replicas: layout.On(from), Total: layout.Total()}
	to := layout.FirstTarget(from, func(e topology.Effect) bool { return e.Gain > 0 && e.Harmed != nil })
	if to == nil {
		return fact.AlreadyEven{CoLocation: coLocation, Tolerance: layout.NodeTolerance(from), KeepsZone: layout.KeepsZone()}
	}
	move := relocation{from: from, to: to, layout: layout}
	return fact.WouldUnbalance{CoLocation: coLocation, To: to.Name, Harm: move.harmAt(move.harmed())}
}
