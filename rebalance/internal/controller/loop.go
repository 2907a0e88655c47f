package controller

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/respread/respread/rebalance/internal/compare"
	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/metrics"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/rebalance/internal/wakeup"
)

const (
	// stuckAfter is how much longer than expected a pass or a wait may take before /healthz fails.
	stuckAfter = 5 * time.Minute
	// permissionLag is how long a permission may be missing: an API server that has just
	// started refuses everything until it has read the roles.
	permissionLag = 5 * time.Second
	// longestRetryDelay is the longest wait after a failed pass.
	longestRetryDelay = 1600 * time.Millisecond
	// oncePatience is how long the passes of a run with Once may fail in a row.
	oncePatience = 3 * retry.Patience
	// evictionBurst is how long after a cordon a drain has sent its evictions.
	evictionBurst = time.Second
)

// nextPass says when the next pass starts. Its three times apply one after the other.
type nextPass struct {
	// rest goes by first, whatever changes.
	rest time.Duration
	// urgentOnlyUntil is the time before which only an urgent change starts the pass. Afterwards any change does.
	urgentOnlyUntil time.Time
	// deadline starts the pass if nothing changes. If it is zero, Options.Interval does.
	deadline time.Time
	// givesWay has the pass start late if evictions are expected just then.
	givesWay bool
	// nothingToDo ends a run with Once.
	nothingToDo bool
}

// passAfter has the next pass start after a fixed time.
func passAfter(rest time.Duration) nextPass { return nextPass{rest: rest, deadline: time.Now()} }

// noLaterThan cuts every wait short at a time.
func (n nextPass) noLaterThan(at time.Time) nextPass {
	n.rest = min(n.rest, time.Until(at))
	if n.urgentOnlyUntil.After(at) {
		n.urgentOnlyUntil = at
	}
	if n.deadline.IsZero() || n.deadline.After(at) {
		n.deadline = at
	}
	return n
}

// loop decides when to look at the cluster.
type loop struct {
	interval time.Duration
	once     bool
	log      *slog.Logger
	metrics  *metrics.Metrics
	// anyChange and urgentChange are raised by the watches' goroutines.
	anyChange, urgentChange wakeup.Signal
	// evictionsUntil is nil until the webhook expects any.
	evictionsUntil atomic.Pointer[time.Time]
}

func newLoop(options Options, metrics *metrics.Metrics) *loop {
	return &loop{
		interval:     options.Interval,
		once:         options.Once,
		log:          options.Log,
		metrics:      metrics,
		anyChange:    wakeup.New(),
		urgentChange: wakeup.New(),
	}
}

// noteChange says that there may be something new to do. Any goroutine may call it, and it never blocks.
func (l *loop) noteChange(urgency live.Urgency) {
	l.anyChange.Raise()
	if urgency != live.Routine {
		l.urgentChange.Raise()
	}
}

// expectEvictions leaves the processor to the webhook for a moment. A cordon has the next pass judge every held workload again.
func (l *loop) expectEvictions() { l.evictionsUntil.Store(new(time.Now().Add(evictionBurst))) }

// awaitChange is for a standby, which makes no passes. It reports false if ctx ended first.
func (l *loop) awaitChange(ctx context.Context) bool {
	select {
	case <-l.anyChange:
		return true
	case <-ctx.Done():
		return false
	}
}

// repeat makes passes until ctx ends, or with Once until one finds nothing to do. It outlasts passing faults.
func (l *loop) repeat(ctx context.Context, pass func(context.Context) (nextPass, error)) error {
	var failures failedPasses
	for {
		l.anyChange.Clear()
		l.urgentChange.Clear()
		l.metrics.DueWithin(stuckAfter)
		next, err := pass(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil && next.nothingToDo && l.once:
			return nil
		case err == nil:
			failures = failedPasses{}
		default:
			failures.add(err)
			if failures.areHopeless(err) || l.once && failures.lasted() > oncePatience {
				return err
			}
			// The API server ends every watch now and then, which is not worth a warning.
			if !errors.Is(err, live.ErrBehind) || failures.lasted() > permissionLag {
				l.log.Warn("the pass failed; trying again", "error", err)
			}
			next = passAfter(failures.nextDelay())
		}
		l.metrics.DueWithin(next.rest + l.interval + stuckAfter)
		l.await(ctx, next)
	}
}

func (l *loop) await(ctx context.Context, next nextPass) {
	rest := next.rest
	next = next.noLaterThan(time.Now().Add(l.interval))
	retry.Sleep(ctx, rest)
	if !l.urgentChange.Await(ctx, next.urgentOnlyUntil) {
		l.anyChange.Await(ctx, next.deadline)
	}
	if until := l.evictionsUntil.Load(); until != nil && next.givesWay {
		retry.Sleep(ctx, time.Until(*until))
	}
}

// failedPasses is a run of passes that all failed. Its zero value is an empty one.
type failedPasses struct {
	since time.Time
	// refusedSince is when the last fault came that was no refusal, or else since.
	refusedSince time.Time
	nextDelay    wait.DelayFunc
}

func (f *failedPasses) add(err error) {
	now := time.Now()
	if f.since.IsZero() {
		*f = failedPasses{since: now, refusedSince: now, nextDelay: retry.Delays(longestRetryDelay)}
	}
	if !retry.IsRefusal(err) {
		f.refusedSince = now
	}
}

func (f *failedPasses) lasted() time.Duration { return time.Since(f.since) }

// areHopeless reports whether more passes cannot help, given the latest error.
func (f *failedPasses) areHopeless(err error) bool {
	return retry.IsPermanent(err) || errors.Is(err, lease.ErrLost) || time.Since(f.refusedSince) > permissionLag
}

// soonestAfter returns the earliest of the times that are later than start, or zero if none is.
func soonestAfter(start time.Time, times ...time.Time) time.Time {
	var soonest time.Time
	for _, at := range times {
		if at.After(start) {
			soonest = compare.Sooner(soonest, at)
		}
	}
	return soonest
}
