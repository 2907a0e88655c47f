package webhook

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/live"
)

const (
	// snapshotLife is how long the evictions that come together share a snapshot.
	snapshotLife = 100 * time.Millisecond
	// catchUpPeriod bounds the changes that an answer may have to wait for the indexing of.
	catchUpPeriod = 5 * time.Second
)

// view gives the answers their snapshots.
type view struct {
	cache *live.Cache

	mu      sync.Mutex
	latest  *cluster.Snapshot
	takenAt time.Time
}

// renew keeps the last snapshot after an error, so that answers go on while a watch is down.
func (v *view) renew() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.renewLocked()
}

func (v *view) renewLocked() error {
	snapshot, err := v.cache.Snapshot()
	if err != nil {
		return err
	}
	v.latest = snapshot
	v.takenAt = time.Now()
	return nil
}

func (v *view) keepUp(ctx context.Context) {
	wait.UntilWithContext(ctx, func(context.Context) { _ = v.renew() }, catchUpPeriod)
}

// snapshotWith returns a current snapshot that shows a pod as the cache does, or while a watch is down the last one.
func (v *view) snapshotWith(pod *cluster.Pod) *cluster.Snapshot {
	v.mu.Lock()
	defer v.mu.Unlock()
	// A record is replaced when its object changes, so equal pointers mean no change.
	if time.Since(v.takenAt) >= snapshotLife || v.latest.Pods.Get(pod.Key) != pod {
		_ = v.renewLocked()
	}
	return v.latest
}
