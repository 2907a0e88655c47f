package lease

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	clientretry "k8s.io/client-go/util/retry"
)

// lock stands between the elector and the API server, to learn from each request what the elector does not tell.
type lock struct {
	resourcelock.Interface
	duration time.Duration
	// candidate is set before each elector starts.
	candidate *candidate

	// renewed is when the latest successful write was sent, or nil.
	renewed atomic.Pointer[time.Time]
	created atomic.Bool
	// fault is the error of the latest failed request, or nil if a write has succeeded since.
	fault atomic.Pointer[error]
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err != nil {
		l.fault.Store(&err)
		return nil, nil, err
	}
	l.candidate.observe(*record)
	// The elector would wait out the whole of a long Lease, though it ran out long ago.
	if !InForce(record) {
		record.LeaseDurationSeconds = min(record.LeaseDurationSeconds, int(l.duration.Seconds()))
	}
	return record, raw, nil
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	sent := time.Now()
	err := l.Interface.Create(ctx, record)
	if err == nil {
		l.created.Store(true)
	}
	// The elector would try for ever, as in a namespace that does not exist.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		l.candidate.stopWaiting(fmt.Errorf("create leases %s: %w", l.Describe(), err))
	}
	l.noteWrite(sent, err)
	return err
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	sent := time.Now()
	err := l.Interface.Update(ctx, record)
	l.noteWrite(sent, err)
	return err
}

// noteWrite counts from when a write was sent, since another process may count from any moment after that.
func (l *lock) noteWrite(sent time.Time, err error) {
	if err != nil {
		l.fault.Store(&err)
		return
	}
	l.fault.Store(nil)
	l.renewed.Store(&sent)
}

// whyNotTaken is the error for a wait that has timed out.
func (l *lock) whyNotTaken() error {
	cause := context.DeadlineExceeded
	if fault := l.fault.Load(); fault != nil {
		cause = *fault
	}
	return fmt.Errorf("take the Lease %s: %w", l.Describe(), cause)
}

// release spares the next leader the wait. If it fails, the Lease runs out.
func (l *lock) release(ctx context.Context) {
	l.renewed.Store(nil)
	// A renewal that was cancelled may still land between the read and the write.
	_ = clientretry.RetryOnConflict(clientretry.DefaultRetry, func() error {
		record, _, err := l.Interface.Get(ctx)
		if err != nil {
			return err
		}
		if record.HolderIdentity != l.Identity() {
			return nil
		}
		record.HolderIdentity = ""
		record.LeaseDurationSeconds = 1
		return l.Interface.Update(ctx, *record)
	})
}
