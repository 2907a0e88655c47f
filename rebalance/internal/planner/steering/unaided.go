package steering

import (
	"github.com/respread/respread/rebalance/internal/scheduling"
)

// safeLead is by how much a target must outscore its rivals, since the pods that land meanwhile change the scores for free room.
const safeLead = 20

// HasRivals reports whether the replacement fits on any node that is no target.
func (f *Forecast) HasRivals() bool { return f.atOrBelow(LesserGain).Len() > 0 }

// TargetWinsUnaided reports whether the scheduler would pick a target by itself, whichever nodes it samples.
func (f *Forecast) TargetWinsUnaided() bool {
	for _, moment := range f.moments {
		strongestRival := moment.scores.Best(f.atOrBelow(LesserGain), 1)
		if len(strongestRival) == 0 {
			continue
		}
		toBeat := moment.scores.Of(strongestRival[0]) + safeLead
		samples := f.move.Cluster.Samples(moment.fitting)
		for i := range samples.Count {
			if !anyScoresAbove(samples.At(i), moment.scores, toBeat) {
				return false
			}
		}
	}
	return true
}

func anyScoresAbove(sample scheduling.Sample, scores *scheduling.Scores, bound int64) bool {
	for host := range sample.Nodes() {
		if scores.Of(host) > bound {
			return true
		}
	}
	return false
}
