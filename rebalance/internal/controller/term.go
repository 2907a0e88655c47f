package controller

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/respread/respread/rebalance/internal/events"
	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/state"
)

const (
	// tidyTime leaves room to release the Lease within ten seconds of SIGTERM.
	tidyTime = 7 * time.Second
	// stuckAfter is how much longer than expected a step may take before the loop counts as stuck.
	stuckAfter = 5 * time.Minute
)

// term is one spell as the leader.
type term struct {
	*process
	cache  *live.Cache
	events *events.Recorder
	holds  *holdLog
	// journal is the latest copy, and claimed is true once it names this process.
	journal state.Journal
	claimed bool
	// published is what the journal was last given, of which it keeps only a part.
	published []state.Hold
	// move is nil between moves.
	move *current
	// justEnded is the move before this pass, whose effects the cache may not show yet.
	justEnded *state.Move
	// lastLeaving is when the pod of justEnded was last seen terminating.
	lastLeaving time.Time
	// moves counts those that ended.
	moves     int
	abandoned map[state.Workload]streak
	// stall is why a run with Once fails.
	stall error
	// stuckTaints lists the nodes whose stale taint could not be removed.
	stuckTaints []string
	// These are when each chore may next be done.
	sweepDue, ungateDue, settleDue, reportDue, rewordDue time.Time
	// failingSince is when the passes began to fail, or zero.
	failingSince time.Time
}

// lead works until leading ends, which stops it at once, or stopping does, which lets it tidy up.
func (p *process) lead(leading, stopping context.Context) error {
	p.Log.Info("leading", "identity", p.identity)
	p.metrics.Lead()
	defer p.metrics.StandBy()
	t := &term{process: p, abandoned: map[state.Workload]streak{}, events: events.New(leading, p.client, p.Log), holds: newHoldLog(p.Log)}

	working, stop := context.WithCancelCause(leading)
	defer stop(nil)
	defer context.AfterFunc(stopping, func() { stop(stopping.Err()) })()
	err := t.work(working)

	tidying, cancel := context.WithTimeout(leading, tidyTime)
	defer cancel()
	if t.move != nil && !errors.Is(err, lease.ErrLost) && leading.Err() == nil {
		if err := t.interrupt(tidying); err != nil {
			p.Log.Warn("could not tidy up; the next leader or `respread cleanup` will", "error", err)
		}
	}
	// It may never have come as far as taking a move over.
	if t.move == nil && t.ungateDue.IsZero() && t.Policy.Gates() && leading.Err() == nil || !t.failingSince.IsZero() {
		t.sweepGates(tidying)
	}
	t.events.Flush(tidying)
	if stopping.Err() != nil {
		p.Log.Info("stopped")
		return nil
	}
	return err
}

func (t *term) work(ctx context.Context) (err error) {
	t.metrics.DueWithin(2 * stuckAfter)
	if err := t.sync(ctx); err != nil {
		return err
	}
	if t.cache, err = live.Watch(ctx, t.client, t.Log, t.poke); err != nil {
		return err
	}
	return cmp.Or(t.repeat(ctx, t.passOrUngate), t.stall)
}
