package eviction

import (
	"cmp"
	"context"
	"errors"
	"slices"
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

// CanSettle reports whether a released pod could be evicted or handed back now. It asks by a dry run.
func (f *Flight) CanSettle(ctx context.Context) bool {
	v, err := f.look(ctx)
	if err != nil || !v.released() {
		return false
	}
	switch f.situation(v).settle().act {
	case actEvict:
		return f.evict(ctx, v.victim, dryRun) == nil
	case actUndo:
		return f.undo(ctx, v.victim, dryRun) == nil
	default:
		return false
	}
}

// Interrupt tidies up without waiting for pods. It removes the steering, and ends the
// move unless a pod may have left: then the move stays in flight, with no Outcome.
func (f *Flight) Interrupt(ctx context.Context) error {
	return f.mover.flight(f.move, f.advisor, goalStop).Run(ctx)
}

// HandBack returns a released pod to its ReplicaSet, though that may delete a serving
// pod and asks no budget. It is the last resort when respread leaves.
func (f *Flight) HandBack(ctx context.Context) error {
	return f.mover.flight(f.move, f.advisor, goalHandBack).Run(ctx)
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

func (f *Flight) situation(v *view) situation {
	return situation{Move: *f.move, memory: f.memory, view: v, timeout: f.mover.Timeout, now: time.Now()}
}

func (f *Flight) step(ctx context.Context) (decision, error) {
	if ctx.Err() != nil {
		return decision{}, context.Cause(ctx)
	}
	s := f.situation(nil)
	var unseen error
	if s.needsView() {
		s.view, unseen = f.look(ctx)
		f.track(s.view)
		if f.looked = true; unseen == nil {
			f.blindSince = time.Time{}
		} else if f.blindSince.IsZero() {
			f.blindSince = s.now
		}
		// The time is that from before the look, so that a slow one proves no timeout.
		s.Move, s.memory = *f.move, f.memory
	}
	d := s.decide()
	err := f.carryOut(ctx, d, s.view)
	if apierrors.IsForbidden(unseen) {
		return d, unseen
	}
	if unseen != nil {
		f.warn(ctx, "could not look at the move; trying again", unseen)
	}
	return d, err
}

// carryOut makes every write of a move, always in this order: check, record, fence, act.
func (f *Flight) carryOut(ctx context.Context, d decision, v *view) (err error) {
	f.justUnsteered, f.justUngated = d.act == actUnsteer || d.act == actUngate && f.justUnsteered, d.act == actUngate || d.act == actUnsteer && f.justUngated
	switch {
	case d.outcome != "":
		f.move.Outcome, f.move.Detail, f.move.Ended = d.outcome, d.detail, time.Now().UTC()
		return nil
	case d.record == state.StepReleasing, d.record == state.StepEvicting && f.move.Strategy == state.Evict:
		if v, err = f.announce(ctx, d); err != nil || f.unsent {
			return f.object(err)
		}
	case d.record != "":
		if err := f.record(ctx, d.record); err != nil {
			return f.object(err)
		}
	}
	if d.act == "" {
		return d.err
	}
	if err := f.mover.Recorder.Fence(); err != nil {
		return err
	}
	switch d.act {
	case actUnsteer:
		err := f.way().clear(ctx, *f.move)
		if f.steering = err != nil; f.steering {
			// The move goes on, and a later step or sweep finds what is left.
			if f.stuckAt.IsZero() {
				f.warn(ctx, "could not remove the steering yet", err)
			}
			f.stuckAt = time.Now()
		}
		return ctx.Err()
	case actUngate:
		f.ungate(ctx, v)
		return ctx.Err()
	case actSteer:
		f.steering, err = true, f.way().apply(ctx, *f.move, time.Now().Add(f.situation(nil).grace()+steeringSlack))
	case actRelease:
		err = f.release(ctx, v.victim)
	case actUndo:
		f.undoneBecause, err = d.detail, f.undo(ctx, v.victim, forReal)
	case actEvict:
		err = f.evict(ctx, v.victim, forReal)
	}
	if f.last = (reply{d.act, time.Now(), err}); d.act == actEvict && err == nil {
		return f.record(ctx, state.StepEvicted)
	}
	// An act that this process cut short was not refused.
	return cmp.Or(ctx.Err(), f.mover.Recorder.Fence())
}

func (f *Flight) ungate(ctx context.Context, v *view) {
	var err error
	if g := (gate{f.mover, f.advisor}); v == nil {
		err = g.openUnseen(ctx, *f.move)
	} else if err = g.open(ctx, *f.move, v.others); err == nil && v.replacement != nil && isGated(v.replacement) {
		f.ungatedAt = time.Now()
	}
	if err != nil {
		f.warn(ctx, "could not remove the scheduling gate yet", err)
	}
}

// announce checks the move a last time, and records the act that takes its pod. A slow
// record leaves the act unsent: the check is out of date then, and so is the record's time.
func (f *Flight) announce(ctx context.Context, d decision) (*view, error) {
	if d.confirm {
		if err := f.advisor.Confirm(ctx, *f.move); err != nil {
			return nil, err
		}
	}
	victim, err := f.vet(ctx)
	if err != nil {
		return nil, err
	}
	again, began := f.unsent, time.Now()
	if again {
		f.move.Steps = slices.Clone(f.move.Steps[:len(f.move.Steps)-1])
	}
	if err := f.record(ctx, d.record); err != nil {
		// This process knows that it did not act, whatever was recorded.
		return nil, CalledOff(err.Error())
	}
	if f.unsent = time.Since(began) > announceLag; f.unsent && again {
		return nil, CalledOff("the journal was so slow that the last check is out of date")
	}
	return &view{victim: victim}, nil
}

// object makes an error before the pod was touched the reason to abandon the move. It returns all but a CalledOff.
func (f *Flight) object(err error) error {
	off := CalledOff(interrupted)
	calledOff := errors.As(err, &off)
	if f.situation(nil).phase() == phaseSurging && !calledOff && !f.unsent {
		return err
	}
	if err != nil {
		f.objection = cmp.Or(f.objection, string(off))
	}
	if calledOff {
		return nil
	}
	return err
}

// record adds a step, unless the move has it, and saves the move. A failure stops
// nothing that a later process could see for itself, nor the undoing of a surge.
func (f *Flight) record(ctx context.Context, name state.StepName) error {
	if _, reached := f.move.Reached(name); !reached {
		f.move.Steps = append(f.move.Steps, state.Step{Name: name, Time: time.Now().UTC()})
	}
	f.move.Evicted = f.move.Evicted || name == state.StepEvicted
	saving := ctx
	// The replacement may be waiting behind the gate.
	if name == state.StepEvicted && f.move.Gated && f.steering {
		var cancel context.CancelFunc
		saving, cancel = context.WithTimeout(ctx, detourTime)
		defer cancel()
	}
	err := f.mover.Recorder.Save(saving, *f.move)
	switch {
	case err == nil:
		f.mover.Log.Debug("move step", "workload", f.move.Workload.String(), "pod", f.move.Pod, "step", name)
	case name == state.StepEvicted, name == state.StepBound, name == state.StepAvailable, name == state.StepUndoing:
		f.warn(ctx, "could not record a step", err)
		return nil
	}
	return err
}

func (f *Flight) warn(ctx context.Context, message string, err error) {
	if ctx.Err() == nil {
		f.mover.Log.Warn(message, "workload", f.move.Workload.String(), "error", err)
	}
}
