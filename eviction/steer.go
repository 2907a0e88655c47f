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

func steers(move state.Move) bool { return move.Gated || len(move.Steered) > 0 }

// way goes by the record, so that a process can finish a move whatever its own settings.
func (f *Flight) way() steering {
	if f.move.Gated {
		return gate{f.mover, f.advisor}
	}
	return taints{f.mover}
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
		return s.Gated && s.steering && !s.blindSince.IsZero() && s.now.Sub(s.blindSince) > detourTime
	}
	return slices.ContainsFunc(s.others, isGated)
}

// steeringIsSpent reports whether it has done its work, or would run out before the next step.
func (s situation) steeringIsSpent() bool {
	// A late successor first looks for a replacement that is still gated.
	if s.Gated && !s.looked && s.phase() != phasePreparing || s.now.Sub(s.stuckAt) < unsteerRetry {
		return false
	}
	return s.To != "" || s.Gated && s.Replacement != "" ||
		s.reached(state.StepSteered) && s.age(state.StepSteered) >= s.grace()+steeringSlack-maxPoll
}
