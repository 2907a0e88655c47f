package controller

import (
	"context"

	"github.com/respread/respread/state"
)

// journalBatch lets many goroutines change the journal as its leader. The changes that
// gather during one write go into the next together, in the order in which they came.
type journalBatch struct {
	journal *sharedJournal
	changes chan journalChange
}

type journalChange struct {
	// apply must leave the journal as it is if it returns an error.
	apply func(*state.Journal) error
	done  chan journalResult
}

type journalResult struct {
	journal state.Journal
	err     error
}

// newJournalBatch writes through a copy of its own, since the passes' copy is not safe for concurrent use.
func newJournalBatch(passes *sharedJournal) *journalBatch {
	own := &sharedJournal{store: passes.store, lease: passes.lease, sign: passes.sign, claimed: true, everWritten: true}
	return &journalBatch{journal: own, changes: make(chan journalChange, 2*maxDrainMoves)}
}

// update returns the journal as it stands after the change, which may be applied several times.
func (b *journalBatch) update(ctx context.Context, apply func(*state.Journal) error) (state.Journal, error) {
	change := journalChange{apply: apply, done: make(chan journalResult, 1)}
	select {
	case b.changes <- change:
	case <-ctx.Done():
		return state.Journal{}, context.Cause(ctx)
	}
	select {
	case result := <-change.done:
		return result.journal, result.err
	case <-ctx.Done():
		return state.Journal{}, context.Cause(ctx)
	}
}

func (b *journalBatch) work(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-b.changes:
			batch := []journalChange{first}
			for len(b.changes) > 0 {
				batch = append(batch, <-b.changes)
			}
			b.write(ctx, batch)
		}
	}
}

func (b *journalBatch) write(ctx context.Context, batch []journalChange) {
	refusals := make([]error, len(batch))
	writeErr := b.journal.update(ctx, func(j *state.Journal) error {
		for i, change := range batch {
			refusals[i] = change.apply(j)
		}
		return nil
	})
	for i, change := range batch {
		if writeErr != nil {
			change.done <- journalResult{err: writeErr}
		} else {
			change.done <- journalResult{journal: b.journal.latest, err: refusals[i]}
		}
	}
}
