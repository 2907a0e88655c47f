package planner

import (
	"cmp"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/state"
)

// decision is an app's next step: a move, an obstacle, or neither if the purpose names no candidate.
type decision struct {
	move     *candidate
	obstacle fact.Obstacle
	// pod is the replica that would move, or that the obstacle concerns. It is zero for an obstacle to the whole workload.
	pod cluster.Replica
	// isWait is true if the guards allow a move, and the obstacle is only that this is the wrong time.
	isWait bool
}

// choose returns the best move for a purpose if it may be made now, or else what holds it.
func (p *planner) choose(a *app, purpose purpose) decision {
	d := p.bestMove(a, purpose)
	if d.move == nil {
		return d
	}
	// What this concludes, such as a back-off, may be a reason to wait.
	if purpose.name() == state.ForSpread {
		p.reviseMemory(d.move)
	}
	hold := d.move.firstHold(waits)
	if hold.obstacle == nil {
		return d
	}
	hold.isWait = true
	return hold
}

// bestMove takes a purpose's candidates through the guards, and returns the best move, or else what holds the first.
// The first candidate that can move wins, unless a later one is rated higher, or as high and is cheaper to restart.
func (p *planner) bestMove(a *app, purpose purpose) decision {
	var best *candidate
	var firstHold decision
	// held is the last replica whose obstacle owed nothing to its name or age.
	var held cluster.Replica
	for next := range purpose.candidates(p, a) {
		if p.interchangeable(next.Replica, held) || best != nil && !p.mayBeat(next, best) {
			continue
		}
		c := p.newCandidate(a, purpose, next)
		c.skipsDetails = best != nil || firstHold.obstacle != nil
		hold := c.evaluate()
		switch {
		case hold.isOfWholeWorkload():
			return hold
		case hold.obstacle != nil:
			if firstHold.obstacle == nil {
				firstHold = hold
			}
			if !c.dependsOnNameOrAge() {
				held = next.Replica
			}
		case best == nil || p.beats(c, best):
			best = c
			if p.isUnbeatable(best) {
				return best.chosen()
			}
		}
	}
	if best == nil {
		return firstHold
	}
	return best.chosen()
}

func (d decision) isOfWholeWorkload() bool { return d.obstacle != nil && d.pod.Pod == nil }

// dependsOnNameOrAge reports whether a guard could judge the pod otherwise than an interchangeable one.
func (c *candidate) dependsOnNameOrAge() bool {
	return c.marks.Protected > 0 || c.OtherRevision().Blocks()
}

func (c *candidate) chosen() decision { return decision{move: c, pod: c.replica()} }

// mayBeat reports whether a candidate is worth working out, now that there is a move.
func (p *planner) mayBeat(next pick, best *candidate) bool {
	if next.bestPossible.score < best.rating.score {
		return false
	}
	// Another member of the group may need no last resort.
	return p.compareCost(next.Pod, best.Victim) < 0 || best.rating.isLastResort() && next.Workload != best.owner
}

func (p *planner) beats(c, best *candidate) bool {
	return cmp.Or(compareRatings(c.rating, best.rating), p.compareCost(c.Victim, best.Victim)) < 0
}

// isUnbeatable reports whether mayBeat is false for every replica.
func (p *planner) isUnbeatable(best *candidate) bool {
	if best.rating.isLastResort() && len(best.app.Members) > 1 {
		return false
	}
	for other := range best.app.Replicas() {
		if p.compareCost(other.Pod, best.Victim) < 0 {
			return false
		}
	}
	return true
}

// holds has an entry for each member of the app that is looked after, if there is an obstacle.
func (p *planner) holds(a *app, d decision) []Hold {
	if d.obstacle == nil {
		return nil
	}
	var holds []Hold
	for _, member := range a.Members {
		if p.Critical(member) {
			holds = append(holds, d.hold(a, member))
		}
	}
	return holds
}

func (d decision) hold(a *app, member *cluster.Workload) Hold {
	why := d.obstacle.Why()
	hold := Hold{Workload: member.Ref, Group: a.GroupName(), Reason: why.Code, Message: why.Message + a.context().String()}
	if d.pod.Workload == member {
		hold.Pod = d.pod.Name
	}
	return hold
}
