package live

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/retry"
)

// A custom kind is looked for once a pod or ReplicaSet belongs to one. That finds one that is
// installed later, and costs no request where there is none. Its faults hold only its own pods.

var errNoSuchKind = retry.Permanent(errors.New("the cluster has no such kind"))

func isCustom(kind *cluster.Kind) bool { return kind.Adapter != nil && kind.Adapter.Custom }

// locate returns the URL path of the API that serves a kind.
func (c Client) locate(ctx context.Context, kind *cluster.Kind) (string, error) {
	if !isCustom(kind) {
		return prefix(kind), nil
	}
	for _, version := range kind.Adapter.Versions {
		var served metav1.APIResourceList
		err := c.lists.Get().AbsPath(kind.Adapter.Path(version)).Timeout(openTimeout).Do(ctx).Into(&served)
		if err != nil && !apierrors.IsNotFound(err) {
			return "", err
		}
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == kind.Resource }) {
			return kind.Adapter.Path(version), nil
		}
	}
	return "", errNoSuchKind
}

// unreadable words an error for Store.Drop.
func unreadable(err error) string {
	if errors.Is(err, errNoSuchKind) {
		return ""
	}
	return err.Error()
}

// followCustom starts to follow a custom kind, which may be nil, unless that is under way. The caller has the lock.
func (c *Cache) followCustom(ctx context.Context, kind *cluster.Kind) {
	if kind != nil && !c.following[kind] {
		c.following[kind] = true
		c.store.Drop(kind, "it has not been read yet")
		go c.follow(ctx, kind, "", func() {})
	}
}

// dropCustom forgets a custom kind after a fault, and reports whether it is still needed.
func (c *Cache) dropCustom(kind *cluster.Kind, err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.store.Drop(kind, unreadable(err)) || c.down[kind] != nil {
		c.changed(Urgent)
	}
	c.down[kind], c.following[kind] = nil, slices.Contains(c.store.Needed(), kind)
	return c.following[kind]
}
