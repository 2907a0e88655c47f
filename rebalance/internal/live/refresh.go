package live

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

const (
	// customPatience is how long a custom resource may hold up the check of a move.
	customPatience = 5 * time.Second
	// fewNodes is the size up to which a cluster is so small that all its nodes are read again, with one request.
	fewNodes = 100
	// mostNamedNodes is how many nodes of a larger cluster are, with a request each.
	mostNamedNodes = 12
)

var (
	// clusterWideKinds are read again in full before a move, and namespacedKinds in the workload's namespace.
	clusterWideKinds = []*cluster.Kind{cluster.PriorityClasses, cluster.RuntimeClasses, cluster.MutatingWebhooks, cluster.ValidatingWebhooks}
	namespacedKinds  = []*cluster.Kind{
		cluster.Budgets, cluster.Quotas, cluster.LimitRanges, cluster.ServiceAccounts, cluster.Claims, cluster.Services,
	}
)

// Move names what Refresh reads again. Source and Target are nodes, and either may be "".
type Move struct {
	Workload       state.Workload
	Source, Target string
}

// Refresh returns a snapshot in which the records that a move depends on most are as the API server has them now:
// the workload and the rest of its group, their pods and nodes, what admission looks up, the budgets and claims of
// its namespace, and the target with its pods. How much it reads does not depend on the size of the cluster.
// A custom kind that cannot be read is dropped, which holds its workloads and no others.
func (c *Cache) Refresh(ctx context.Context, snapshot *cluster.Snapshot, move Move) (*cluster.Snapshot, error) {
	w := snapshot.Workload(move.Workload)
	if w == nil {
		return snapshot, nil
	}
	namespace := w.Ref.Namespace
	members := w.MembersOfAnyVersion()

	r := refresh{client: c.client, earlier: snapshot, store: snapshot.Store()}
	if move.Target != "" {
		if err := r.readPodsOn(ctx, move.Target, c.oldestPodVersion(snapshot)); err != nil {
			return nil, err
		}
	}
	r.addPods(namespace, members)
	for _, member := range members {
		if !member.Unknown {
			r.add(cluster.KindOf(member.Kind), namespace, member.Ref.Name)
		}
	}
	r.add(cluster.Namespaces, "", namespace)
	r.addNodes(move, members)
	for _, kind := range clusterWideKinds {
		r.add(kind, "", "")
	}
	for _, kind := range namespacedKinds {
		r.add(kind, namespace, "")
	}
	if err := r.run(ctx); err != nil {
		return nil, err
	}
	return r.store.SnapshotAfter(snapshot), nil
}

// oldestPodVersion returns "" for a small cluster, which asks for a current list of one node's pods. For that the API server
// reads every pod from etcd: always before Kubernetes 1.31, and later whenever its own cache lags. So in a large
// cluster that cache must do, as it does for the scheduler, and this is the resource version that it must have reached.
func (c *Cache) oldestPodVersion(snapshot *cluster.Snapshot) string {
	if len(snapshot.Hosts) <= fewNodes {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// The version of the first list will not do: where no pod changes, the API server's cache never reaches it.
	const anyVersion = "0"
	return cmp.Or(c.lastPodChange, anyVersion)
}

// refresh collects queries. Adding one forgets the records that it will bring back, so that deleted objects stay away.
type refresh struct {
	client  Client
	earlier *cluster.Snapshot
	store   *cluster.Store
	queries []query
}

// readPodsOn comes before all other queries, since its answer may be older than theirs.
func (r *refresh) readPodsOn(ctx context.Context, node, notOlderThan string) error {
	if host := r.earlier.Host(node); host != nil {
		for _, pod := range host.Pods {
			r.store.Delete(cluster.Pods, pod.Key)
		}
	}
	q := query{kind: cluster.Pods, fields: "spec.nodeName=" + node, notOlderThan: notOlderThan}
	_, err := q.list(ctx, r.client, r.store, nil)
	return err
}

// add reads one object, or with no name all those of the namespace. A kind that the store lacks stays absent.
func (r *refresh) add(kind *cluster.Kind, namespace, name string) {
	if !r.store.Has(kind) {
		return
	}
	q := query{kind: kind, namespace: namespace}
	if name == "" {
		r.store.Clear(kind, namespace)
	} else {
		r.store.Delete(kind, cluster.Key{Namespace: namespace, Name: name})
		q.fields = metav1.ObjectNameField + "=" + name
	}
	r.queries = append(r.queries, q)
}

// addPods reads the pods and ReplicaSets of some workloads.
func (r *refresh) addPods(namespace string, workloads []*cluster.Workload) {
	selector := covering(selectorsOf(workloads))
	r.store.ClearPods(namespace, selector)
	r.queries = append(r.queries, query{kind: cluster.Pods, namespace: namespace, labels: selector.String()})
	if slices.ContainsFunc(workloads, func(w *cluster.Workload) bool { return w.Kind.ViaReplicaSets }) {
		r.queries = append(r.queries, query{kind: cluster.ReplicaSets, namespace: namespace, labels: selector.String()})
	}
}

// addNodes reads all of a small cluster's nodes. Of a large one it reads the move's two, and some of the other replicas'.
func (r *refresh) addNodes(move Move, workloads []*cluster.Workload) {
	if len(r.earlier.Hosts) <= fewNodes {
		r.add(cluster.Nodes, "", "")
		return
	}
	wanted := []string{move.Source, move.Target}
	for _, w := range workloads {
		for _, pod := range w.Replicas {
			wanted = append(wanted, pod.Node)
		}
	}
	added := sets.New[string]()
	for _, name := range wanted {
		if name != "" && !added.Has(name) && added.Len() < mostNamedNodes {
			added.Insert(name)
			r.add(cluster.Nodes, "", name)
		}
	}
}

func (r *refresh) run(ctx context.Context) error {
	for _, q := range r.queries {
		if isCustom(q.kind) {
			r.readCustom(ctx, q)
			continue
		}
		if _, err := q.list(ctx, r.client, r.store, nil); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *refresh) readCustom(ctx context.Context, q query) {
	// An earlier member of the group may have had the kind dropped.
	if !r.store.Has(q.kind) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, customPatience)
	defer cancel()
	err := retry.Briefly(ctx, func() error {
		_, err := q.list(ctx, r.client, r.store, nil)
		return err
	})
	if err != nil {
		r.store.Drop(q.kind, whyUnreadable(err))
	}
}

// covering returns one selector for the pods of several. It may select others too.
func covering(each []*metav1.LabelSelector) labels.Selector {
	if len(each) == 1 {
		return selectors.Parse(each[0])
	}
	var all metav1.LabelSelector
	for key := range each[0].MatchLabels {
		var values []string
		for _, selector := range each {
			if value, demanded := selector.MatchLabels[key]; demanded {
				values = append(values, value)
			}
		}
		if len(values) == len(each) {
			anyOfThem := metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: sets.List(sets.New(values...))}
			all.MatchExpressions = append(all.MatchExpressions, anyOfThem)
		}
	}
	return selectors.Parse(&all)
}

// selectorsOf selects every pod where a selector is not known, since any may then be a replica.
func selectorsOf(workloads []*cluster.Workload) []*metav1.LabelSelector {
	var each []*metav1.LabelSelector
	for _, w := range workloads {
		each = append(each, cmp.Or(w.Selector(), &metav1.LabelSelector{}))
	}
	return each
}
