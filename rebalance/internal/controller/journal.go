package controller

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// sharedJournal is this process's copy of the journal that all processes share, and its way to write there.
type sharedJournal struct {
	store   journal.Store
	lease   *lease.Lease
	history *historyWriter
	// sign is applied with every write, so that a journal that was lost gets the signature again.
	sign func(*state.Journal) error

	// latest is the journal as this process last read or wrote it.
	latest state.Journal
	// outdated is set when the journal may differ from latest.
	outdated atomic.Bool
	// claimed is true once the journal has named this process since it last won the Lease.
	claimed bool
	// everWritten is true once this process knows that there was a journal, because it wrote one.
	everWritten bool
}

// watch calls changed after each change to the journal, until ctx ends.
func (s *sharedJournal) watch(ctx context.Context, changed func()) {
	s.store.Watch(ctx, func() {
		s.outdated.Store(true)
		changed()
	})
}

// claim puts this process's name in the journal, which fences the leader before it.
func (s *sharedJournal) claim(ctx context.Context) error {
	s.claimed = false
	s.outdated.Store(true)
	return s.sync(ctx)
}

// sync brings a leader's copy up to date, and its history too. It puts back a journal that was deleted.
func (s *sharedJournal) sync(ctx context.Context) error {
	if !s.outdated.Swap(false) {
		return nil
	}
	if err := s.update(ctx, func(*state.Journal) error { return nil }); err != nil {
		s.outdated.Store(true)
		return err
	}
	return s.history.copyFrom(s.latest)
}

// reread brings the copy up to date, and writes nothing.
func (s *sharedJournal) reread(ctx context.Context) error {
	if !s.outdated.Swap(false) {
		return nil
	}
	latest, err := s.store.Read(ctx)
	if err != nil {
		s.outdated.Store(true)
		return err
	}
	s.latest = latest
	return nil
}

// update changes the journal as its leader. It may call change several times, and does not retry an error from that.
func (s *sharedJournal) update(ctx context.Context, change func(*state.Journal) error) error {
	// Where another process made the Lease, it made a journal too.
	existed := func(context.Context) bool { return s.everWritten || !s.lease.Created() }
	changeAsLeader := func(j *state.Journal) error {
		if err := s.checkStillLeading(j); err != nil {
			return retry.Permanent(err)
		}
		if err := s.sign(j); err != nil {
			return retry.Permanent(err)
		}
		return retry.Permanent(change(j))
	}
	return retry.Briefly(ctx, func() error {
		updated, err := s.store.Update(ctx, existed, changeAsLeader)
		if err != nil {
			return err
		}
		s.latest = updated
		s.claimed = true
		s.everWritten = true
		return nil
	})
}

// checkStillLeading asks the Lease, and then the journal: another name there means that this process was replaced.
func (s *sharedJournal) checkStillLeading(j *state.Journal) error {
	if err := s.lease.Check(); err != nil {
		return err
	}
	if s.claimed && j.Leader != "" && j.Leader != s.lease.Identity() {
		return fmt.Errorf("%w: the journal names %q as the leader", lease.ErrLost, j.Leader)
	}
	return nil
}

// recordInFlight writes a move to the journal as the one in flight.
func (s *sharedJournal) recordInFlight(ctx context.Context, move state.Move) error {
	return s.update(ctx, func(j *state.Journal) error { return setInFlight(j, move) })
}

func setInFlight(j *state.Journal, move state.Move) error {
	if j.Move != nil && j.Move.ID != move.ID {
		return eviction.CalledOff("another move is in flight: " + j.Move.ID)
	}
	j.Move = &move
	return nil
}
