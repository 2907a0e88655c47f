package controller

import (
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
)

const (
	// restRatio is how many times longer than it looks at the cluster the loop rests, whatever changes.
	restRatio = 10
	// calmRatio is how many times longer than it plans the loop lets changes gather that are not urgent.
	calmRatio        = 50
	minRest, maxRest = 50 * time.Millisecond, 10 * time.Second
	// restCredit is how much rest may be put off, so that the first changes after a lull are seen at once.
	restCredit = 2 * time.Second
)

// pacer keeps a busy cluster from making the loop spin.
type pacer struct {
	// rested and calmed are when all that is owed at each ratio will have been had.
	rested, calmed time.Time
}

// restAfter returns the rest that is due after a look at the cluster.
func (p *pacer) restAfter(began, ended time.Time) time.Duration {
	return owe(&p.rested, began, ended, restRatio)
}

// calmAfter returns until when only an urgent change is worth another plan.
func (p *pacer) calmAfter(began, ended time.Time) time.Time {
	return ended.Add(owe(&p.calmed, began, ended, calmRatio))
}

// owe adds the rest for some work to a debt, and returns the part that cannot be put off.
func owe(paid *time.Time, began, ended time.Time, ratio int) time.Duration {
	owed := min(max(paid.Sub(began), 0)+ended.Sub(began)*time.Duration(ratio), maxRest+restCredit)
	*paid = ended.Add(owed)
	return max(owed-restCredit, minRest)
}

// nextSettled returns when the next node will have been Ready for the settle time, or zero. That is as urgent as a new node.
func nextSettled(snapshot *cluster.Snapshot, settle time.Duration, now time.Time) (next time.Time) {
	for _, host := range snapshot.Hosts {
		next = soonestAfter(now, next, host.ReadySince.Add(settle))
	}
	return next
}
