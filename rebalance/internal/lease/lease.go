// Package lease elects the one process that may move pods.
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	clientretry "k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// ErrLost means that this process no longer holds the Lease, or cannot be sure that it does.
var ErrLost = errors.New("lost the Lease")

// HeldError means that another process has the Lease.
type HeldError struct{ Holder string }

func (e HeldError) Error() string { return e.Holder + " holds the Lease" }

const releaseTimeout = 2 * time.Second

// Lease is this process's claim on the Lease.
type Lease struct {
	// Interface is wrapped to learn what the elector does not tell.
	resourcelock.Interface
	duration time.Duration

	// renewed is when the latest successful renewal was sent, or nil.
	renewed atomic.Pointer[time.Time]
	created atomic.Bool
	// fault is the latest request's error.
	fault atomic.Pointer[error]
	// seen is told of each record that is read, and failed of each refusal.
	seen   func(resourcelock.LeaderElectionRecord)
	failed func(error)
}

// New returns a claim that has not been made yet.
func New(config *rest.Config, namespace, identity string, duration time.Duration) (l *Lease, err error) {
	l = &Lease{duration: duration}
	// With a client of its own, no burst of other requests delays a renewal.
	l.Interface, err = resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, state.Name,
		resourcelock.ResourceLockConfig{Identity: identity}, config, l.renewDeadline())
	return l, err
}

func (l *Lease) renewDeadline() time.Duration { return l.duration * 2 / 3 }

// Check returns ErrLost unless the Lease was renewed so lately that no other process
// can have it. After a freeze the elector takes a while to notice; this does not.
func (l *Lease) Check() error {
	renewed := l.renewed.Load()
	// The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
	if renewed == nil || max(time.Since(*renewed), time.Since(renewed.Round(0))) > l.renewDeadline() {
		return ErrLost
	}
	return nil
}

// Created reports whether this process made the Lease, so that none ran before it.
func (l *Lease) Created() bool { return l.created.Load() }

// Candidacy says how to wait for the Lease.
type Candidacy struct {
	// YieldToHolder ends the wait with a HeldError as soon as another holder proves to be alive.
	YieldToHolder bool
	// OnOtherHolder is told of each other process that is seen to hold the Lease.
	OnOtherHolder func(holder string)
}

// Lead waits for the Lease, runs work, and releases the Lease once work has returned.
// The end of ctx stops only the waiting: work's context ends when the Lease is lost,
// and Lead then returns ErrLost.
func (l *Lease) Lead(ctx context.Context, candidacy Candidacy, work func(leading context.Context) error) error {
	waiting, stopWaiting := context.WithCancelCause(ctx)
	defer stopWaiting(nil)
	var first *resourcelock.LeaderElectionRecord
	l.failed = stopWaiting
	l.seen = func(record resourcelock.LeaderElectionRecord) {
		if record.HolderIdentity == "" || record.HolderIdentity == l.Identity() {
			return
		}
		// A Lease that is longer than this process's own is not worth waiting out.
		long := record.LeaseDurationSeconds > int(l.duration.Seconds()) && InForce(&record)
		if candidacy.YieldToHolder && (long || first != nil && !record.RenewTime.Equal(&first.RenewTime)) {
			stopWaiting(HeldError{record.HolderIdentity})
		} else if first == nil || first.HolderIdentity != record.HolderIdentity {
			first = &record
			candidacy.OnOtherHolder(record.HolderIdentity)
		}
	}

	if candidacy.YieldToHolder {
		// By then any holder has either renewed or run out.
		defer time.AfterFunc(2*l.duration+retry.Patience, func() {
			stopWaiting(fmt.Errorf("take the Lease %s: %w", l.Describe(), cmp.Or(ptr.Deref(l.fault.Load(), nil), context.DeadlineExceeded)))
		}).Stop()
	}

	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: l, LeaseDuration: l.duration, RenewDeadline: l.renewDeadline(), RetryPeriod: l.duration * 2 / 15,
		// ReleaseOnCancel stays off: it would release before the work has stopped.
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(leading context.Context) { won <- leading }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return fmt.Errorf("set up the election: %w", err)
	}
	electing, stopElecting := context.WithCancel(context.WithoutCancel(ctx))
	var elected sync.WaitGroup
	elected.Go(func() { elector.Run(electing) })

	select {
	case <-waiting.Done():
		err = context.Cause(waiting)
	case leading := <-won:
		if err = work(leading); err != nil && leading.Err() != nil {
			err = ErrLost
		}
	}
	stopElecting()
	elected.Wait()
	if l.Check() == nil {
		l.release(ctx)
	}
	return err
}

// InForce reports whether a record has a holder, and has not run out.
func InForce(record *resourcelock.LeaderElectionRecord) bool {
	return record.HolderIdentity != "" && time.Since(record.RenewTime.Time) < time.Duration(record.LeaseDurationSeconds)*time.Second
}

// release spares the next leader the wait. If it fails, the Lease runs out.
func (l *Lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	l.renewed.Store(nil)
	// A renewal that was cancelled may still land between the read and the write.
	_ = clientretry.RetryOnConflict(clientretry.DefaultRetry, func() error {
		record, _, err := l.Interface.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return err
		}
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		return l.Interface.Update(ctx, *record)
	})
}

// Get is for the elector.
func (l *Lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err != nil {
		return nil, nil, l.note(time.Time{}, err)
	}
	l.seen(*record)
	// The elector would wait out the whole of a long Lease, though it ran out long ago.
	if !InForce(record) {
		record.LeaseDurationSeconds = min(record.LeaseDurationSeconds, int(l.duration.Seconds()))
	}
	return record, raw, nil
}

// Create is for the elector.
func (l *Lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	sent := time.Now()
	err := l.Interface.Create(ctx, record)
	// The elector would try for ever, as in a namespace that does not exist.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		l.failed(fmt.Errorf("create leases %s: %w", l.Describe(), err))
	}
	l.created.CompareAndSwap(false, err == nil)
	return l.note(sent, err)
}

// Update is for the elector.
func (l *Lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	sent := time.Now()
	return l.note(sent, l.Interface.Update(ctx, record))
}

// note keeps the result of a request, which unless it failed was a write.
func (l *Lease) note(sent time.Time, err error) error {
	if l.fault.Store(&err); err == nil {
		l.renewed.Store(&sent)
	}
	return err
}
