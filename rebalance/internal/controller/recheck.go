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

// rereads lists, for each workload that was read again, the targets that were read with it.
type rereads map[state.Workload][]string

func (r rereads) has(workload state.Workload) bool {
	_, found := r[workload]
	return found
}

func (r rereads) hasAnyTargetOf(move planner.Move) bool {
	return slices.ContainsFunc(move.Targets, func(node string) bool { return slices.Contains(r[move.Workload], node) })
}

// recheck plans again on what the API server says now, until all that the plan rests on was read from there.
// A watch can fall behind without a sign, so nothing is done on the word of the cache alone.
// The plan's first move is checked only if isDue says so, and otherwise must not be started.
func (v *view) recheck(ctx context.Context, cached plan, isDue func(state.Workload) bool) (plan, error) {
	first, needed := v.nextReread(cached, isDue, rereads{})
	if !needed {
		return cached, nil
	}
	return v.rereadAndPlan(ctx, first, isDue)
}

// rereadAndPlan reads one move's part of the cluster again and plans, and goes on so with whatever else the plan comes to rest on.
func (v *view) rereadAndPlan(ctx context.Context, next live.Move, isDue func(state.Workload) bool) (plan, error) {
	snapshot, err := v.caughtUpSnapshot(ctx)
	if err != nil {
		return plan{}, err
	}
	done := rereads{}
	for range maxRereads + len(v.journal.latest.Halts) {
		snapshot, err = v.cache.Refresh(ctx, snapshot, next)
		if err != nil {
			return plan{}, err
		}
		done[next.Workload] = append(done[next.Workload], next.Target)
		current := v.plan(snapshot)
		var needed bool
		next, needed = v.nextReread(current, isDue, done)
		if !needed {
			return current, nil
		}
	}
	return plan{}, errors.New("the cluster changes faster than a move can be checked")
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

	if firstIsDue && !done.hasAnyTargetOf(first.Move) {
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

// freshSnapshot has what one move rests on as the API server has it now.
func (v *view) freshSnapshot(ctx context.Context, move live.Move) (*cluster.Snapshot, error) {
	snapshot, err := v.caughtUpSnapshot(ctx)
	if err != nil {
		return nil, err
	}
	return v.cache.Refresh(ctx, snapshot, move)
}

// caughtUpSnapshot returns the cache's, once the watches have proved that they deliver.
func (v *view) caughtUpSnapshot(ctx context.Context) (*cluster.Snapshot, error) {
	if err := v.cache.CatchUp(ctx, cluster.Key{Namespace: v.LockNamespace, Name: state.Name}); err != nil {
		return nil, err
	}
	return v.cache.Snapshot()
}
