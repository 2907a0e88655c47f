package controller

import (
	"context"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
)

// observer makes the passes of a dry run. It takes no Lease, and writes nothing.
type observer struct {
	*process
	cache   *live.Cache
	holdLog *holdLog
	// logged is the moves that the log last listed.
	logged []planner.Move
}

// dryRun logs the moves that a real run would make, again whenever they change.
func (p *process) dryRun(ctx context.Context) error {
	cache, err := live.Watch(ctx, p.client, p.Log, p.loop.noteChange)
	if err != nil {
		return err
	}
	p.journal.outdated.Store(true)
	o := &observer{process: p, cache: cache, holdLog: newHoldLog(p.Log)}
	return p.loop.repeat(ctx, o.pass)
}

func (o *observer) pass(ctx context.Context) (nextPass, error) {
	if err := o.journal.reread(ctx); err != nil {
		return nextPass{}, err
	}
	began := time.Now()
	snapshot, err := o.cache.Snapshot()
	if err != nil {
		return nextPass{}, err
	}
	input := o.plannerInput(snapshot)
	pass := planner.Next(input)
	moves := planner.Simulate(input).Moves
	computing := time.Since(began)

	o.metrics.Passed(pass, o.journal.latest.Suspended(began))
	o.holdLog.note(pass)
	o.logMoves(moves)
	if o.Once {
		o.Log.Info("the dry run is over", "moves", len(moves), "held", len(pass.Holds))
	}
	next := paceAfter(computing, computing)
	next.urgentOnlyUntil = soonestAfter(began, next.urgentOnlyUntil, nextSettled(snapshot, o.Policy.Settle, began))
	next.deadline = pass.Wake
	next.nothingToDo = true
	return next, nil
}

func (o *observer) logMoves(moves []planner.Move) {
	samePod := func(a, b planner.Move) bool { return a.Workload == b.Workload && a.Pod == b.Pod }
	if slices.EqualFunc(moves, o.logged, samePod) {
		return
	}
	for _, move := range moves {
		logPlannedMove(o.Log, "would move", move)
	}
	o.logged = moves
}
