package webhook

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/wakeup"
)

const (
	// snapshotLife is how long the evictions that come together share a snapshot.
	snapshotLife = 100 * time.Millisecond
	// catchUpPeriod is how often a snapshot is taken unasked, so that few changes are left to index when one is needed.
	catchUpPeriod = 10 * time.Second
	// shortestCatchUp is the same while nodes keep being cordoned.
	shortestCatchUp = time.Second
)

// view takes snapshots in a goroutine of its own, so that no answer need wait for one longer than it can afford.
type view struct {
	cache  *live.Cache
	latest atomic.Pointer[generation]
	needed wakeup.Signal
}

// generation is one snapshot, with a channel that is closed when there is a newer one.
type generation struct {
	snapshot *cluster.Snapshot
	takenAt  time.Time
	replaced chan struct{}
}

func newView() *view { return &view{needed: wakeup.New()} }

func (v *view) takeSnapshot() error {
	snapshot, err := v.cache.Snapshot()
	if err != nil {
		return err
	}
	old := v.latest.Swap(&generation{snapshot: snapshot, takenAt: time.Now(), replaced: make(chan struct{})})
	if old != nil {
		close(old.replaced)
	}
	return nil
}

func (v *view) keepCurrent(ctx context.Context) {
	for ctx.Err() == nil {
		v.needed.Await(ctx, time.Now().Add(catchUpPeriod))
		// While a watch is down the last snapshot serves.
		_ = v.takeSnapshot()
	}
}

// catchUp never blocks.
func (v *view) catchUp() {
	if latest := v.latest.Load(); latest != nil && time.Since(latest.takenAt) > shortestCatchUp {
		v.needed.Raise()
	}
}

// snapshotWith returns a current snapshot that shows a pod as the cache does, or after snapshotPatience the latest.
func (v *view) snapshotWith(ctx context.Context, key cluster.Key) *cluster.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, snapshotPatience)
	defer cancel()
	for {
		latest := v.latest.Load()
		// A record is replaced when its object changes, so equal pointers mean no change.
		if time.Since(latest.takenAt) < snapshotLife && latest.snapshot.Pods.Get(key) == v.cache.Pod(key) {
			return latest.snapshot
		}
		v.needed.Raise()
		select {
		case <-latest.replaced:
		case <-ctx.Done():
			return latest.snapshot
		}
	}
}
