package live

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
	"github.com/respread/respread/rebalance/internal/retry"
)

// customPatience is how long a custom resource may hold up the check of a move.
const customPatience = 5 * time.Second

var (
	// clusterWideKinds are read again in full before a move, and namespacedKinds in the workload's namespace.
	clusterWideKinds = []*cluster.Kind{
		cluster.Nodes, cluster.PriorityClasses, cluster.RuntimeClasses, cluster.MutatingWebhooks, cluster.ValidatingWebhooks,
	}
	namespacedKinds = []*cluster.Kind{
		cluster.Budgets, cluster.Quotas, cluster.LimitRanges, cluster.ServiceAccounts, cluster.Claims, cluster.Services,
	}
)

// Refresh replaces the records that a move depends on most with what is read from the API
// server now: the workload and the rest of its group, their pods, what admission looks up, the budgets
// and claims of its namespace, every node, and the pods on some of them. A custom kind that cannot be read
// is dropped from the store, which holds its workloads and no others.
//
// It spoils the store's earlier snapshots, and after an error the store itself.
func Refresh(ctx context.Context, client Client, store *cluster.Store, w *cluster.Workload, nodes []string) error {
	if w == nil {
		return nil
	}
	namespace := w.Ref.Namespace
	members := w.MembersOfAnyVersion()

	r := refresh{store: store}
	r.addPods(namespace, members, nodes)
	for _, member := range members {
		if !member.Unknown {
			r.add(cluster.KindOf(member.Kind), namespace, member.Ref.Name)
		}
	}
	r.add(cluster.Namespaces, "", namespace)
	for _, kind := range clusterWideKinds {
		r.add(kind, "", "")
	}
	for _, kind := range namespacedKinds {
		r.add(kind, namespace, "")
	}
	return r.run(ctx, client)
}

// refresh collects queries. Adding one forgets the records that it will bring back, so that deleted objects stay away.
type refresh struct {
	store   *cluster.Store
	queries []query
}

// add reads one object, or with no name all those of the namespace. A kind that the store lacks stays absent.
func (r *refresh) add(kind *cluster.Kind, namespace, name string) {
	if !r.store.Has(kind) {
		return
	}
	r.store.Clear(kind, func(key cluster.Key) bool { return key.Namespace == namespace && (name == "" || key.Name == name) })
	q := query{kind: kind, namespace: namespace}
	if name != "" {
		q.fields = metav1.ObjectNameField + "=" + name
	}
	r.queries = append(r.queries, q)
}

// addPods reads the pods and ReplicaSets of some workloads, and all pods on some nodes.
func (r *refresh) addPods(namespace string, workloads []*cluster.Workload, nodes []string) {
	selector := covering(workloads)
	r.store.ClearPods(func(pod *cluster.Pod) bool {
		return pod.Namespace == namespace && selector.Matches(pod.Labels.Set) || slices.Contains(nodes, pod.Node)
	})
	r.queries = append(r.queries, query{kind: cluster.Pods, namespace: namespace, labels: selector.String()})
	if slices.ContainsFunc(workloads, func(w *cluster.Workload) bool { return w.Kind.ViaReplicaSets }) {
		r.queries = append(r.queries, query{kind: cluster.ReplicaSets, namespace: namespace, labels: selector.String()})
	}
	for _, node := range nodes {
		r.queries = append(r.queries, query{kind: cluster.Pods, fields: "spec.nodeName=" + node})
	}
}

func (r *refresh) run(ctx context.Context, client Client) error {
	for _, q := range r.queries {
		if isCustom(q.kind) {
			r.readCustom(ctx, client, q)
			continue
		}
		if _, err := q.list(ctx, client, r.store, nil); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *refresh) readCustom(ctx context.Context, client Client, q query) {
	// An earlier member of the group may have had the kind dropped.
	if !r.store.Has(q.kind) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, customPatience)
	defer cancel()
	err := retry.Briefly(ctx, func() error {
		_, err := q.list(ctx, client, r.store, nil)
		return err
	})
	if err != nil {
		r.store.Drop(q.kind, whyUnreadable(err))
	}
}

// covering returns one selector for the pods of all the workloads. It may select others too.
func covering(workloads []*cluster.Workload) labels.Selector {
	if len(workloads) == 1 {
		return selectors.Parse(selectorOf(workloads[0]))
	}
	var all metav1.LabelSelector
	for key := range selectorOf(workloads[0]).MatchLabels {
		var values []string
		for _, w := range workloads {
			if value, demanded := selectorOf(w).MatchLabels[key]; demanded {
				values = append(values, value)
			}
		}
		if len(values) == len(workloads) {
			anyOfThem := metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: sets.List(sets.New(values...))}
			all.MatchExpressions = append(all.MatchExpressions, anyOfThem)
		}
	}
	return selectors.Parse(&all)
}

// selectorOf selects every pod where the selector is not known, since any may then be a replica.
func selectorOf(w *cluster.Workload) *metav1.LabelSelector {
	if w.Selector == nil {
		return &metav1.LabelSelector{}
	}
	return w.Selector
}
