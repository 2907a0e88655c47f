package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// leftoverRetry is the longest wait before what could not be removed is tried again.
const leftoverRetry = 30 * time.Second

// gatePatience is how long a gated pod waits for another try, or for a leader that cannot see the cluster.
const gatePatience = 3 * time.Second

// sweep removes all steering but that of the move in flight, whatever keeps moves from starting.
func (t *term) sweep(ctx context.Context, snapshot *cluster.Snapshot) {
	gated := 0
	for shape, pods := range snapshot.ByShape {
		if shape.Gated {
			gated += len(pods)
		}
	}
	t.metrics.Gated(gated)
	// No watch shows a Gate that an earlier leader left on.
	if gated > 0 || t.Policy.Gates() && t.ungateDue.IsZero() {
		t.sweepGates(ctx)
	}
	t.sweepTaints(ctx, snapshot)
}

func (t *term) sweepGates(ctx context.Context) {
	if inUse := t.move != nil && t.move.Gated && t.move.To == ""; inUse || time.Now().Before(t.ungateDue) {
		return
	}
	if err := t.mover().SweepGates(ctx); err != nil && ctx.Err() == nil {
		t.Log.Warn("could not remove a stale scheduling gate; run `respread cleanup`", "error", err)
	}
	t.ungateDue = time.Now().Add(gatePatience)
}

// passOrUngate is pass, but lets gated pods go once passes have failed for a while. A move in flight sees to its own.
func (t *term) passOrUngate(ctx context.Context) (next, error) {
	due, err := t.pass(ctx)
	switch {
	case err == nil || t.move != nil || !t.Policy.Gates():
		t.failingSince = time.Time{}
	case t.failingSince.IsZero():
		t.failingSince = time.Now()
	case time.Since(t.failingSince) > gatePatience:
		t.sweepGates(ctx)
	}
	return due, err
}

// sweepTaints notes the nodes on which a taint stays, which are no targets.
func (t *term) sweepTaints(ctx context.Context, snapshot *cluster.Snapshot) {
	var stale []string
	for _, host := range snapshot.Hosts {
		inUse := t.move != nil && slices.Contains(t.move.Steered, host.Name)
		if !inUse && slices.ContainsFunc(host.Taints, func(taint corev1.Taint) bool { return taint.Key == state.SteerTaint }) {
			stale = append(stale, host.Name)
		}
	}
	known := slices.Equal(stale, t.stuckTaints)
	if known && (len(stale) == 0 || time.Now().Before(t.sweepDue)) {
		return
	}
	t.stuckTaints = nil
	switch err := t.mover().Unsteer(ctx, stale); {
	case err != nil:
		t.stuckTaints, t.sweepDue = stale, time.Now().Add(min(t.MoveTimeout, leftoverRetry))
		if !known && ctx.Err() == nil {
			t.Log.Warn("could not remove stale steering taints; run `respread cleanup`", "nodes", stale, "error", err)
		}
	case len(stale) > 0 && t.justEnded == nil:
		t.Log.Info("removed stale steering taints", "nodes", stale)
	}
}

// recoverReleased makes a released pod that the journal does not know the move in flight, and
// reports whether the pass must start over. After its move has stalled, a pod waits until a dry
// run shows that it can be settled, so that one cause makes one stall.
func (t *term) recoverReleased(ctx context.Context, snapshot *cluster.Snapshot) (bool, error) {
	mayRetry := time.Now().After(t.settleDue)
	pods, warnings := planner.Released(snapshot)
	t.holds.warn(warnings)
	for _, pod := range pods {
		memory := t.journal.Memory(pod.Workload)
		stalled := memory != nil && memory.Outcome == state.Stalled
		if stalled && !mayRetry {
			continue
		}
		move := journal.NewMove(t.identity)
		if err := t.mover().Recover(ctx, move, pod.Namespace, pod.Name); errors.As(err, new(eviction.CalledOff)) {
			return true, nil // the cache is behind
		} else if err != nil {
			return false, err
		}
		if t.settleDue = time.Now().Add(min(t.MoveTimeout, leftoverRetry)); stalled && !t.mover().TakeOver(move, t).CanSettle(ctx) {
			continue
		}
		t.Log.Warn("found a released pod", "pod", pod.String())
		return true, t.update(ctx, func(j *state.Journal) error { return setInFlight(j, *move) })
	}
	return false, nil
}
