package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

const (
	// maxAbandoned is how many moves of one workload in a row a run with Once abandons before it gives up.
	maxAbandoned = 6
	// quotaLag is how long a ResourceQuota may still count a pod that is gone.
	quotaLag = 5 * time.Second
	// longestQuotaWait is how long after a move its old pod is waited for.
	longestQuotaWait = time.Minute
)

// spacing knows how long the next move that respread starts by itself must wait after the last.
type spacing struct {
	options Options
	journal *sharedJournal
	// abandoned has the workloads whose last move was abandoned.
	abandoned map[state.Workload]abandonedMoves
	// oldPodSeen is when the old pod of the last move was last seen terminating.
	oldPodSeen time.Time
}

// abandonedMoves are one workload's abandoned moves in a row.
type abandonedMoves struct {
	count int
	last  state.Move
}

func newSpacing(options Options, journal *sharedJournal) *spacing {
	return &spacing{options: options, journal: journal, abandoned: map[state.Workload]abandonedMoves{}}
}

func (s *spacing) noteEnded(move state.Move) {
	if move.Outcome != state.Abandoned {
		delete(s.abandoned, move.Workload)
		return
	}
	earlier := s.abandoned[move.Workload].count
	s.abandoned[move.Workload] = abandonedMoves{count: earlier + 1, last: move}
}

// pauseEnds returns the end of the pause after the last move that evicted a pod, or zero.
func (s *spacing) pauseEnds() time.Time {
	// A move that ends far in the future was timed by a wrong clock.
	latestCredible := time.Now().Add(s.options.Pause)
	for _, move := range slices.Backward(s.journal.latest.Recent) {
		if move.Evicted && move.Ended.Before(latestCredible) {
			return move.Ended.Add(s.options.Pause)
		}
	}
	return time.Time{}
}

// checkProgress returns the error that ends a run with Once which gets nowhere with a workload.
func (s *spacing) checkProgress(workload state.Workload) error {
	abandoned := s.abandoned[workload]
	if s.options.Once && abandoned.count >= maxAbandoned {
		return retry.Permanent(fmt.Errorf("%d moves in a row were abandoned, the last because %s", maxAbandoned, abandoned.last.Detail))
	}
	return nil
}

// earliestStart returns when a workload may move: after the pause, and later with each of its moves that was abandoned.
func (s *spacing) earliestStart(workload state.Workload) time.Time {
	start := s.pauseEnds()
	abandoned := s.abandoned[workload]
	if abandoned.count < 2 {
		return start
	}
	doublings := min(abandoned.count-2, 10)
	nextTry := abandoned.last.Ended.Add(min(time.Second<<doublings, s.options.Interval))
	if nextTry.After(start) {
		return nextTry
	}
	return start
}

// awaitsQuota reports whether a workload may be held only because the old pod of the move that
// has just ended is still charged to a ResourceQuota. justEnded may be nil.
func (s *spacing) awaitsQuota(justEnded *state.Move, plan plan) bool {
	if justEnded == nil || !justEnded.Evicted {
		return false
	}
	heldByQuota := slices.ContainsFunc(plan.Holds, func(hold planner.Hold) bool {
		return hold.Reason == reason.QuotaExceeded && hold.Workload.Namespace == justEnded.Workload.Namespace
	})
	if !heldByQuota {
		return false
	}
	if moved := plan.input.Cluster.Workload(justEnded.Workload); moved != nil && len(moved.Leaving) > 0 {
		s.oldPodSeen = time.Now()
	}
	sinceMove := time.Since(justEnded.Ended)
	sinceOldPod := min(sinceMove, time.Since(s.oldPodSeen))
	return sinceMove < longestQuotaWait && sinceOldPod < quotaLag
}
