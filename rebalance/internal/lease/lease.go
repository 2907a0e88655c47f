// Package lease elects the one process that may move pods.
//
// client-go's elector takes and renews the Lease. This package adds what the elector lacks: a check
// that is safe at any instant (Check), a release that waits for the work to stop (Lead), and
// an end to waiting where waiting is pointless (candidacy.go).
package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// ErrLost means that this process no longer holds the Lease, or cannot be sure that it does.
var ErrLost = errors.New("lost the Lease")

const releaseTimeout = 2 * time.Second

// Lease is this process's claim on the Lease.
type Lease struct {
	lock     *lock
	duration time.Duration
}

// New returns a claim that has not been made yet.
func New(config *rest.Config, namespace, identity string, duration time.Duration) (*Lease, error) {
	l := &Lease{duration: duration}
	// With a client of its own, no burst of other requests delays a renewal.
	plain, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, state.Name,
		resourcelock.ResourceLockConfig{Identity: identity}, config, l.renewDeadline())
	if err != nil {
		return nil, fmt.Errorf("make a client for the Lease: %w", err)
	}
	l.lock = &lock{Interface: plain, duration: duration}
	return l, nil
}

// renewDeadline and retryPeriod keep the proportions of Kubernetes' own controllers: 10 and 2 seconds of 15.
func (l *Lease) renewDeadline() time.Duration { return l.duration * 2 / 3 }
func (l *Lease) retryPeriod() time.Duration   { return l.duration * 2 / 15 }

// Identity is the name under which this process holds the Lease.
func (l *Lease) Identity() string { return l.lock.Identity() }

// Created reports whether this process made the Lease, so that none ran before it.
func (l *Lease) Created() bool { return l.lock.created.Load() }

// Check returns ErrLost unless the Lease was renewed so lately that no other process
// can have it. After a freeze the elector takes a while to notice; this does not.
func (l *Lease) Check() error {
	renewed := l.lock.renewed.Load()
	if renewed == nil {
		return ErrLost
	}
	// The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
	byMonotonicClock := time.Since(*renewed)
	byWallClock := time.Since(renewed.Round(0))
	if max(byMonotonicClock, byWallClock) > l.renewDeadline() {
		return ErrLost
	}
	return nil
}

// Lead waits for the Lease, runs work, and releases the Lease once work has returned. The end of ctx stops
// only the waiting. The context of work ends when the Lease is lost, and an error from work then becomes ErrLost.
func (l *Lease) Lead(ctx context.Context, candidacy Candidacy, work func(leading context.Context) error) error {
	waiting, stopWaiting := context.WithCancelCause(ctx)
	defer stopWaiting(nil)
	l.lock.candidate = &candidate{Candidacy: candidacy, identity: l.Identity(), duration: l.duration, stopWaiting: stopWaiting}
	if candidacy.YieldToHolder {
		// By then any holder has either renewed or run out, so the requests must be failing.
		timeout := time.AfterFunc(2*l.duration+retry.Patience, func() { stopWaiting(l.lock.whyNotTaken()) })
		defer timeout.Stop()
	}

	won := make(chan context.Context, 1)
	elector, err := l.newElector(won)
	if err != nil {
		return err
	}
	// The renewals must go on while work tidies up after the end of ctx.
	electing, stopElecting := context.WithCancel(context.WithoutCancel(ctx))
	var election sync.WaitGroup
	election.Go(func() { elector.Run(electing) })

	select {
	case <-waiting.Done():
		err = context.Cause(waiting)
	case leading := <-won:
		err = work(leading)
		if err != nil && leading.Err() != nil {
			err = ErrLost
		}
	}
	stopElecting()
	election.Wait()

	if l.Check() == nil {
		releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
		defer cancel()
		l.lock.release(releasing)
	}
	return err
}

// newElector returns one that sends a context once it has the Lease. That context ends when the Lease is lost.
func (l *Lease) newElector(won chan<- context.Context) (*leaderelection.LeaderElector, error) {
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          l.lock,
		LeaseDuration: l.duration,
		RenewDeadline: l.renewDeadline(),
		RetryPeriod:   l.retryPeriod(),
		// The elector would release the Lease before the work has stopped.
		ReleaseOnCancel: false,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { won <- leading },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return nil, fmt.Errorf("set up the election: %w", err)
	}
	return elector, nil
}

// InForce reports whether a record has a holder, and has not run out.
func InForce(record *resourcelock.LeaderElectionRecord) bool {
	duration := time.Duration(record.LeaseDurationSeconds) * time.Second
	return record.HolderIdentity != "" && time.Since(record.RenewTime.Time) < duration
}
