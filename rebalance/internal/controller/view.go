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

// view returns the cache's view, unless that cannot be trusted.
func (t *term) view() (*cluster.Snapshot, error) {
	if err := t.cache.CheckPulse(t.LeaseDuration); err != nil {
		return nil, err
	}
	return t.cache.Snapshot()
}

// caughtUp returns a copy of the cache's records, for when a move is to rest on them.
func (t *term) caughtUp(ctx context.Context) (*cluster.Store, error) {
	if err := t.cache.CatchUp(ctx, cluster.Key{Namespace: t.LockNamespace, Name: state.Name}); err != nil {
		return nil, err
	}
	return t.cache.Store()
}

const maxChecks = 8

// checkAgain plans anew on what the API server says now, until all that the plan
// rests on has been read from there: a halt's end, and if moving the first move,
// or else the workload that has just moved.
func (t *term) checkAgain(ctx context.Context, snapshot *cluster.Snapshot, pass planner.Pass, moving bool) (planner.Pass, *cluster.Snapshot, error) {
	var store *cluster.Store
	var err error
	checked := map[state.Workload][]string{}
	unchecked := func(w state.Workload) bool {
		_, ok := checked[w]
		return !ok
	}
	for range maxChecks + len(t.journal.Halts) {
		var workload state.Workload
		var nodes []string
		switch first, recovered := pass.First, slices.IndexFunc(pass.Recovered, unchecked); {
		case recovered >= 0:
			workload = pass.Recovered[recovered]
		case t.justEnded != nil && unchecked(t.justEnded.Workload) && (first == nil || moving && first.Workload != t.justEnded.Workload):
			workload = t.justEnded.Workload
		case moving && first != nil && !slices.ContainsFunc(first.Targets, func(n string) bool { return slices.Contains(checked[first.Workload], n) }):
			// One at a time: to list a node's pods, an API server before 1.31 reads every pod from etcd.
			workload, nodes = first.Workload, first.Targets[:min(len(first.Targets), 1)]
		default:
			return pass, snapshot, nil
		}
		if store == nil {
			if store, err = t.caughtUp(ctx); err != nil {
				return pass, snapshot, err
			}
		}
		if snapshot == nil {
			snapshot = store.Snapshot()
		}
		if err := live.Refresh(ctx, t.client, store, snapshot.Workload(workload), nodes); err != nil {
			return pass, nil, err
		}
		checked[workload] = append(checked[workload], nodes...)
		snapshot = store.Snapshot()
		pass = t.plan(snapshot)
	}
	return pass, snapshot, errors.New("the cluster changes faster than a move can be checked")
}
