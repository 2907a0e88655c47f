// Package wakeup lets any goroutine tell one other that there is work, without waiting for it.
package wakeup

import (
	"context"
	"time"
)

// Signal remembers that it was raised, however often, until it is received from, awaited or cleared.
type Signal chan struct{}

// New returns a Signal that has not been raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Clear forgets that it was raised.
func (s Signal) Clear() {
	select {
	case <-s:
	default:
	}
}

// Await reports whether it was raised before the deadline and the end of ctx.
func (s Signal) Await(ctx context.Context, deadline time.Time) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	case <-time.After(time.Until(deadline)):
		return false
	}
}
