package live

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/retry"
)

// ErrBehind means that a watch is down, so that the cache may have missed changes.
var ErrBehind = errors.New("the view of the cluster is out of date")

// Urgency says how soon a change should be looked at.
type Urgency int

const (
	// Routine changes may wait until more have gathered.
	Routine Urgency = iota
	// Urgent changes are of a rare kind that can make many moves possible, or have a pod wait for respread.
	Urgent
)

// Cache is a store that follows the cluster, and knows when it does not.
type Cache struct {
	client  Client
	log     *slog.Logger
	changed func(Urgency)

	mu    sync.Mutex
	store *cluster.Store
	// down has an entry for each kind whose watch is not open.
	down map[*cluster.Kind]error
	// following has the kinds that a goroutine keeps current.
	following map[*cluster.Kind]bool
	// hangUp ends each kind's current watch.
	hangUp map[*cluster.Kind]context.CancelFunc
	// leaseVersion is that of the latest change to a Lease, and leaseSeen when it arrived.
	leaseVersion           string
	leaseSeen, reconnected time.Time
}

// Watch lists the cluster and follows it until the context ends. It calls changed,
// which must not block, whenever something that respread looks at has changed.
func Watch(ctx context.Context, client Client, log *slog.Logger, changed func(Urgency)) (*Cache, error) {
	store, versions, err := listAll(ctx, client, false, nil)
	if err != nil {
		return nil, err
	}
	c := &Cache{
		client: client, log: log, changed: changed, store: store, leaseVersion: versions[cluster.Leases], leaseSeen: time.Now(),
		down: map[*cluster.Kind]error{}, following: map[*cluster.Kind]bool{}, hangUp: map[*cluster.Kind]context.CancelFunc{},
	}
	var tried sync.WaitGroup
	tried.Add(len(versions))
	for kind := range versions {
		c.following[kind] = true
	}
	for kind, version := range versions {
		go c.follow(ctx, kind, version, sync.OnceFunc(tried.Done))
	}
	tried.Wait()
	return c, nil
}

// Store returns a copy of the records. While a watch is down it returns ErrBehind instead, with the cause.
func (c *Cache) Store() (*cluster.Store, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, kind := range cluster.AllKinds {
		if err := c.down[kind]; err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBehind, err)
		}
	}
	return c.store.Clone(), nil
}

// Snapshot is the snapshot of Store.
func (c *Cache) Snapshot() (*cluster.Snapshot, error) {
	store, err := c.Store()
	if err != nil {
		return nil, err
	}
	return store.Snapshot(), nil
}

const openTimeout, longestDelay = 10 * time.Second, 5 * time.Second

// follow keeps one kind current. It calls tried once its first watch is open or has failed.
func (c *Cache) follow(ctx context.Context, kind *cluster.Kind, version string, tried func()) {
	defer tried()
	for delay := retry.Delays(longestDelay); ; {
		began := time.Now()
		var err error
		if version == "" {
			version, err = c.relist(ctx, kind)
		}
		if err == nil {
			err = fmt.Errorf("watch %s: %w", kind.GroupResource(), c.watch(ctx, kind, &version, tried))
		}
		if isCustom(kind) && !errors.Is(err, errWatchEnded) {
			if version = ""; !c.dropCustom(kind, err) {
				return
			}
		} else {
			c.setDown(kind, err)
		}
		tried()
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
			version = ""
		}
		if ctx.Err() != nil {
			return
		}
		c.log.Debug("watching again", "error", err)
		if time.Since(began) > time.Minute {
			delay = retry.Delays(longestDelay)
		} else if !retry.Sleep(ctx, delay()) {
			return
		}
	}
}

func (c *Cache) relist(ctx context.Context, kind *cluster.Kind) (string, error) {
	part := &cluster.Store{}
	version, err := everything(kind).list(ctx, c.client, part, nil)
	if err != nil {
		return "", err
	}
	needed := part.Needed()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store.Adopt(kind, part)
	for _, custom := range needed {
		c.followCustom(ctx, custom)
	}
	if kind == cluster.Leases {
		c.leaseVersion, c.leaseSeen = version, time.Now()
	}
	return version, nil
}

// watch applies changes and advances version until the watch ends, always with an error.
func (c *Cache) watch(ctx context.Context, kind *cluster.Kind, version *string, opened func()) error {
	// A watch that has gone deaf must not stay so.
	life := wait.Jitter(5*time.Minute, 1)
	watching, hangUp := context.WithTimeout(ctx, life+openTimeout)
	defer hangUp()
	c.mu.Lock()
	c.hangUp[kind] = hangUp
	c.mu.Unlock()

	options := metav1.ListOptions{Watch: true, ResourceVersion: *version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(life.Seconds()))}
	opening := time.AfterFunc(openTimeout, hangUp)
	body, err := c.open(watching, kind, options)
	opening.Stop()
	if err != nil {
		return err
	}
	defer body.Close()
	// An upgrade of the API server ends every watch.
	if kind == cluster.Nodes {
		if server, err := c.client.serverVersion(watching); err == nil {
			c.mu.Lock()
			c.store.SetServerVersion(server)
			c.mu.Unlock()
		}
	}
	c.setDown(kind, nil)
	opened()
	for events := (&eventReader{kind: kind, body: bufio.NewReader(body)}); ; {
		change, object, err := events.next()
		if err != nil {
			return err
		}
		*version = object.GetResourceVersion()
		if change != watch.Bookmark {
			c.apply(ctx, kind, change, object)
		}
	}
}

func (c *Cache) open(ctx context.Context, kind *cluster.Kind, options metav1.ListOptions) (io.ReadCloser, error) {
	api, err := c.client.locate(ctx, kind)
	if err != nil {
		return nil, err
	}
	return everything(kind).request(c.client.CoreV1().RESTClient(), api, options).Stream(ctx)
}

func (c *Cache) apply(ctx context.Context, kind *cluster.Kind, change watch.EventType, object cluster.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kind == cluster.Leases {
		c.leaseVersion, c.leaseSeen = object.GetResourceVersion(), time.Now()
	}
	key := cluster.KeyOf(object)
	var changed bool
	if change == watch.Deleted {
		changed = c.store.Delete(kind, key)
	} else {
		c.followCustom(ctx, cluster.CustomKindOf(object))
		changed = c.store.Put(object)
	}
	if changed {
		c.changed(c.urgencyOf(kind, key))
	}
}

func (c *Cache) urgencyOf(kind *cluster.Kind, key cluster.Key) Urgency {
	if kind == cluster.Nodes || kind == cluster.CSINodes || kind == cluster.Pods && c.store.Gated(key) {
		return Urgent
	}
	return Routine
}

func (c *Cache) setDown(kind *cluster.Kind, err error) {
	c.mu.Lock()
	c.down[kind] = err
	c.mu.Unlock()
	c.changed(Urgent)
}
