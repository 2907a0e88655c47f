package steering

import (
	"math"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
)

// In a large cluster the scheduler scores only a sample of the nodes, and some samples are unlucky.
// A move goes ahead if at worst it gains nothing, and does so in at most one of this many samples.
const oneUnluckyIn = 8

// Loss is how the scheduler could waste a move.
type Loss struct {
	// Node is where the replacement could land, and Landing what that would mean.
	Node    *cluster.Host
	Landing Landing
	// Unopposed is true if Node wins a sample that has no node that helps.
	Unopposed bool
	// InSpiteOf lists the nodes that would be tainted.
	InSpiteOf []*cluster.Host
}

// Loss returns how the move could be wasted in spite of the taints, or nil if it may go ahead.
func (f *Forecast) Loss() *Loss {
	return f.lossWith(f.worstNodes(NoGain))
}

// wastedFrom returns the best landing that counts as a loss.
func (f *Forecast) wastedFrom() Landing {
	if f.move.Undoable {
		return Forbidden
	}
	return NoGain
}

func (f *Forecast) lossWith(taints []*cluster.Host) *Loss {
	for _, moment := range f.moments {
		loss := f.lossAt(moment, taints)
		if loss != nil {
			loss.InSpiteOf = taints
			return loss
		}
	}
	return nil
}

// lossAt rests on a bound: a sample is safe as soon as it has a node that outscores every
// wasteful node of the whole cluster. Usually one of a sample's first few nodes does.
func (f *Forecast) lossAt(moment moment, taints []*cluster.Host) *Loss {
	scores := moment.scores.WithTaintOn(taints)
	strongest := scores.Best(f.atOrBelow(f.wastedFrom()), 1)
	if len(strongest) == 0 {
		return nil
	}
	bound := scores.Of(strongest[0])

	samples := f.move.Cluster.Samples(moment.fitting)
	unlucky := 0
	for i := range samples.Count {
		loss := f.lossIn(samples.At(i), scores, bound)
		if loss == nil {
			continue
		}
		unlucky++
		if loss.Landing > NoGain || unlucky*oneUnluckyIn > samples.Count {
			return loss
		}
	}
	return nil
}

// lossIn returns the winner of a sample if that wastes the move. Of nodes that
// tie it takes the worst, since the scheduler picks among them by chance.
func (f *Forecast) lossIn(sample scheduling.Sample, scores *scheduling.Scores, bound int64) *Loss {
	winner := Loss{Unopposed: true}
	highest := int64(math.MinInt64)
	for host := range sample.Nodes() {
		score := scores.Of(host)
		if score > bound {
			return nil
		}
		landing := f.landing(host)
		if landing < NoGain {
			winner.Unopposed = false
		}
		if score > highest || score == highest && landing > winner.Landing {
			highest = score
			winner.Node = host
			winner.Landing = landing
		}
	}
	if winner.Landing < f.wastedFrom() {
		return nil
	}
	return new(winner)
}
