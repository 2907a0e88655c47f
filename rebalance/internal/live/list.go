// Package live reads a cluster into a cluster.Store: once (List), for good (Watch), or in part (Refresh).
//
// It does without client-go's informers, which hold a whole list in memory and decode every object in full.
// Here a list is read page by page, and each object is shrunk to its record as it arrives.
package live

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/retry"
)

// listsAtOnce bounds the load on the API server.
const listsAtOnce = 3

// List reads the whole cluster once, with the Jobs' pods that a forecast needs.
// It calls progress, unless nil, with the number of objects so far.
func List(ctx context.Context, client Client, progress func(objects int)) (*cluster.Store, error) {
	l := newListing(client)
	l.store.KeepJobs = true
	l.progress = progress
	if err := l.readAll(ctx); err != nil {
		return nil, err
	}
	return l.store, nil
}

// listing is one reading of the whole cluster.
type listing struct {
	client   Client
	progress func(objects int)

	mu    sync.Mutex
	store *cluster.Store
	// versions has the resource version of each kind that is worth watching, or "" if it could not be listed.
	versions map[*cluster.Kind]string
	objects  int
}

func newListing(client Client) *listing {
	return &listing{client: client, store: &cluster.Store{}, versions: map[*cluster.Kind]string{}}
}

func (l *listing) readAll(ctx context.Context) error {
	// With no version, the fit check goes by the newest rules.
	if version, err := l.client.serverVersion(ctx); err == nil {
		l.store.SetServerVersion(version)
	}

	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(listsAtOnce)
	for _, kind := range cluster.Kinds {
		group.Go(func() error { return l.read(groupCtx, kind) })
	}
	if err := group.Wait(); err != nil {
		return err
	}

	// Only now is it known which custom kinds own any pod.
	for _, kind := range l.store.Needed() {
		if err := l.read(ctx, kind); err != nil {
			l.store.Drop(kind, whyUnreadable(err))
			l.versions[kind] = ""
		}
	}
	return ctx.Err()
}

// read lists one kind, and starts over after a passing fault.
func (l *listing) read(ctx context.Context, kind *cluster.Kind) error {
	return retry.Briefly(ctx, func() error {
		listed := &cluster.Store{KeepJobs: l.store.KeepJobs}
		version, err := everything(kind).list(ctx, l.client, listed, l.count)
		if apierrors.IsNotFound(err) && l.client.hasSwitchedOff(ctx, kind) {
			return nil
		}
		if err != nil {
			return err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.store.Adopt(kind, listed)
		l.versions[kind] = version
		return nil
	})
}

func (l *listing) count(more int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.objects += more
	if l.progress != nil {
		l.progress(l.objects)
	}
}
