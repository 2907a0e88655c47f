// Package kept holds what was worked out for each workload, for as long as no change can affect it.
//
// There is one rule. An answer stands until one of these happens:
//
//   - a node joins or leaves, or changes its labels or readiness;
//   - its workload changes: a controller, a pod, which pod leads, or anything in the namespace of a group;
//   - something else changes that its Basis names.
package kept

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/state"
)

// Basis is what an answer rests on, besides its workload and the topology of the nodes.
type Basis struct {
	// Namespace is true if it rests on the rest of its namespace, and on what all namespaces share, such as the nodes' taints.
	// Of other workloads' pods, that covers only those with affinity terms, host ports or claims.
	Namespace bool
	// Selectors select the further pods of its namespace on which it rests.
	Selectors []labels.Selector
	// PodsOn is the nodes on whose pods it rests, or nil.
	PodsOn nodeset.Indexes
	// Until is when the passing of time may change it, or zero.
	Until time.Time
}

// Answers has at most one answer for each workload. Its zero value is empty.
type Answers[A any] struct {
	entries map[state.Workload]entry[A]
	// The entries hold for this snapshot at this time, when those pods lead.
	snapshot *cluster.Snapshot
	now      time.Time
	leaders  sets.Set[*cluster.Pod]
}

type entry[A any] struct {
	answer A
	basis  Basis
}

// Get returns a workload's answer, if one is kept.
func (a *Answers[A]) Get(w *cluster.Workload) (answer A, found bool) {
	e, found := a.entries[w.Ref]
	return e.answer, found
}

// Put keeps an answer that was worked out from what MoveTo was last given. It must not refer to that snapshot, or it would keep it in memory.
func (a *Answers[A]) Put(w *cluster.Workload, answer A, basis Basis) {
	a.entries[w.Ref] = entry[A]{answer, basis}
}

// MoveTo forgets each answer that may not hold for another snapshot and time.
func (a *Answers[A]) MoveTo(snapshot *cluster.Snapshot, now time.Time) {
	changes := snapshot.ChangesSince(a.snapshot)
	leaders := snapshot.Leaders(now)
	// The times in the cluster go by the wall clock, so the monotonic reading is left out.
	clockWentBack := now.Round(0).Before(a.now.Round(0))
	if changes.Everything || clockWentBack {
		a.entries = make(map[state.Workload]entry[A], len(snapshot.Workloads))
	} else {
		for pod := range leaders.SymmetricDifference(a.leaders) {
			if w := snapshot.WorkloadOf(pod); w != nil {
				a.forgetUnitOf(w)
			}
		}
		for ref := range changes.Workloads {
			delete(a.entries, ref)
		}
		maps.DeleteFunc(a.entries, func(ref state.Workload, e entry[A]) bool { return e.basis.isAffected(ref.Namespace, changes, now) })
	}
	a.snapshot = snapshot
	a.now = now
	a.leaders = leaders
}

// ForgetNamespaces is for a change, outside the snapshot, to what all namespaces share.
func (a *Answers[A]) ForgetNamespaces() {
	maps.DeleteFunc(a.entries, func(_ state.Workload, e entry[A]) bool { return e.basis.Namespace })
}

func (a *Answers[A]) forgetUnitOf(w *cluster.Workload) {
	for _, member := range w.Members() {
		delete(a.entries, member.Ref)
	}
}

func (b Basis) isAffected(namespace string, changes cluster.Changes, now time.Time) bool {
	switch {
	case !b.Until.IsZero() && !now.Before(b.Until):
		return true
	case b.Namespace && (changes.EveryNamespace || changes.Namespaces.Has(namespace)):
		return true
	case slices.ContainsFunc(changes.Pods[namespace], b.selects):
		return true
	default:
		return b.PodsOn != nil && slices.ContainsFunc(changes.Hosts, b.PodsOn.Has)
	}
}

func (b Basis) selects(pod *cluster.Pod) bool {
	return slices.ContainsFunc(b.Selectors, func(selector labels.Selector) bool { return selector.Matches(pod.Labels.Set) })
}
