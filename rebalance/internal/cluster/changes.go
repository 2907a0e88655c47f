package cluster

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/state"
)

// Changes says where two snapshots may differ. It leaves out Leases, which change all the time.
type Changes struct {
	// Everything is true after a change that the spread of any workload may depend on: which kinds were
	// read, which nodes there are, or a node's labels or readiness. The other fields are then empty.
	Everything bool
	// Workloads have changed in their controllers, their pods, their group or the marks of their namespace.
	Workloads sets.Set[state.Workload]
	// Namespaces are those in which something has changed that any of their pods may depend on.
	Namespaces sets.Set[string]
	// Pods has each namespace's other changed pods and their siblings, as they were and as they are. They matter to the rules that select them.
	Pods map[string][]*Pod
	// EveryNamespace is true after a change that pods in any namespace may depend on.
	EveryNamespace bool
	// Hosts are the nodes that have changed, or on which a pod has come, gone or changed.
	Hosts []*Host
}

// sharedKinds are those, besides nodes, on which the pods of any namespace may depend. Claims are, since they take up a node's attachments.
var sharedKinds = []*Kind{
	Namespaces, Claims, Volumes, CSINodes, Attachments, PriorityClasses, RuntimeClasses, MutatingWebhooks, ValidatingWebhooks,
}

// ChangesSince is quick and exact for snapshots that follow from each other by SnapshotAfter. For others it lists too much.
func (s *Snapshot) ChangesSince(earlier *Snapshot) Changes {
	if earlier == nil || !s.store.hasKindsOf(earlier.store) {
		return Changes{Everything: true}
	}
	changedNodes := recordsOf[Node](s.store, Nodes).changedSince(recordsOf[Node](earlier.store, Nodes))
	if slices.ContainsFunc(changedNodes, changesTopology) {
		return Changes{Everything: true}
	}
	changes := Changes{Workloads: sets.New[state.Workload](), Namespaces: sets.New[string](), Pods: map[string][]*Pod{}}
	differs := func(kind *Kind) bool { return s.store.differsIn(kind, earlier.store) }
	changes.EveryNamespace = len(changedNodes) > 0 || slices.ContainsFunc(sharedKinds, differs)
	for kind, table := range s.store.tables {
		if kind != Pods && kind != Leases {
			changes.Namespaces.Insert(table.touchedSince(earlier.store.tables[kind])...)
		}
	}
	for name, namespace := range s.Namespaces {
		changes.addDiffering(namespace, earlier.Namespaces[name])
	}
	for name, namespace := range earlier.Namespaces {
		changes.addDiffering(namespace, s.Namespaces[name])
	}
	for _, hook := range s.Webhooks {
		// No pod is admitted while the webhook's own pods are down.
		home := hook.Service.Namespace
		if hook.Pods && (changes.Namespaces.Has(home) || len(changes.Pods[home]) > 0) {
			changes.EveryNamespace = true
		}
	}
	for i, host := range s.Hosts {
		if host != earlier.Hosts[i] {
			changes.Hosts = append(changes.Hosts, host)
		}
	}
	return changes
}

// changesTopology is false for a cordon or a taint, which matter only to pods that are yet to be placed.
func changesTopology(node replacement[Node]) bool {
	before, after := node.before, node.after
	return node.cameOrWent() || before.Ready != after.Ready || before.Spot != after.Spot || !maps.Equal(before.Labels, after.Labels)
}

func (c *Changes) addPod(pod *Pod) {
	switch {
	case pod.SelectsOtherNamespaces:
		c.EveryNamespace = true
	case pod.hasRulesForOthers() || len(pod.Claims) > 0:
		c.Namespaces.Insert(pod.Namespace)
	default:
		c.Pods[pod.Namespace] = append(c.Pods[pod.Namespace], pod)
	}
}

// addDiffering adds what one version of a namespace has, and the other, which may be nil, does not have just so.
func (c *Changes) addDiffering(one, other *Namespace) {
	if one == other {
		return
	}
	for shape, pods := range one.byShape {
		if slices.Equal(pods, other.pods()[shape]) {
			continue
		}
		for _, pod := range pods {
			c.addPod(pod)
		}
	}
	for _, w := range one.Workloads {
		if other == nil || one.Marks != other.Marks || !w.isSameAs(other.workload(w.Ref)) {
			c.Workloads.Insert(w.Ref)
		}
	}
}

// isSameAs compares records by identity, since a record is replaced when its object changes.
// It is false for a member of a group, which depends on the other members. The other may be nil.
func (w *Workload) isSameAs(other *Workload) bool {
	if other == nil || w.Group != nil || w.anyVersion != nil {
		return false
	}
	return w.Controller == other.Controller && slices.Equal(w.Sets, other.Sets) &&
		slices.Equal(w.Replicas, other.Replicas) && slices.Equal(w.Leaving, other.Leaving) && slices.Equal(w.Released, other.Released)
}
