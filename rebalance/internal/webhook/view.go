package webhook

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/live"
)

const (
	// restRatio is how many times longer than a snapshot took the next one waits, unless an answer needs it.
	restRatio = 20
	// shortestRest lets changes gather on a small cluster, and longestRest bounds a snapshot's age on a large one.
	shortestRest, longestRest = 50 * time.Millisecond, 5 * time.Second
)

// view keeps a snapshot at hand, since taking one copies the whole cluster.
type view struct {
	cache  *live.Cache
	latest atomic.Pointer[generation]
	// changed is raised by the cache, and needed by an answer that waits for a newer snapshot.
	changed, needed chan struct{}
}

// generation is one snapshot, with a channel that is closed when there is a newer one.
type generation struct {
	snapshot *cluster.Snapshot
	replaced chan struct{}
}

func newView() *view {
	return &view{changed: make(chan struct{}, 1), needed: make(chan struct{}, 1)}
}

func (v *view) takeSnapshot() error {
	snapshot, err := v.cache.Snapshot()
	if err != nil {
		return err
	}
	old := v.latest.Swap(&generation{snapshot: snapshot, replaced: make(chan struct{})})
	if old != nil {
		close(old.replaced)
	}
	return nil
}

func (v *view) keepCurrent(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-v.changed:
		}
		began := time.Now()
		// While a watch is down the last snapshot serves. The cache reports a change when the watch is back.
		_ = v.takeSnapshot()
		rest := min(max(restRatio*time.Since(began), shortestRest), longestRest)
		select {
		case <-ctx.Done():
		case <-v.needed:
		case <-time.After(rest):
		}
	}
}

// snapshotWith returns a snapshot that shows a pod as the cache does, or after snapshotPatience the latest.
func (v *view) snapshotWith(ctx context.Context, pod *cluster.Pod) *cluster.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, snapshotPatience)
	defer cancel()
	for {
		latest := v.latest.Load()
		// A record is replaced when its object changes, so equal pointers mean no change.
		if latest.snapshot.Pods[pod.Key] == pod {
			return latest.snapshot
		}
		raise(v.needed)
		select {
		case <-latest.replaced:
		case <-ctx.Done():
			return latest.snapshot
		}
	}
}
