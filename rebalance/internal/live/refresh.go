package live

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
)

// Refresh replaces the records that a move depends on most with what is read from the API
// server now: the workload and the rest of its group, their pods, what admission looks up, the budgets
// and claims of its namespace, every node, and the pods on some of them. A watch can fall
// behind without a sign, so no move rests on the cache alone. It spoils the store's
// earlier snapshots, and after an error the store itself.
func Refresh(ctx context.Context, client Client, store *cluster.Store, w *cluster.Workload, nodes []string) error {
	if w == nil {
		return nil
	}
	ref := w.Ref
	var queries []query
	replace := func(kind *cluster.Kind, namespace, name string) {
		if !store.Has(kind) {
			return
		}
		store.Clear(kind, func(key cluster.Key) bool { return key.Namespace == namespace && (name == "" || key.Name == name) })
		q := query{kind: kind, namespace: namespace}
		if name != "" {
			q.fields = metav1.ObjectNameField + "=" + name
		}
		queries = append(queries, q)
	}
	selector := covering(w.MembersOfAnyVersion())
	store.ClearPods(func(pod *cluster.Pod) bool {
		return pod.Namespace == ref.Namespace && selector.Matches(pod.Labels.Set) || slices.Contains(nodes, pod.Node)
	})
	queries = append(queries, query{kind: cluster.Pods, namespace: ref.Namespace, labels: selector.String()})
	if slices.ContainsFunc(w.MembersOfAnyVersion(), func(member *cluster.Workload) bool { return member.Kind.ViaReplicaSets }) {
		queries = append(queries, query{kind: cluster.ReplicaSets, namespace: ref.Namespace, labels: selector.String()})
	}
	for _, member := range w.MembersOfAnyVersion() {
		if !member.Unknown {
			replace(cluster.KindOf(member.Kind), ref.Namespace, member.Ref.Name)
		}
	}
	for _, node := range nodes {
		queries = append(queries, query{kind: cluster.Pods, fields: "spec.nodeName=" + node})
	}
	replace(cluster.Namespaces, "", ref.Namespace)
	for _, kind := range []*cluster.Kind{cluster.Nodes, cluster.PriorityClasses, cluster.RuntimeClasses, cluster.MutatingWebhooks, cluster.ValidatingWebhooks} {
		replace(kind, "", "")
	}
	for _, kind := range []*cluster.Kind{cluster.Budgets, cluster.Quotas, cluster.LimitRanges, cluster.ServiceAccounts, cluster.Claims, cluster.Services} {
		replace(kind, ref.Namespace, "")
	}

	for _, q := range queries {
		if _, err := q.list(ctx, client, store, nil); err != nil {
			return err
		}
	}
	return nil
}

// covering returns one selector for the pods of all the workloads. It may select others too.
func covering(workloads []*cluster.Workload) labels.Selector {
	// Where a selector is not known, any pod of the namespace may be a replica.
	own := func(w *cluster.Workload) *metav1.LabelSelector { return cmp.Or(w.Selector, &metav1.LabelSelector{}) }
	if len(workloads) == 1 {
		return selectors.Parse(own(workloads[0]))
	}
	var all metav1.LabelSelector
	for key := range own(workloads[0]).MatchLabels {
		var values []string
		for _, w := range workloads {
			if value, demanded := own(w).MatchLabels[key]; demanded {
				values = append(values, value)
			}
		}
		if len(values) == len(workloads) {
			all.MatchExpressions = append(all.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: sets.List(sets.New(values...))})
		}
	}
	return selectors.Parse(&all)
}
