package controller

import (
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// A pass is cheap when little has changed, but a new node makes it judge every workload, and
// workloads that wait for their turn to move are judged each time. These keep the loop from spinning then.
const (
	// The loop rests restRatio times as long as it looked at the cluster, requests included, whatever changes.
	restRatio = 4
	minRest   = 50 * time.Millisecond
	// Routine changes gather for gatherRatio times as long as it computed. A slow API server is no reason to react late.
	gatherRatio = 100
	minGather   = 200 * time.Millisecond
	// longestWait bounds both.
	longestWait = 10 * time.Second
)

// paceAfter says when a change may start the next pass. The computing is a part of the looking.
func paceAfter(looking, computing time.Duration) nextPass {
	gather := min(max(gatherRatio*computing, minGather), longestWait)
	return nextPass{rest: restAfter(looking), urgentOnlyUntil: time.Now().Add(gather), givesWay: true}
}

func restAfter(looking time.Duration) time.Duration {
	return min(max(restRatio*looking, minRest), longestWait)
}

// nextSettled returns when the next node will have been Ready for the settle time, or zero.
func nextSettled(snapshot *cluster.Snapshot, settle time.Duration, now time.Time) time.Time {
	var next time.Time
	for _, host := range snapshot.Hosts {
		next = soonestAfter(now, next, host.ReadySince.Add(settle))
	}
	return next
}
