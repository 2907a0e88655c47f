package eviction

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/respread/respread/state"
)

const (
	// steeringLag is how long the scheduler, or the other API servers, are given to see the steering.
	steeringLag = time.Second
	// steeringSlack is how long past the victim's grace period the steering may stay.
	steeringSlack = 30 * time.Second
	// unsteerRetry is how long steering that would not come off is left, unless the move ends.
	unsteerRetry = 30 * time.Second
)

// steering is a way of getting a replacement to a target.
type steering interface {
	// apply starts it for a move. It may be repeated.
	apply(ctx context.Context, move state.Move, expiry time.Time) error
	// clear ends it, however far apply came.
	clear(ctx context.Context, move state.Move) error
}

func isSteered(move state.Move) bool { return move.Gated || len(move.Steered) > 0 }

// steeringOfMove goes by the record, so that a process can finish a move whatever its own settings.
func (f *Flight) steeringOfMove() steering {
	if f.move.Gated {
		return gate{f.mover, f.advisor}
	}
	return taints{f.mover}
}

func (f *Flight) steer(ctx context.Context) error {
	f.steering = true
	expiry := time.Now().Add(f.situation(nil).grace() + steeringSlack)
	return f.steeringOfMove().apply(ctx, *f.move, expiry)
}

// unsteer lets the move go on if it fails. A later step or sweep finds what is left.
func (f *Flight) unsteer(ctx context.Context) {
	err := f.steeringOfMove().clear(ctx, *f.move)
	if err == nil {
		f.steering = false
		return
	}
	if f.unsteerFailedAt.IsZero() {
		f.warn(ctx, "could not remove the steering yet", err)
	}
	f.unsteerFailedAt = time.Now()
}

// ungate lets the workload's gated pods go. The view may be nil.
func (f *Flight) ungate(ctx context.Context, v *view) {
	g := gate{f.mover, f.advisor}
	var err error
	if v == nil {
		err = g.openUnseen(ctx, *f.move)
	} else {
		err = g.open(ctx, *f.move, v.others)
	}
	if err != nil {
		f.warn(ctx, "could not remove the scheduling gate yet", err)
		return
	}
	if v != nil && v.replacement != nil && isGated(v.replacement) {
		f.ungatedAt = time.Now()
	}
}

// Sweep removes all steering in the cluster, that of a move in flight too. It needs no record.
func (m *Mover) Sweep(ctx context.Context) error {
	return errors.Join(m.SweepGates(ctx), m.sweepTaints(ctx))
}

// grace is the victim's grace period, cut to what cannot overflow.
func (s situation) grace() time.Duration {
	return time.Duration(min(s.Before.GraceSeconds, math.MaxInt32)) * time.Second
}

// mayHaveGatedPods is true if the view shows one, or if there has been no view for a while.
func (s situation) mayHaveGatedPods() bool {
	if s.view == nil {
		return s.Gated && s.steering && !s.blindSince.IsZero() && s.now.Sub(s.blindSince) > maxDelayWhileGated
	}
	return slices.ContainsFunc(s.others, isGated)
}

// steeringIsSpent reports whether it has done its work, or would run out before the next step.
func (s situation) steeringIsSpent() bool {
	switch {
	case s.Gated && !s.looked && s.phase() != phasePreparing:
		// A late successor first looks for a replacement that is still gated.
		return false
	case s.now.Sub(s.unsteerFailedAt) < unsteerRetry:
		return false
	case s.To != "", s.Gated && s.Replacement != "":
		return true
	default:
		return s.reached(state.StepSteered) && s.age(state.StepSteered) >= s.grace()+steeringSlack-maxPoll
	}
}
