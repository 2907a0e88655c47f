package live

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/retry"
)

const (
	// shortestWatchLife, and up to twice that, is how long a watch is kept. One that has gone deaf must not stay so.
	shortestWatchLife = 5 * time.Minute
	// briefWatch is the time within which a watch that ends counts as a failure.
	briefWatch = time.Minute
	// longestDelay is the longest wait after a failure.
	longestDelay = 5 * time.Second
)

// follower keeps one kind in a Cache current, with one watch after another. Each has its own goroutine.
type follower struct {
	cache *Cache
	kind  *cluster.Kind
	// version is where the next watch starts. If it is empty, the kind is listed first.
	version string
	// tried is called whenever a watch has opened or failed.
	tried func()
	// failures counts the latest tries in a row that ended within briefWatch.
	failures int
}

func (f *follower) run(ctx context.Context) {
	defer f.tried()
	nextDelay := retry.Delays(longestDelay)
	for {
		began := time.Now()
		err := f.listAndWatch(ctx)
		if time.Since(began) > briefWatch {
			f.failures = 0
		} else {
			f.failures++
		}
		stillNeeded := f.noteEnd(err)
		f.tried()
		if !stillNeeded || ctx.Err() != nil {
			return
		}

		f.cache.log.Debug("watching again", "error", err)
		if f.failures == 0 {
			nextDelay = retry.Delays(longestDelay)
		} else if !retry.Sleep(ctx, nextDelay()) {
			return
		}
	}
}

// noteEnd tells the cache that a watch is over, and reports whether another is needed.
func (f *follower) noteEnd(err error) (stillNeeded bool) {
	// A watch that is down holds up every plan. A custom kind may do that only for the moment between two watches.
	endedNormally := errors.Is(err, errWatchEnded) && f.failures < 2
	if isCustom(f.kind) && !endedNormally {
		f.version = ""
		return f.cache.dropCustom(f.kind, err)
	}
	if isUnusableVersion(err) {
		f.version = ""
	}
	f.cache.setDown(f.kind, err)
	return true
}

func isUnusableVersion(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// listAndWatch always ends with an error, which says why.
func (f *follower) listAndWatch(ctx context.Context) error {
	if f.version == "" {
		listed := &cluster.Store{}
		version, err := everything(f.kind).list(ctx, f.cache.client, listed, nil)
		if err != nil {
			return err
		}
		f.cache.replace(ctx, f.kind, listed, version)
		f.version = version
	}
	return fmt.Errorf("watch %s: %w", f.kind.GroupResource(), f.watch(ctx))
}

// watch applies changes and advances the version until the watch ends.
func (f *follower) watch(ctx context.Context) error {
	life := wait.Jitter(shortestWatchLife, 1)
	watching, hangUp := context.WithTimeout(ctx, life+openTimeout)
	defer hangUp()
	f.cache.setHangUp(f.kind, hangUp)

	tooSlow := time.AfterFunc(openTimeout, hangUp)
	body, err := f.open(watching, life)
	tooSlow.Stop()
	if err != nil {
		return err
	}
	defer body.Close()
	// An upgrade of the API server ends every watch, so one kind is enough to notice it.
	if f.kind == cluster.Nodes {
		f.cache.rereadServerVersion(watching)
	}
	f.cache.setDown(f.kind, nil)
	f.tried()

	events := &eventReader{kind: f.kind, body: bufio.NewReaderSize(body, f.bufferSize())}
	for {
		event, object, err := events.next()
		if err != nil {
			return err
		}
		f.version = object.GetResourceVersion()
		if event != watch.Bookmark {
			f.cache.apply(ctx, f.kind, event, object)
		}
	}
}

// bufferSize holds several changes to pods, which come in quick succession. HTTP/2 answers each read with a write.
func (f *follower) bufferSize() int {
	if f.kind == cluster.Pods {
		return gatheredBytes
	}
	return 4 << 10
}

func (f *follower) open(ctx context.Context, life time.Duration) (io.ReadCloser, error) {
	client := f.cache.client
	api, err := client.locate(ctx, f.kind)
	if err != nil {
		return nil, err
	}
	options := metav1.ListOptions{Watch: true, ResourceVersion: f.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(life.Seconds()))}
	return everything(f.kind).request(client.watches, api, options).Stream(ctx)
}
