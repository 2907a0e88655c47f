package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/rebalance/reason"
)

// reportTime is both the least time between two reports during a move, and the most that its requests may take.
const reportTime = 2 * time.Second

// pass does the one most pressing thing, and waits for no pod.
func (t *term) pass(ctx context.Context) (next, error) {
	if t.move != nil {
		return t.advance(ctx)
	}
	if err := t.sync(ctx); err != nil {
		return next{}, err
	}
	if t.journal.Move != nil {
		return t.takeOver(*t.journal.Move), nil
	}
	began := time.Now()
	snapshot, err := t.view()
	if err != nil {
		return next{}, err
	}
	indexing := time.Since(began)
	t.sweep(ctx, snapshot)
	if again, err := t.recoverReleased(ctx, snapshot); again || err != nil {
		return after(minRest), err
	}

	// Requests are left out of the calm: a slow API server is no reason to react late.
	planning := time.Now()
	pass := t.plan(snapshot)
	calm := t.pacer.calmAfter(planning.Add(-indexing), time.Now())
	pass, snapshot, err = t.checkAgain(ctx, snapshot, pass, !began.Before(t.notBefore(nil)))
	if err != nil {
		return next{}, err
	}
	looked := time.Now()
	if err := t.publish(ctx, snapshot, pass); err != nil {
		return next{}, err
	}
	wake := soonestAfter(began, pass.Wake, t.sweepDue, t.ungateDue, t.settleDue, t.rewordDue)
	calm = soonestAfter(began, calm, t.ungateDue, nextSettled(snapshot, t.Policy.Settle, began))
	switch due := t.notBefore(pass.First); {
	case pass.First == nil && t.awaitsQuota(snapshot, pass):
		return after(time.Second), nil
	case pass.First == nil:
		if t.justEnded = nil; t.Once {
			t.Log.Info("nothing left to move", "moves", t.moves, "held", len(pass.Holds))
		}
		return next{done: true, rest: t.pacer.restAfter(began, looked), wake: wake, calm: calm}, nil
	case t.Once && t.abandoned[pass.First.Workload].count >= maxAbandoned:
		return next{}, retry.Permanent(fmt.Errorf("%d moves in a row were abandoned, the last because %s", maxAbandoned, t.abandoned[pass.First.Workload].detail))
	case began.Before(due):
		return next{rest: min(t.pacer.restAfter(began, looked), time.Until(due)), wake: soonestAfter(began, due, wake), calm: soonestAfter(began, due, calm)}, nil
	default:
		t.reportDue = looked.Add(reportTime)
		return t.begin(ctx, pass.First)
	}
}

// advance takes the move one step further.
func (t *term) advance(ctx context.Context) (next, error) {
	if t.move.Outcome != "" {
		return after(0), t.finish(ctx)
	}
	wait, err := t.move.flight.Step(ctx)
	if err != nil || wait == 0 || time.Now().Before(t.reportDue) {
		return after(wait), err
	}
	// A move reads the API server itself, so it goes on whatever ails the watches.
	if err := t.report(ctx); retry.IsPermanent(err) {
		return next{}, err
	} else if err != nil {
		t.Log.Debug("could not report during a move", "error", err)
	}
	return after(wait), nil
}

// report keeps the holds and the metrics current during a move. It leaves out what the move itself causes.
func (t *term) report(ctx context.Context) error {
	began := time.Now()
	defer func() { t.reportDue = time.Now().Add(max(reportTime, t.pacer.restAfter(began, time.Now()))) }()
	snapshot, err := t.view()
	if err != nil {
		return err
	}
	pass := t.plan(snapshot)
	pass.Memories, pass.Recovered, pass.Halted = nil, nil, len(t.journal.Halts) > 0
	pass.Holds = slices.DeleteFunc(pass.Holds, func(hold planner.Hold) bool {
		return hold.Workload == t.move.Workload || hold.Group != "" && hold.Group == t.move.planned.Group || hold.Reason == reason.MoveInFlight
	})
	ctx, cancel := context.WithTimeout(ctx, reportTime)
	defer cancel()
	t.sweep(ctx, snapshot)
	return cmp.Or(t.sync(ctx), t.publish(ctx, snapshot, pass))
}

func (t *term) plan(snapshot *cluster.Snapshot) planner.Pass {
	return planner.Next(planner.Input{
		Cluster: snapshot, Policy: t.Policy, Journal: t.journal, Now: time.Now(), Backoff: t.Backoff, NoSurge: t.noSurge, StuckTaints: t.stuckTaints,
	})
}

// soonestAfter returns the first of the times that are later than start, or zero.
func soonestAfter(start time.Time, times ...time.Time) (soonest time.Time) {
	for _, at := range times {
		if at.After(start) && (soonest.IsZero() || at.Before(soonest)) {
			soonest = at
		}
	}
	return soonest
}

// awaitsQuota reports whether the workload that has just moved may be held only
// because its old pod is still charged to a quota.
func (t *term) awaitsQuota(snapshot *cluster.Snapshot, pass planner.Pass) bool {
	const quotaLag, longestWait = 5 * time.Second, time.Minute
	if t.justEnded == nil || !t.justEnded.Evicted || !slices.ContainsFunc(pass.Holds, func(hold planner.Hold) bool {
		return hold.Workload.Namespace == t.justEnded.Workload.Namespace && hold.Reason == reason.QuotaExceeded
	}) {
		return false
	}
	if snapshot.Workload(t.justEnded.Workload).Leaving > 0 {
		t.lastLeaving = time.Now()
	}
	waited := time.Since(t.justEnded.Ended)
	return waited < longestWait && min(waited, time.Since(t.lastLeaving)) < quotaLag
}
