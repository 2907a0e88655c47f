package planner

import (
	"iter"
	"maps"
	"slices"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Critical reports whether respread looks after a workload. A group is looked after if any member is.
func (in Input) Critical(w *cluster.Workload) bool {
	if in.exclusion(w) != nil {
		return false
	}
	return w.Ref == in.Policy.Only || slices.ContainsFunc(w.Members(), in.isImportant)
}

func (in *Input) isImportant(w *cluster.Workload) bool {
	policy, namespace := &in.Policy, w.Ref.Namespace
	switch {
	case policy.All, namespace == metav1.NamespaceSystem, slices.Contains(policy.Namespaces, namespace):
		return true
	case in.Cluster.Namespaces[namespace].Marks.Critical, w.Marks.Critical, selects(policy.Selector, w):
		return true
	}
	return slices.ContainsFunc(w.Replicas, func(pod *cluster.Pod) bool { return pod.Marks.Critical || pod.Priority >= policy.Priority })
}

// Exclusion says which setting puts a workload out of reach, whatever makes it critical.
func (in Input) Exclusion(w *cluster.Workload) reason.Why { return fact.Why(in.exclusion(w)) }

func (in *Input) exclusion(w *cluster.Workload) fact.Obstacle {
	policy, namespace := &in.Policy, w.Ref.Namespace
	switch {
	case slices.Contains(policy.ExcludeNamespaces, namespace):
		return fact.ExcludedNamespace{Namespace: namespace}
	case len(policy.OnlyNamespaces) > 0 && !slices.Contains(policy.OnlyNamespaces, namespace):
		return fact.UnlistedNamespace{Namespace: namespace}
	case selects(policy.ExcludeSelector, w):
		return fact.ExcludedByLabels{Workload: w.Ref.Name}
	case policy.Only != state.Workload{} && policy.Only != w.Ref:
		return fact.RunIsForAnother{Workload: policy.Only.Name}
	}
	return nil
}

// selects reports whether a selector, which may be nil, matches a workload's labels or a replica's.
func selects(selector labels.Selector, w *cluster.Workload) bool {
	if selector == nil {
		return false
	}
	matches := func(pod *cluster.Pod) bool { return selector.Matches(pod.Labels.Set) }
	return selector.Matches(w.Labels.Set) || slices.ContainsFunc(w.Replicas, matches)
}

// Movable reports whether the user has agreed to lose what a restart of a workload's replica loses.
func (in Input) Movable(w *cluster.Workload, pod *cluster.Pod) bool {
	if answer := in.Cluster.MarksOf(w, pod).Movable; answer != "" {
		return answer.Yes()
	}
	// One set, so that a selector such as app!=kafka cannot match by what the workload alone lacks.
	selector := in.Policy.MovableSelector
	return selector != nil && selector.Matches(labels.Merge(w.Labels.Set, pod.Labels.Set))
}

// Warnings lists the configured namespaces and topology keys that match nothing.
func (in Input) Warnings() []string {
	return slices.Concat(
		in.unknownNamespaces("critical-namespaces", in.Policy.Namespaces),
		in.unknownNamespaces("only-namespaces", in.Policy.OnlyNamespaces),
		in.unknownNamespaces("exclude-namespaces", in.Policy.ExcludeNamespaces),
		in.unknownTopologyKeys(),
	)
}

func (in *Input) unknownNamespaces(setting string, names []string) []string {
	var warnings []string
	for _, name := range names {
		if in.Cluster.Namespaces[name] == nil {
			unmatched := fact.UnmatchedSetting{Setting: setting, Value: name, Nearest: nearest(name, maps.Keys(in.Cluster.Namespaces))}
			warnings = append(warnings, unmatched.String())
		}
	}
	return warnings
}

func (in *Input) unknownTopologyKeys() []string {
	var warnings []string
	for _, key := range in.Policy.TopologyKeys {
		if slices.ContainsFunc(in.Cluster.Hosts, func(host *cluster.Host) bool { return host.Labels.Has(key) }) {
			continue
		}
		inUse := labels.Set{}
		for _, host := range in.Cluster.Hosts {
			maps.Copy(inUse, host.Labels)
		}
		unmatched := fact.UnmatchedSetting{Setting: "topology-keys", Value: key, IsNodeLabel: true, Nearest: nearest(key, maps.Keys(inUse))}
		warnings = append(warnings, unmatched.String())
	}
	return warnings
}

// nearest returns the known name that is most like one that is not, or "" if none is known.
func nearest(name string, known iter.Seq[string]) string {
	names := slices.Sorted(known)
	if len(names) == 0 {
		return ""
	}
	return slices.MinFunc(names, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
}
