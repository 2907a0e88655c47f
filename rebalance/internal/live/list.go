// Package live reads a cluster into a snapshot store and keeps it current. It lists
// page by page and shrinks each object as it arrives, where client-go's informers
// would hold the whole list, so it needs no streaming lists to stay small.
package live

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/retry"
)

const (
	pageSize    = 500
	pageTimeout = time.Minute
	// listsAtOnce bounds the load on the API server.
	listsAtOnce = 3
)

// query is some of the objects of one kind.
type query struct {
	kind           *cluster.Kind
	namespace      string
	labels, fields string
}

func everything(kind *cluster.Kind) query {
	if kind == cluster.Leases {
		// Each kubelet renews one every ten seconds.
		return query{kind: kind, fields: "metadata.namespace!=" + corev1.NamespaceNodeLease}
	}
	return query{kind: kind}
}

func prefix(kind *cluster.Kind) string {
	return (&owner.Kind{GroupKind: schema.GroupKind{Group: kind.Group}}).Path(kind.Version)
}

// lacks reports whether the server has the API of a kind switched off. That is no
// excuse for the kinds that hold workloads, their marks, their budgets or their leaders.
func (c Client) lacks(ctx context.Context, kind *cluster.Kind) bool {
	needed := []string{corev1.GroupName, cluster.Deployments.Group, cluster.Budgets.Group, cluster.Leases.Group}
	return !slices.Contains(needed, kind.Group) && apierrors.IsNotFound(c.lists.Get().AbsPath(prefix(kind)).Timeout(openTimeout).Do(ctx).Error())
}

func (c Client) serverVersion(ctx context.Context) (*version.Info, error) {
	var info version.Info
	text, err := c.lists.Get().AbsPath("/version").Timeout(openTimeout).DoRaw(ctx)
	return &info, cmp.Or(err, json.Unmarshal(text, &info))
}

func (q query) request(client rest.Interface, api string, options metav1.ListOptions) *rest.Request {
	options.LabelSelector, options.FieldSelector = q.labels, q.fields
	return client.Get().UseProtobufAsDefault().AbsPath(api).NamespaceIfScoped(q.namespace, q.namespace != "").
		Resource(q.kind.Resource).VersionedParams(&options, scheme.ParameterCodec)
}

// List reads the whole cluster once, with the Jobs' pods that a forecast needs. It calls progress, unless nil, with the number of objects so far.
func List(ctx context.Context, client Client, progress func(objects int)) (*cluster.Store, error) {
	store, _, err := listAll(ctx, client, true, progress)
	return store, err
}

// listAll also returns the resource version of each kind that is to be followed, or "" if it could not be listed.
func listAll(ctx context.Context, client Client, keepJobs bool, progress func(int)) (*cluster.Store, map[*cluster.Kind]string, error) {
	var mu sync.Mutex
	store, versions, objects := &cluster.Store{KeepJobs: keepJobs}, map[*cluster.Kind]string{}, 0
	count := func(n int) {
		mu.Lock()
		defer mu.Unlock()
		if objects += n; progress != nil {
			progress(objects)
		}
	}
	// With no version, the fit check goes by the newest rules.
	if server, err := client.serverVersion(ctx); err == nil {
		store.SetServerVersion(server)
	}
	read := func(ctx context.Context, kind *cluster.Kind) error {
		return retry.Briefly(ctx, func() error {
			part := &cluster.Store{KeepJobs: keepJobs}
			version, err := everything(kind).list(ctx, client, part, count)
			if apierrors.IsNotFound(err) && client.lacks(ctx, kind) {
				return nil
			}
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				store.Adopt(kind, part)
				versions[kind] = version
			}
			return err
		})
	}
	group, listing := errgroup.WithContext(ctx)
	group.SetLimit(listsAtOnce)
	for _, kind := range cluster.Kinds {
		group.Go(func() error { return read(listing, kind) })
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	for _, kind := range store.Needed() {
		versions[kind] = ""
		if err := read(ctx, kind); err != nil {
			store.Drop(kind, unreadable(err))
		}
	}
	return store, versions, ctx.Err()
}

// list puts the objects into a store, and returns the list's resource version.
func (q query) list(ctx context.Context, client Client, store *cluster.Store, count func(int)) (string, error) {
	api, err := client.locate(ctx, q.kind)
	if err != nil {
		return "", fmt.Errorf("find %s: %w", q.kind.GroupResource(), err)
	}
	reader := pageReader{kind: q.kind, store: store}
	for page := (metav1.ListMeta{}); ; {
		if page, err = fetch(ctx, q.request(client.lists, api, metav1.ListOptions{Limit: pageSize, Continue: page.Continue}), &reader); err != nil {
			return "", fmt.Errorf("list %s: %w", q.kind.GroupResource(), err)
		}
		if count != nil {
			count(reader.objects)
		}
		if page.Continue == "" {
			return page.ResourceVersion, nil
		}
	}
}

func fetch(ctx context.Context, request *rest.Request, reader *pageReader) (metav1.ListMeta, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	body, err := request.Stream(ctx)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer body.Close()
	return reader.read(body)
}
