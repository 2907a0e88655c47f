package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// ErrBehind means that a watch is down, so that the cache may have missed changes.
var ErrBehind = errors.New("the view of the cluster is out of date")

// mostPodVersions is enough for a few minutes of a busy cluster's changes.
const mostPodVersions = 7000

// Urgency says how soon a change should be looked at.
type Urgency int

const (
	// Routine changes may wait until more have gathered.
	Routine Urgency = iota
	// Urgent changes are of a rare kind that can make many moves possible, or have a pod wait for respread.
	Urgent
	// Cordon is an urgent change to a node that is cordoned or departing. Evictions may follow at once.
	Cordon
)

// Cache is a store that follows the cluster, and knows when it does not. It is safe for concurrent use.
type Cache struct {
	client  Client
	log     *slog.Logger
	changed func(Urgency)

	mu    sync.Mutex
	store *cluster.Store
	// watches has an entry for each kind that a follower keeps current.
	watches   map[*cluster.Kind]*watchStatus
	heartbeat heartbeat
	// lastPodChange is the resource version of the latest change to a pod that a watch has brought, or "".
	lastPodChange string
	// podVersions has the resource versions of the pods that have changed lately. They are not worth their room in every record.
	podVersions map[cluster.Key]string

	// indexing guards latest. It is a lock of its own, so that the watches go on while a snapshot is made.
	indexing sync.Mutex
	latest   *cluster.Snapshot
}

type watchStatus struct {
	// down is why the watch is not open, or nil.
	down error
	// hangUp ends the watch, so that its follower opens another. It is nil before the first.
	hangUp context.CancelFunc
}

// Watch lists the cluster and follows it until the context ends. It calls changed,
// which must not block, whenever something that respread looks at has changed.
func Watch(ctx context.Context, client Client, log *slog.Logger, changed func(Urgency)) (*Cache, error) {
	first := newListing(client)
	if err := first.readAll(ctx); err != nil {
		return nil, err
	}
	c := &Cache{
		client:      client,
		log:         log,
		changed:     changed,
		store:       first.store,
		watches:     map[*cluster.Kind]*watchStatus{},
		podVersions: map[cluster.Key]string{},
	}
	c.heartbeat.note(first.versions[cluster.Leases])
	for kind := range first.versions {
		c.watches[kind] = &watchStatus{}
	}

	// This opens the connection that the watches share. Otherwise each would dial one of its own, and all but one in vain.
	_ = client.watches.Get().AbsPath("/version").Timeout(openTimeout).Do(ctx)

	// The cache is returned only once it knows of each watch whether it is open.
	var firstTries sync.WaitGroup
	for kind, version := range first.versions {
		firstTries.Add(1)
		f := &follower{cache: c, kind: kind, version: version, tried: sync.OnceFunc(firstTries.Done)}
		go f.run(ctx)
	}
	firstTries.Wait()
	return c, nil
}

// Snapshot returns the cluster as the watches have it now. While one is down it returns ErrBehind instead,
// with the cause. It indexes only what has changed since the last call, and if nothing has, returns the same snapshot.
func (c *Cache) Snapshot() (*cluster.Snapshot, error) {
	c.indexing.Lock()
	defer c.indexing.Unlock()
	store, err := c.copyStore()
	if err != nil {
		return nil, err
	}
	c.latest = store.SnapshotAfter(c.latest)
	return c.latest, nil
}

// Reindex has the next snapshot share nothing with the earlier ones.
func (c *Cache) Reindex() {
	c.indexing.Lock()
	defer c.indexing.Unlock()
	c.latest = nil
}

func (c *Cache) copyStore() (*cluster.Store, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.checkWatches(); err != nil {
		return nil, err
	}
	return c.store.Clone(), nil
}

// Pod returns the record of one pod, or nil. It copies nothing, and does not ask whether the watch is up.
func (c *Cache) Pod(key cluster.Key) *cluster.Pod {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.store.Pod(key)
}

// VersionOf returns a resource version at which a pod was just as its record says, or "" if none is known.
func (c *Cache) VersionOf(pod *cluster.Pod) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.store.Pod(pod.Key) != pod {
		return ""
	}
	return c.podVersions[pod.Key]
}

// Node is Pod for a node.
func (c *Cache) Node(name string) *cluster.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.store.Node(name)
}

// Lease is Pod for a Lease. It has the latest renewal, which no snapshot need have.
func (c *Cache) Lease(key cluster.Key) *cluster.Lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.store.Lease(key)
}

// AwaitPod waits until the watch has brought a pod. It copies nothing. While a watch is down it returns ErrBehind.
func (c *Cache) AwaitPod(ctx context.Context, key cluster.Key, uid types.UID) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if err := c.checkWatches(); err != nil {
			return false, err
		}
		pod := c.store.Pod(key)
		return pod != nil && pod.UID == uid, nil
	})
}

// checkWatches needs the lock.
func (c *Cache) checkWatches() error {
	for _, kind := range cluster.AllKinds {
		if status := c.watches[kind]; status != nil && status.down != nil {
			return fmt.Errorf("%w: %w", ErrBehind, status.down)
		}
	}
	return nil
}

// apply takes in one event of a watch.
func (c *Cache) apply(ctx context.Context, kind *cluster.Kind, event watch.EventType, object cluster.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := cluster.KeyOf(object)
	switch kind {
	case cluster.Leases:
		c.heartbeat.note(object.GetResourceVersion())
	case cluster.Pods:
		c.notePodVersion(key, object.GetResourceVersion())
	}
	var changed bool
	if event == watch.Deleted {
		changed = c.store.Delete(kind, key)
	} else {
		c.followCustom(ctx, cluster.CustomKindOf(object))
		changed = c.store.Put(object)
	}
	if changed {
		c.changed(c.urgencyOf(kind, key))
	}
}

// notePodVersion needs the lock.
func (c *Cache) notePodVersion(key cluster.Key, version string) {
	if len(c.podVersions) == mostPodVersions {
		clear(c.podVersions)
	}
	c.podVersions[key] = version
	c.lastPodChange = version
}

// urgencyOf needs the lock.
func (c *Cache) urgencyOf(kind *cluster.Kind, key cluster.Key) Urgency {
	switch kind {
	case cluster.Nodes:
		if node := c.store.Node(key.Name); node != nil && (node.Cordoned || node.Removal != "") {
			return Cordon
		}
		return Urgent
	case cluster.CSINodes:
		return Urgent
	case cluster.Pods:
		if pod := c.store.Pod(key); pod != nil && pod.Gated {
			return Urgent
		}
	}
	return Routine
}

// replace takes in a new list of one kind.
func (c *Cache) replace(ctx context.Context, kind *cluster.Kind, listed *cluster.Store, version string) {
	customKinds := listed.Needed()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store.Adopt(kind, listed)
	for _, custom := range customKinds {
		c.followCustom(ctx, custom)
	}
	switch kind {
	case cluster.Leases:
		c.heartbeat.note(version)
	case cluster.Pods:
		// After etcd was restored, the API server may never reach the old version again.
		c.lastPodChange = ""
		clear(c.podVersions)
	}
}

// setDown notes why a kind's watch is down, or with nil that it is open.
func (c *Cache) setDown(kind *cluster.Kind, why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watches[kind].down = why
	c.changed(Urgent)
}

func (c *Cache) setHangUp(kind *cluster.Kind, hangUp context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watches[kind].hangUp = hangUp
}

// rereadServerVersion keeps the old version if the new one cannot be read.
func (c *Cache) rereadServerVersion(ctx context.Context) {
	version, err := c.client.serverVersion(ctx)
	if err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store.SetServerVersion(version)
}
