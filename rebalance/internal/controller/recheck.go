package controller

import (
	"context"
	"errors"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// maxRereads is how often a plan may change while it is checked, beyond once for each halt.
const maxRereads = 8

// rereads lists what has been read again so far.
type rereads []live.Move

func (r rereads) has(workload state.Workload) bool {
	return slices.ContainsFunc(r, func(read live.Move) bool { return read.Workload == workload })
}

// cover reports whether a move's workload was read together with its source and one of its targets.
func (r rereads) cover(move planner.Move) bool {
	return slices.ContainsFunc(r, func(read live.Move) bool {
		return read.Workload == move.Workload && read.Source == move.From && slices.Contains(move.Targets, read.Target)
	})
}

// recheck plans again on what the API server says now, until all that the plan rests on was read from there.
// A watch can fall behind without a sign, so nothing is done on the word of the cache alone.
// The plan's first move is checked only if isDue says so, and otherwise must not be started.
func (v *view) recheck(ctx context.Context, cached plan, isDue func(state.Workload) bool) (plan, error) {
	first, needed := v.nextReread(cached, isDue, nil)
	if !needed {
		return cached, nil
	}
	return v.rereadAndPlan(ctx, first, isDue)
}

// rereadAndPlan reads one move's part of the cluster again and plans, and goes on so with whatever else the plan comes to rest on.
func (v *view) rereadAndPlan(ctx context.Context, first live.Move, isDue func(state.Workload) bool) (plan, error) {
	var current plan
	err := v.reread(ctx, first, func(fresh *cluster.Snapshot, done rereads) (live.Move, bool) {
		current = v.plan(fresh)
		return v.nextReread(current, isDue, done)
	})
	return current, err
}

// decideAgain decides on a snapshot, and says what else the decision needs read.
type decideAgain func(fresh *cluster.Snapshot, done rereads) (next live.Move, needed bool)

// reread has the watches prove that they deliver, and then reads from the API server until the decision needs no more.
func (v *view) reread(ctx context.Context, next live.Move, decide decideAgain) error {
	if err := v.cache.CatchUp(ctx, cluster.Key{Namespace: v.LockNamespace, Name: state.Name}); err != nil {
		return err
	}
	snapshot, err := v.cache.Snapshot()
	if err != nil {
		return err
	}
	var done rereads
	for range maxRereads + len(v.journal.latest.Halts) {
		snapshot, err = v.cache.Refresh(ctx, snapshot, next)
		if err != nil {
			return err
		}
		done = append(done, next)
		var needed bool
		next, needed = decide(snapshot, done)
		if !needed {
			return nil
		}
	}
	return errors.New("the cluster changes faster than a move can be checked")
}

// nextReread finds something that the plan rests on, and that only the cache vouches for so far.
func (v *view) nextReread(current plan, isDue func(state.Workload) bool, done rereads) (next live.Move, needed bool) {
	for _, workload := range current.Recovered {
		if !done.has(workload) {
			return live.Move{Workload: workload}, true
		}
	}

	first := current.First
	firstIsDue := first != nil && isDue(first.Workload)
	// The workload that has just moved may need another move, which the cache does not show yet.
	if ended := v.justEnded; ended != nil && !done.has(ended.Workload) {
		if first == nil || first.Workload != ended.Workload && isDue(ended.Workload) {
			return live.Move{Workload: ended.Workload}, true
		}
	}

	if firstIsDue && !done.cover(first.Move) {
		return toReread(first.Workload, first.From, first.Targets), true
	}
	return live.Move{}, false
}

// toReread names only the likeliest target. If that turns out to be full, the next plan has another.
func toReread(workload state.Workload, source string, targets []string) live.Move {
	reread := live.Move{Workload: workload, Source: source}
	if len(targets) > 0 {
		reread.Target = targets[0]
	}
	return reread
}
