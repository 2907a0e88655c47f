package controller

import (
	"context"
	"errors"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/state"
)

// maxRereads is how often a plan may change while it is checked, beyond once for each halt.
const maxRereads = 8

// reread is a part of the cluster to read from the API server: a workload, and the pods on some nodes.
type reread struct {
	workload state.Workload
	nodes    []string
}

// rereads lists, for each workload that was read again, the nodes that were read with it.
type rereads map[state.Workload][]string

func (r rereads) has(workload state.Workload) bool {
	_, found := r[workload]
	return found
}

func (r rereads) hasAnyNode(workload state.Workload, nodes []string) bool {
	return slices.ContainsFunc(nodes, func(node string) bool { return slices.Contains(r[workload], node) })
}

// recheck plans again on what the API server says now, until all that the plan rests on was read from there.
// A watch can fall behind without a sign, so nothing is done on the word of the cache alone.
// Unless mayMove is set, the plan's first move is not checked, and must not be started.
func (v *view) recheck(ctx context.Context, current plan, mayMove bool) (plan, error) {
	var store *cluster.Store
	done := rereads{}
	for range maxRereads + len(v.journal.latest.Halts) {
		next, needed := v.nextReread(current, mayMove, done)
		if !needed {
			return current, nil
		}
		if store == nil {
			var err error
			store, err = v.caughtUpStore(ctx)
			if err != nil {
				return plan{}, err
			}
		}
		if current.snapshot == nil {
			current.snapshot = store.Snapshot()
		}
		if err := live.Refresh(ctx, v.client, store, current.snapshot.Workload(next.workload), next.nodes); err != nil {
			return plan{}, err
		}
		done[next.workload] = append(done[next.workload], next.nodes...)
		current = v.plan(store.Snapshot())
	}
	return plan{}, errors.New("the cluster changes faster than a move can be checked")
}

// nextReread finds something that the plan rests on, and that only the cache vouches for so far.
func (v *view) nextReread(current plan, mayMove bool, done rereads) (next reread, needed bool) {
	for _, workload := range current.Recovered {
		if !done.has(workload) {
			return reread{workload: workload}, true
		}
	}

	// The workload that has just moved may need another move, which the cache does not show yet.
	first := current.First
	if ended := v.justEnded; ended != nil && !done.has(ended.Workload) {
		if first == nil || mayMove && first.Workload != ended.Workload {
			return reread{workload: ended.Workload}, true
		}
	}

	if mayMove && first != nil && !done.hasAnyNode(first.Workload, first.Targets) {
		// One target at a time: to list a node's pods, an API server before 1.31 reads every pod from etcd.
		likeliest := first.Targets[:min(len(first.Targets), 1)]
		return reread{workload: first.Workload, nodes: likeliest}, true
	}
	return reread{}, false
}

// freshSnapshot has a workload, and the pods of the first of some targets, as the API server has them now.
func (v *view) freshSnapshot(ctx context.Context, workload state.Workload, targets []string) (*cluster.Snapshot, error) {
	store, err := v.caughtUpStore(ctx)
	if err != nil {
		return nil, err
	}
	likeliest := targets[:min(len(targets), 1)]
	if err := live.Refresh(ctx, v.client, store, store.Snapshot().Workload(workload), likeliest); err != nil {
		return nil, err
	}
	return store.Snapshot(), nil
}

// caughtUpStore returns a copy of the cache's records, once the watches have proved that they deliver.
func (v *view) caughtUpStore(ctx context.Context) (*cluster.Store, error) {
	if err := v.cache.CatchUp(ctx, cluster.Key{Namespace: v.LockNamespace, Name: state.Name}); err != nil {
		return nil, err
	}
	return v.cache.Store()
}
