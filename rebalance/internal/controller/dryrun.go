package controller

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// dryRun logs the moves that a real run would make, again whenever they change.
func (p *process) dryRun(ctx context.Context) error {
	cache, err := live.Watch(ctx, p.client, p.Log, p.poke)
	if err != nil {
		return err
	}
	holds := newHoldLog(p.Log)
	var journal state.Journal
	var logged []planner.Move
	p.journalChanged.Store(true)
	return p.repeat(ctx, func(ctx context.Context) (next, error) {
		if p.journalChanged.Swap(false) {
			if journal, err = p.journals.Read(ctx); err != nil {
				p.journalChanged.Store(true)
				return next{}, err
			}
		}
		began := time.Now()
		cluster, err := cache.Snapshot()
		if err != nil {
			return next{}, err
		}
		input := planner.Input{Cluster: cluster, Policy: p.Policy, Journal: journal, Now: began, Backoff: p.Backoff}
		pass, moves := planner.Next(input), planner.Simulate(input).Moves
		p.metrics.Passed(pass, journal.Suspended(began))
		holds.note(pass)
		if !slices.EqualFunc(moves, logged, func(a, b planner.Move) bool { return a.Workload == b.Workload && a.Pod == b.Pod }) {
			for _, move := range moves {
				logMove(p.Log, "would move", move)
			}
			logged = moves
		}
		if p.Once {
			p.Log.Info("the dry run is over", "moves", len(moves), "held", len(pass.Holds))
		}
		calm := soonestAfter(began, p.pacer.calmAfter(began, time.Now()), nextSettled(cluster, p.Policy.Settle, began))
		return next{done: true, rest: p.pacer.restAfter(began, time.Now()), wake: pass.Wake, calm: calm}, nil
	})
}

func logMove(log *slog.Logger, message string, move planner.Move) {
	if move.Group != "" {
		log = log.With("group", move.Group)
	}
	log.Info(message, "workload", move.Workload.String(), "pod", move.Pod, "from", move.From,
		"targets", move.Targets, "strategy", move.Strategy, "why", move.Why)
}
