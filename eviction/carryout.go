package eviction

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/state"
)

// carryOut makes every write of a move, always in this order: check, record, fence, act.
func (f *Flight) carryOut(ctx context.Context, d decision, v *view) error {
	if d.act == actUnsteer || d.act == actUngate {
		f.tidied = append(f.tidied, d.act)
	} else {
		f.tidied = nil
	}
	switch {
	case d.outcome != "":
		f.explain(d.why)
		f.move.Outcome, f.move.Ended = d.outcome, time.Now().UTC()
		return nil
	case d.noSurge != "":
		f.becomeEviction(d.noSurge)
		return nil
	case d.record == state.StepReleasing, d.record == state.StepEvicting && f.move.Strategy == state.Evict:
		return f.takePod(ctx, d)
	case d.record == state.StepUndoing:
		f.explain(d.why)
		f.removeCosts(ctx, v)
	}
	if d.record != "" {
		if err := f.record(ctx, d.record); err != nil {
			return f.handleFailedRecord(err)
		}
	}
	if d.act == "" {
		return d.err
	}
	return f.act(ctx, d.act, v)
}

func (f *Flight) explain(why explanation) {
	f.move.Detail, f.move.Cause, f.move.WaitingFor = why.detail, why.cause, why.waitingFor
}

func (f *Flight) becomeEviction(noSurge string) {
	f.move.Strategy, f.move.NoSurge = state.Evict, noSurge
	f.move.Why += state.NoSurgeNote(noSurge)
	f.mover.Log.Info("evicting instead", "workload", f.move.Workload.String(), "pod", f.move.Pod, "detail", noSurge)
}

// takePod checks the move a last time, and then records and sends the eviction or the release. After a
// slow record it sends nothing, since the check is out of date then, and so is the record's time.
func (f *Flight) takePod(ctx context.Context, d decision) error {
	victim, err := f.lastCheck(ctx, d.confirm)
	if err != nil {
		return f.callOff(err)
	}
	secondTry := f.recordWasSlow
	if secondTry {
		f.move.Steps = slices.Clone(f.move.Steps[:len(f.move.Steps)-1])
	}
	began := time.Now()
	if err := f.record(ctx, d.record); err != nil {
		// This process knows that it did not act, whatever was recorded.
		return f.callOff(CalledOff(err.Error()))
	}
	f.recordWasSlow = time.Since(began) > announceLag
	switch {
	case !f.recordWasSlow:
		return f.act(ctx, d.act, &view{victim: victim})
	case secondTry:
		return f.callOff(CalledOff("the journal was so slow that the last check is out of date"))
	default:
		return nil
	}
}

func (f *Flight) lastCheck(ctx context.Context, confirm bool) (*corev1.Pod, error) {
	if confirm {
		if err := f.advisor.Confirm(ctx, *f.move); err != nil {
			return nil, err
		}
	}
	return f.vet(ctx)
}

// callOff makes the next step abandon the move. It returns the error, unless that is a CalledOff.
func (f *Flight) callOff(err error) error {
	if why, ok := errors.AsType[CalledOff](err); ok {
		f.calledOff = string(why)
		return nil
	}
	f.calledOff = interrupted
	return err
}

// handleFailedRecord abandons the move, unless a released pod depends on it. Then the step is tried again.
func (f *Flight) handleFailedRecord(err error) error {
	if f.situation(nil).phase() == phaseSurging && !errors.As(err, new(CalledOff)) {
		return err
	}
	return f.callOff(err)
}

// record adds a step, unless the move has it, and saves the move. A failure stops
// nothing that a later process could see for itself, nor the undoing of a surge.
func (f *Flight) record(ctx context.Context, name state.StepName) error {
	if _, reached := f.move.Reached(name); !reached {
		f.move.Steps = append(f.move.Steps, state.Step{Name: name, Time: time.Now().UTC()})
	}
	saving := ctx
	if name == state.StepEvicted {
		f.move.Evicted = true
	}
	// The replacement may be waiting behind the gate.
	if name == state.StepEvicted && f.move.Gated && f.steering {
		var cancel context.CancelFunc
		saving, cancel = context.WithTimeout(ctx, maxDelayWhileGated)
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

// act makes one write. The API server's answer is for the next decision, and is no error here.
func (f *Flight) act(ctx context.Context, act act, v *view) error {
	if err := f.mover.Recorder.Fence(); err != nil {
		return err
	}
	var answer error
	switch act {
	case actUnsteer:
		f.unsteer(ctx)
		return ctx.Err()
	case actUngate:
		f.ungate(ctx, v)
		return ctx.Err()
	case actSteer:
		answer = f.steer(ctx)
	case actTryEviction:
		answer = f.tryEviction(ctx)
	case actRelease:
		answer = f.release(ctx, v.victim)
	case actUndo:
		answer = f.undo(ctx, v.victim, forReal)
	case actEvict:
		answer = f.evict(ctx, v.victim, forReal)
	}
	f.last = reply{act: act, at: time.Now(), err: answer}
	if act == actEvict && answer == nil {
		return f.record(ctx, state.StepEvicted)
	}
	if act == actTryEviction && f.victimWasDetached(ctx) {
		f.becomeEviction("an admission webhook took the dry run of the eviction for a real one")
		return f.record(ctx, state.StepEvicted)
	}
	// An act that this process cut short was not refused.
	if err := ctx.Err(); err != nil {
		return err
	}
	return f.mover.Recorder.Fence()
}
