package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// restAfterLoss is how long a process that has lost the Lease waits before it stands for election again.
const restAfterLoss = time.Second

// standForElection leads whenever this process holds the Lease. With Once it leads at most once.
func (p *process) standForElection(ctx context.Context) error {
	for {
		err := p.standByThenLead(ctx)
		held, isHeld := errors.AsType[lease.HeldError](err)
		if isHeld && p.Policy.Only != (state.Workload{}) {
			return p.askToSpread(ctx, held.Holder)
		}
		if isHeld {
			p.Log.Info("leaving the work to the holder of the Lease", "holder", held.Holder)
			return nil
		}
		if p.Once || !errors.Is(err, lease.ErrLost) {
			return err
		}
		p.Log.Warn("lost the Lease", "error", err)
		if !retry.Sleep(ctx, restAfterLoss) {
			return nil
		}
	}
}

func (p *process) standByThenLead(ctx context.Context) error {
	standingBy, cancel := context.WithCancel(ctx)
	var standby sync.WaitGroup
	standby.Go(func() { p.copyLeadersMoves(standingBy) })
	stopStandingBy := func() {
		cancel()
		standby.Wait()
	}
	defer stopStandingBy()

	candidacy := lease.Candidacy{
		YieldToHolder: p.Once && p.sender == nil,
		OnOtherHolder: func(holder string) {
			p.Log.Info("another process holds the Lease", "holder", holder)
			p.sender.noteLeader()
		},
	}
	return p.lease.Lead(ctx, candidacy, func(leading context.Context) error {
		stopStandingBy()
		return p.lead(leading, ctx)
	})
}

// copyLeadersMoves keeps a standby's history complete, since the journal holds only the latest moves.
func (p *process) copyLeadersMoves(ctx context.Context) {
	for p.loop.awaitChange(ctx) {
		// With the webhook, a standby hears of every change to the cluster too.
		if !p.journal.outdated.Swap(false) {
			continue
		}
		// What is wrong with the journal is the leader's to report.
		latest, _ := p.journal.store.Read(ctx)
		if err := p.history.copyFrom(latest); err != nil {
			p.Log.Warn("could not add the leader's moves to the history", "error", err)
		}
	}
}
