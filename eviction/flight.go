package eviction

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/respread/respread/state"
)

// Flight is one process's work on one move. It keeps that move up to date.
type Flight struct {
	mover   *Mover
	move    *state.Move
	advisor Advisor
	memory
}

// Step observes, decides and does one thing, and returns how long to wait before the next.
// The move is over once it has an Outcome, which the caller records. Step may be called again after an error.
func (f *Flight) Step(ctx context.Context) (wait time.Duration, err error) {
	d, err := f.step(ctx)
	return d.wait, err
}

// Run makes steps until the move has its Outcome, which the caller records. After an
// error, a move that has Steps is still in flight: call Run again, or Interrupt.
func (f *Flight) Run(ctx context.Context) error {
	for f.move.Outcome == "" {
		d, err := f.step(ctx)
		if err != nil || d.leave {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(d.wait):
		}
	}
	return nil
}

// Interrupt tidies up without waiting for pods. It removes the steering, and ends the
// move unless a pod may have left: then the move stays in flight, with no Outcome.
func (f *Flight) Interrupt(ctx context.Context) error { return f.runFor(ctx, goalStop) }

// Settle is Run for a surge that is no longer wanted. It is undone where that costs nothing, and otherwise finished.
func (f *Flight) Settle(ctx context.Context) error { return f.runFor(ctx, goalSettle) }

// HandBack returns a released pod to its ReplicaSet, though that may delete a serving
// pod and asks no budget. It is the last resort when respread leaves.
func (f *Flight) HandBack(ctx context.Context) error { return f.runFor(ctx, goalHandBack) }

// runFor starts from the record alone, as another process would.
func (f *Flight) runFor(ctx context.Context, goal goal) error {
	return f.mover.flight(f.move, f.advisor, goal).Run(ctx)
}

// CanSettle reports whether a released pod could be evicted or handed back now. It asks by a dry run.
func (f *Flight) CanSettle(ctx context.Context) bool {
	v, err := f.look(ctx)
	if err != nil || !v.released() {
		return false
	}
	s := f.situation(v)
	if s.settle().act == actEvict {
		s.last = reply{act: actEvict, at: s.now, err: f.evict(ctx, v.victim, dryRun)}
		if s.last.err == nil {
			return true
		}
	}
	return s.settle().act == actUndo && f.undo(ctx, v.victim, dryRun) == nil
}

func (f *Flight) situation(v *view) situation {
	return situation{Move: *f.move, memory: f.memory, view: v, timeout: f.mover.Timeout, now: time.Now()}
}

func (f *Flight) step(ctx context.Context) (decision, error) {
	if ctx.Err() != nil {
		return decision{}, context.Cause(ctx)
	}
	s, lookErr := f.observe(ctx)
	d := s.decide()
	err := f.carryOut(ctx, d, s.view)
	if apierrors.IsForbidden(lookErr) {
		return d, lookErr
	}
	if lookErr != nil {
		f.warn(ctx, "could not look at the move; trying again", lookErr)
	}
	return d, err
}

// observe returns the situation, which has no view if none is needed or the error says why not.
func (f *Flight) observe(ctx context.Context) (situation, error) {
	before := f.situation(nil)
	if !before.needsView() {
		return before, nil
	}
	v, err := f.look(ctx)
	f.looked = true
	if err == nil {
		f.blindSince = time.Time{}
		f.track(v)
	} else if f.blindSince.IsZero() {
		f.blindSince = before.now
	}
	s := f.situation(v)
	// With the time from before the look, a slow one proves no timeout.
	s.now = before.now
	return s, err
}

func (f *Flight) warn(ctx context.Context, message string, err error) {
	if ctx.Err() == nil {
		f.mover.Log.Warn(message, "workload", f.move.Workload.String(), "error", err)
	}
}
