package controller

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/retry"
)

// permissionLag is how long a permission may be missing: an API server that has just
// started refuses everything until it has read the roles.
const permissionLag = 5 * time.Second

// next is when the next pass is due.
type next struct {
	// done is true when there is nothing to do for now.
	done bool
	// rest must go by first. After that a change, or wake if it is not zero, starts the pass.
	rest time.Duration
	wake time.Time
	// calm is the time before which only an urgent change does.
	calm time.Time
}

func after(rest time.Duration) next { return next{rest: rest, wake: time.Now()} }

// repeat makes passes until ctx ends, or with Once until one finds nothing to do. It outlasts passing faults.
func (p *process) repeat(ctx context.Context, pass func(context.Context) (next, error)) error {
	var failingSince, refusedSince time.Time
	var delay wait.DelayFunc
	for {
		p.changed.clear()
		p.urgent.clear()
		p.metrics.DueWithin(stuckAfter)
		due, err := pass(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil && due.done && p.Once:
			return nil
		case err == nil:
			delay = nil
		default:
			if delay == nil {
				failingSince, refusedSince, delay = time.Now(), time.Now(), retry.Delays(1600*time.Millisecond)
			}
			if !retry.IsRefusal(err) {
				refusedSince = time.Now()
			}
			lasted := time.Since(failingSince)
			if retry.IsPermanent(err) || errors.Is(err, lease.ErrLost) || time.Since(refusedSince) > permissionLag || p.Once && lasted > 3*retry.Patience {
				return err
			}
			// The API server ends every watch now and then.
			if !errors.Is(err, live.ErrBehind) || lasted > permissionLag {
				p.Log.Warn("the pass failed; trying again", "error", err)
			}
			due = after(delay())
		}
		p.metrics.DueWithin(due.rest + p.Interval + stuckAfter)
		p.await(ctx, due)
	}
}

func (p *process) await(ctx context.Context, due next) {
	latest := time.Now().Add(p.Interval)
	if due.calm.After(latest) {
		due.calm = latest
	}
	if !due.wake.IsZero() && due.wake.Before(latest) {
		latest = due.wake
	}
	retry.Sleep(ctx, due.rest)
	if !p.urgent.await(ctx, due.calm) {
		p.changed.await(ctx, latest)
	}
}

// signal holds at most one token.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

// await takes the token, and reports whether that came in time.
func (s signal) await(ctx context.Context, latest time.Time) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
	case <-time.After(time.Until(latest)):
	}
	return false
}

// poke says that there may be something new to do.
func (p *process) poke(urgent bool) {
	if p.changed.raise(); urgent {
		p.urgent.raise()
	}
}
