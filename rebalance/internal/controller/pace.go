package controller

import (
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// A pass is cheap when little has changed, but a node's change makes it judge every workload, and
// workloads that wait for their turn to move are judged each time. These keep the loop from spinning then.
const (
	// After planning, the loop rests restRatio times as long, whatever changes.
	restRatio = 4
	minRest   = 50 * time.Millisecond
	// Routine changes gather for gatherRatio times as long.
	gatherRatio = 50
	minGather   = 200 * time.Millisecond
	// longestWait bounds both.
	longestWait = 10 * time.Second
)

// paceAfter says when a change may start the next pass, after one whose planning took that long.
func paceAfter(planning time.Duration) nextPass {
	gather := min(max(gatherRatio*planning, minGather), longestWait)
	return nextPass{
		rest:            min(max(restRatio*planning, minRest), longestWait),
		urgentOnlyUntil: time.Now().Add(gather),
	}
}

// nextSettled returns when the next node will have been Ready for the settle time, or zero.
func nextSettled(snapshot *cluster.Snapshot, settle time.Duration, now time.Time) time.Time {
	var next time.Time
	for _, host := range snapshot.Hosts {
		next = soonestAfter(now, next, host.ReadySince.Add(settle))
	}
	return next
}
