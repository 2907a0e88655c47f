package live

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
)

const (
	// openTimeout bounds a small request, and the opening of a watch.
	openTimeout = 10 * time.Second
	// listPause and watchPause are how long a list's objects and a watch's changes may gather before they are read.
	listPause  = 10 * time.Millisecond
	watchPause = 40 * time.Millisecond
)

// Client is the typed client, and reads any kind into a store.
type Client struct {
	kubernetes.Interface
	// lists is for whole kinds, and queries for what must be answered quickly.
	lists, watches, queries rest.Interface
}

// Connect returns a client whose rate suits a first list of a large cluster.
func Connect(config *rest.Config) (Client, error) {
	config = rest.CopyConfig(config)
	if config.QPS == 0 {
		config.QPS = 100
		config.Burst = 200
	}
	listConfig, watchConfig := config, config
	if config.Transport == nil {
		listConfig, watchConfig = gathering(config, listPause), gathering(config, watchPause)
		// HTTP/2 answers every 16 KB of a list with a write of its own, and buffers
		// megabytes. Watches keep it: they share one connection, which it checks.
		listConfig.NextProtos = []string{"http/1.1"}
	}
	typed, typedErr := kubernetes.NewForConfig(config)
	lists, listsErr := corev1client.NewForConfig(listConfig)
	watches, watchesErr := corev1client.NewForConfig(watchConfig)
	queries, queriesErr := corev1client.NewForConfig(config)
	if err := cmp.Or(typedErr, listsErr, watchesErr, queriesErr); err != nil {
		return Client{}, fmt.Errorf("make a client: %w", err)
	}
	return Client{Interface: typed, lists: lists.RESTClient(), watches: watches.RESTClient(), queries: queries.RESTClient()}, nil
}

func (c Client) get(ctx context.Context, path string) rest.Result {
	return c.queries.Get().AbsPath(path).Timeout(openTimeout).Do(ctx)
}

func (c Client) serverVersion(ctx context.Context) (*version.Info, error) {
	text, err := c.get(ctx, "/version").Raw()
	if err != nil {
		return nil, err
	}
	var info version.Info
	if err := json.Unmarshal(text, &info); err != nil {
		return nil, err
	}
	return &info, nil
}

// hasSwitchedOff reports whether the server does not serve the API of a kind. That is no
// excuse for the kinds that hold workloads, their marks, their budgets or their leaders.
func (c Client) hasSwitchedOff(ctx context.Context, kind *cluster.Kind) bool {
	essential := []string{corev1.GroupName, cluster.Deployments.Group, cluster.Budgets.Group, cluster.Leases.Group}
	if slices.Contains(essential, kind.Group) {
		return false
	}
	return apierrors.IsNotFound(c.get(ctx, apiPath(kind)).Error())
}

// apiPath returns the URL path of a kind's API, in its preferred version.
func apiPath(kind *cluster.Kind) string {
	group := owner.Kind{GroupKind: schema.GroupKind{Group: kind.Group}}
	return group.Path(kind.Version)
}
