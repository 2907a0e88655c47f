package controller

import (
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
)

const (
	// restRatio is how many times longer than it looks at the cluster the loop rests, whatever changes.
	restRatio = 10
	// gatherRatio is how many times longer than it computes the loop lets routine changes gather.
	gatherRatio      = 50
	minRest, maxRest = 50 * time.Millisecond, 10 * time.Second
	// restCredit is how much rest may be put off, so that the first changes after a quiet time are seen at once.
	restCredit = 2 * time.Second
)

// pacer keeps a busy cluster from making the loop spin. Each plan is of the whole cluster, so work earns rest.
type pacer struct {
	looking, computing earnedRest
}

func newPacer() *pacer {
	return &pacer{looking: earnedRest{ratio: restRatio}, computing: earnedRest{ratio: gatherRatio}}
}

// restAfter returns the rest that is due after a look at the cluster, its requests included.
func (p *pacer) restAfter(began, ended time.Time) time.Duration {
	p.looking.add(began, ended)
	return p.looking.dueAt(ended)
}

// computedSince counts work that made no request. A slow API server is no reason to react late.
func (p *pacer) computedSince(began time.Time) { p.computing.add(began, time.Now()) }

// gatherChangesUntil returns the time before which only an urgent change is worth another plan.
func (p *pacer) gatherChangesUntil() time.Time {
	now := time.Now()
	return now.Add(p.computing.dueAt(now))
}

// earnedRest is the rest that work has earned at a fixed ratio, and that has not been taken yet.
type earnedRest struct {
	ratio int
	// takenAt is when all of it will have been taken.
	takenAt time.Time
}

func (e *earnedRest) add(began, ended time.Time) {
	left := max(e.takenAt.Sub(began), 0)
	earned := ended.Sub(began) * time.Duration(e.ratio)
	e.takenAt = ended.Add(min(left+earned, maxRest+restCredit))
}

// dueAt returns the part that cannot be put off.
func (e *earnedRest) dueAt(now time.Time) time.Duration {
	left := max(e.takenAt.Sub(now), 0)
	return max(left-restCredit, minRest)
}

// nextSettled returns when the next node will have been Ready for the settle time, or zero.
func nextSettled(snapshot *cluster.Snapshot, settle time.Duration, now time.Time) time.Time {
	var next time.Time
	for _, host := range snapshot.Hosts {
		next = soonestAfter(now, next, host.ReadySince.Add(settle))
	}
	return next
}
