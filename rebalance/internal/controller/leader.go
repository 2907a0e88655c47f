package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/respread/respread/rebalance/internal/events"
	"github.com/respread/respread/rebalance/internal/lease"
)

// tidyTime leaves room to release the Lease within ten seconds of SIGTERM.
const tidyTime = 7 * time.Second

// leader holds what lasts from winning the Lease to giving it up. The next leader starts from the journal alone.
type leader struct {
	*process
	events    *events.Recorder
	view      *view
	leftovers *leftovers
	moves     *moves
	drains    *drainMoves
	spacing   *spacing
	requests  *requests
	publisher *publisher
	costs     *costWriter
}

func newLeader(leading context.Context, p *process) *leader {
	l := &leader{process: p, events: events.New(leading, p.client, p.Log)}
	l.leftovers = newLeftovers(p)
	l.view = &view{process: p, taints: l.leftovers.taints, comparedAt: time.Now()}
	l.spacing = newSpacing(p.Options, p.journal)
	l.moves = &moves{process: p, view: l.view, spacing: l.spacing, events: l.events}
	l.drains = newDrainMoves(p, l.events)
	l.requests = &requests{process: p, view: l.view, spacing: l.spacing}
	l.publisher = &publisher{process: p, events: l.events, holdLog: newHoldLog(p.Log)}
	l.costs = newCostWriter(p, l.view)
	return l
}

// lead works until one of two contexts ends. The end of leading stops it at once, since the Lease
// is lost. The end of running lets it tidy up first.
func (p *process) lead(leading, running context.Context) error {
	p.Log.Info("leading", "identity", p.lease.Identity())
	p.metrics.Lead()
	defer p.metrics.StandBy()
	l := newLeader(leading, p)

	working, stopWorking := context.WithCancelCause(leading)
	defer stopWorking(nil)
	unlink := context.AfterFunc(running, func() { stopWorking(running.Err()) })
	defer unlink()
	err := l.makePasses(leading, working)
	// The drain moves hand their pods back while the leader's own move does.
	stopWorking(nil)

	holdsLease := leading.Err() == nil && !errors.Is(err, lease.ErrLost)
	tidying, cancel := context.WithTimeout(leading, tidyTime)
	defer cancel()
	if holdsLease {
		l.tidyUp(tidying)
	}
	l.drains.awaitEnd()
	l.events.Flush(tidying)

	if running.Err() != nil {
		p.Log.Info("stopped")
		return nil
	}
	return err
}

func (l *leader) makePasses(leading, ctx context.Context) error {
	l.metrics.DueWithin(2 * stuckAfter)
	if err := l.journal.claim(ctx); err != nil {
		return err
	}
	l.sender.noteLeader()
	cache, err := l.followCluster(ctx)
	if err != nil {
		return err
	}
	l.view.cache = cache
	l.drains.start(leading, ctx, cache)

	writing, stopWriting := context.WithCancel(ctx)
	var writer sync.WaitGroup
	writer.Go(func() { l.costs.work(writing) })
	defer writer.Wait()
	defer stopWriting()

	err = l.loop.repeat(ctx, func(ctx context.Context) (nextPass, error) {
		next, err := l.pass(ctx)
		// A move in flight sees to its own gated pods, whatever ails the passes.
		l.leftovers.gates.afterPass(ctx, err != nil && l.moves.current == nil && len(l.drains.inFlight()) == 0)
		return l.requests.hasten(next), err
	})
	if err != nil {
		return err
	}
	return l.moves.stall
}

// tidyUp leaves no steering behind, and the move in flight in a state that the next leader can take over.
func (l *leader) tidyUp(ctx context.Context) {
	if err := l.moves.interrupt(ctx); err != nil {
		l.Log.Warn("could not tidy up; the next leader or `respread cleanup` will", "error", err)
	}
	if l.moves.current == nil {
		l.leftovers.gates.beforeLeaving(ctx)
	}
}
