package controller

import (
	"context"
	"fmt"
	"sync"

	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// update changes the journal as its leader. The first call of a term takes the journal
// over; after that, finding another's name there means that this process was replaced.
func (t *term) update(ctx context.Context, change func(*state.Journal) error) error {
	existed := func(context.Context) bool { return t.hasLed || !t.lease.Created() }
	return retry.Briefly(ctx, func() error {
		journal, err := t.journals.Update(ctx, existed, func(j *state.Journal) error {
			if err := t.lease.Check(); err != nil {
				return retry.Permanent(err)
			}
			if t.claimed && j.Leader != "" && j.Leader != t.identity {
				return retry.Permanent(fmt.Errorf("%w: the journal names %q as the leader", lease.ErrLost, j.Leader))
			}
			j.Leader = t.identity
			return retry.Permanent(change(j))
		})
		if err == nil {
			t.journal, t.claimed, t.hasLed = journal, true, true
		}
		return err
	})
}

// sync takes the journal over, or reads it again, and merges its moves into the history.
func (t *term) sync(ctx context.Context) error {
	if !t.journalChanged.Swap(false) && t.claimed {
		return nil
	}
	if err := t.update(ctx, func(*state.Journal) error { return nil }); err != nil {
		t.journalChanged.Store(true)
		return err
	}
	return t.merge(t.journal)
}

// merge copies a journal's ended moves into the history.
func (p *process) merge(journal state.Journal) error {
	recent := journal.Recent
	if len(recent) == 0 || recent[len(recent)-1].ID == p.merged {
		return nil
	}
	if err := p.record(recent...); err != nil {
		return err
	}
	p.merged = recent[len(recent)-1].ID
	return nil
}

// record writes moves to the history. With none, it proves that it could.
func (p *process) record(moves ...state.Move) error {
	return retry.Permanent(p.History.Record(p.cluster, moves...))
}

// mergeWhileStandingBy keeps this process's history from missing all but the few moves
// that the journal holds. The function that it returns stops that, and may be called twice.
func (p *process) mergeWhileStandingBy(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var merging sync.WaitGroup
	merging.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-p.changed:
			}
			// What is wrong with the journal is the leader's to report.
			journal, _ := p.journals.Read(ctx)
			if err := p.merge(journal); err != nil {
				p.Log.Warn("could not add the leader's moves to the history", "error", err)
			}
		}
	})
	return func() {
		cancel()
		merging.Wait()
	}
}
