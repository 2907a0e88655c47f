package planner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Critical reports whether respread looks after a workload. A group is looked after if any member is.
func (in Input) Critical(w *cluster.Workload) bool {
	return !in.Exclusion(w).Blocks() && (w.Ref == in.Policy.Only || slices.ContainsFunc(w.Members(), in.important))
}

func (in Input) important(w *cluster.Workload) bool {
	policy, namespace := &in.Policy, w.Ref.Namespace
	return policy.All || namespace == metav1.NamespaceSystem || slices.Contains(policy.Namespaces, namespace) ||
		in.Cluster.Namespaces[namespace].Marks.Critical || w.Marks.Critical || selects(policy.Selector, w) ||
		slices.ContainsFunc(w.Replicas, func(pod *cluster.Pod) bool { return pod.Marks.Critical || pod.Priority >= policy.Priority })
}

// Exclusion says which setting puts a workload out of reach, whatever makes it critical.
func (in Input) Exclusion(w *cluster.Workload) reason.Why {
	switch policy, namespace := &in.Policy, w.Ref.Namespace; {
	case slices.Contains(policy.ExcludeNamespaces, namespace):
		return reason.Excluded.Because("namespace %s is in --exclude-namespaces", namespace)
	case len(policy.OnlyNamespaces) > 0 && !slices.Contains(policy.OnlyNamespaces, namespace):
		return reason.Excluded.Because("namespace %s is not in --only-namespaces", namespace)
	case selects(policy.ExcludeSelector, w):
		return reason.Excluded.Because("%s matches --exclude-selector", w.Ref.Name)
	case policy.Only != state.Workload{} && policy.Only != w.Ref:
		return reason.Excluded.Because("this run is only for %s", policy.Only.Name)
	}
	return reason.Why{}
}

// selects reports whether a selector, which may be nil, matches a workload's labels or a replica's.
func selects(selector labels.Selector, w *cluster.Workload) bool {
	return selector != nil && (selector.Matches(w.Labels.Set) ||
		slices.ContainsFunc(w.Replicas, func(pod *cluster.Pod) bool { return selector.Matches(pod.Labels.Set) }))
}

// Warnings lists the configured namespaces and topology keys that match nothing.
func (in Input) Warnings() []string {
	var warnings []string
	warn := func(setting, problem, name string, known []string) {
		text := fmt.Sprintf("--%s: %s %s", setting, problem, name)
		if slices.Sort(known); len(known) > 0 {
			text += "; the nearest is " + slices.MinFunc(known, func(a, b string) int {
				return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
			})
		}
		warnings = append(warnings, text)
	}
	for _, setting := range []struct {
		name       string
		namespaces []string
	}{
		{"critical-namespaces", in.Policy.Namespaces}, {"only-namespaces", in.Policy.OnlyNamespaces}, {"exclude-namespaces", in.Policy.ExcludeNamespaces},
	} {
		for _, name := range setting.namespaces {
			if in.Cluster.Namespaces[name] == nil {
				warn(setting.name, "there is no namespace", name, slices.Collect(maps.Keys(in.Cluster.Namespaces)))
			}
		}
	}
	for _, key := range in.Policy.TopologyKeys {
		if !slices.ContainsFunc(in.Cluster.Hosts, func(host *cluster.Host) bool { return host.Labels.Has(key) }) {
			keys := labels.Set{}
			for _, host := range in.Cluster.Hosts {
				maps.Copy(keys, host.Labels)
			}
			warn("topology-keys", "no node has the label", key, slices.Collect(maps.Keys(keys)))
		}
	}
	return warnings
}
