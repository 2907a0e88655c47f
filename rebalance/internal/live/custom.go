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
		return apiPath(kind), nil
	}
	for _, version := range kind.Adapter.Versions {
		var served metav1.APIResourceList
		err := c.get(ctx, kind.Adapter.Path(version)).Into(&served)
		if err != nil && !apierrors.IsNotFound(err) {
			return "", err
		}
		if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == kind.Resource }) {
			return kind.Adapter.Path(version), nil
		}
	}
	return "", errNoSuchKind
}

// whyUnreadable words an error for Store.Drop, to which "" means that the cluster lacks the kind.
func whyUnreadable(err error) string {
	if errors.Is(err, errNoSuchKind) {
		return ""
	}
	return err.Error()
}

// followCustom starts to follow a custom kind, which may be nil, unless that is under way. It needs the lock.
func (c *Cache) followCustom(ctx context.Context, kind *cluster.Kind) {
	if kind == nil || c.watches[kind] != nil {
		return
	}
	c.watches[kind] = &watchStatus{}
	c.store.Drop(kind, "it has not been read yet")
	f := &follower{cache: c, kind: kind, tried: func() {}}
	go f.run(ctx)
}

// dropCustom forgets a custom kind after a fault, so that plans go on without it. It reports whether any pod still needs the kind.
func (c *Cache) dropCustom(kind *cluster.Kind, fault error) (stillNeeded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	storeChanged := c.store.Drop(kind, whyUnreadable(fault))
	if storeChanged || c.watches[kind].down != nil {
		c.changed(Urgent)
	}
	c.watches[kind].down = nil

	stillNeeded = slices.Contains(c.store.Needed(), kind)
	if !stillNeeded {
		delete(c.watches, kind)
	}
	return stillNeeded
}
