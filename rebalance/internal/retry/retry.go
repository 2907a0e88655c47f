// Package retry tells the API server's passing faults from those that need a person.
package retry

import (
	"context"
	"errors"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/respread/respread/state"
)

const (
	// RequestTimeout bounds each request that has no deadline of its own.
	RequestTimeout = 15 * time.Second
	// Patience is how long a fault may last before a command that must end gives up.
	Patience = 20 * time.Second
)

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks an error as one that trying again cannot fix.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// IsPermanent reports whether trying again cannot help.
func IsPermanent(err error) bool {
	return errors.As(err, &permanent{}) || errors.Is(err, state.ErrNewerFormat)
}

// IsRefusal reports whether trying again is unlikely to help.
func IsRefusal(err error) bool {
	return IsPermanent(err) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err) || apierrors.IsBadRequest(err)
}

// Delays returns the waits after failures in a row, which double up to a limit.
func Delays(limit time.Duration) wait.DelayFunc {
	return wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: math.MaxInt, Cap: limit}.DelayFunc()
}

// Sleep waits, and reports false if the context ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Briefly calls try until it succeeds, is refused, or has failed for longer than Patience. It returns the last error.
func Briefly(ctx context.Context, try func() error) error {
	nextDelay := Delays(5 * time.Second)
	err := try()
	firstFailure := time.Now()
	for err != nil && isWorthRetrying(err, time.Since(firstFailure)) {
		if !Sleep(ctx, nextDelay()) {
			break
		}
		err = try()
	}
	return err
}

func isWorthRetrying(err error, failingFor time.Duration) bool {
	// A restarting API server refuses good credentials for a moment, but not for long.
	if apierrors.IsUnauthorized(err) && failingFor > time.Second {
		return false
	}
	return !IsRefusal(err) && failingFor <= Patience
}
