package audit

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
)

// checkBudgetOverlap finds a pod under several budgets, which the Eviction API refuses to evict at all.
func (s *subject) checkBudgetOverlap() *Finding {
	i := slices.IndexFunc(s.Replicas, func(pod *cluster.Pod) bool { return len(s.budgets[pod]) > 1 })
	if i < 0 {
		return nil
	}
	budgets := s.budgets[s.Replicas[i]]
	var names []string
	for _, b := range budgets {
		names = append(names, b.Name)
	}
	return s.finding(OverlappingBudgets, Medium, s.overlapFix(budgets), "drains hang",
		"PodDisruptionBudgets %s select the same pods, so every eviction of one fails and drains hang", enumerate(names))
}

// overlapFix keeps one budget, and leaves no pod without any.
func (s *subject) overlapFix(budgets []*budget) Fix {
	last := func(condition bool) int {
		if condition {
			return 1
		}
		return 0
	}
	// One that is meant, then one that covers all replicas and few other pods, then one that can allow a disruption, then the strictest.
	kept := slices.MinFunc(budgets, func(a, b *budget) int {
		return cmp.Or(last(s.meant(a) == "")-last(s.meant(b) == ""), s.covered(b)-s.covered(a), len(a.pods)-len(b.pods),
			last(a.blocksAll())-last(b.blocksAll()), b.wanted-a.wanted)
	})
	command := ""
	other := budgets[slices.IndexFunc(budgets, func(b *budget) bool { return b != kept })]
	switch {
	case len(budgets) > 2 || s.meant(other) != "":
	case other.shared[kept] == len(other.pods) && !other.foreign:
		command = objectCommand("delete", "pdb", other.Key)
	// Each workload's patch would undo the one before, so no other may need one.
	case s.covered(kept) == len(s.Replicas) && other.overlapped == s.covered(other):
		command = s.narrowCommand(other)
	}
	if command == "" {
		return advice("Keep budget %s, and change the selectors where they are managed, so that each pod has one budget.", kept.Name)
	}
	return Fix{Summary: "Leave these pods to budget " + kept.Name + " alone.", Command: command}
}

// covered counts the replicas that a budget selects.
func (s *subject) covered(b *budget) int {
	count := 0
	for _, pod := range s.Replicas {
		if slices.Contains(s.budgets[pod], b) {
			count++
		}
	}
	return count
}

// narrowCommand takes the workload out of a budget and leaves the rest of its pods in, or returns "".
func (s *subject) narrowCommand(b *budget) string {
	rest := slices.DeleteFunc(slices.Clone(b.pods), func(pod *cluster.Pod) bool { return s.owners[pod] == s.Workload })
	// A number that was meant for more pods might block the rest for good.
	if s.Selector == nil || b.MinAvailable != nil && b.MinAvailable.Type == intstr.Int && b.wanted >= len(rest) {
		return ""
	}
	// The snapshot keeps a selector only parsed, and its text form is the way back.
	selector, err := metav1.ParseToLabelSelector(b.Selector.String())
	if err != nil {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(s.Selector.MatchLabels)) {
		value := s.Selector.MatchLabels[key]
		if !slices.ContainsFunc(rest, func(pod *cluster.Pod) bool { return pod.Labels.Get(key) == value }) {
			without := metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{value}}
			return patchCommand("pdb", b.Key, fields{"selector": fields{"matchExpressions": append(selector.MatchExpressions, without)}})
		}
	}
	return ""
}

// selectsStrangers reports whether a new budget with this selector would reach beyond the workload.
func (s *subject) selectsStrangers(selector *metav1.LabelSelector) bool {
	for pod := range s.cluster.Selected(cluster.Term{Selector: selectors.Parse(selector), Namespaces: []string{s.Ref.Namespace}}) {
		if !pod.Terminating && s.owners[pod] != s.Workload {
			return true
		}
	}
	return false
}

func withLabels(selector *metav1.LabelSelector, more map[string]string) *metav1.LabelSelector {
	narrowed := cmp.Or(selector.DeepCopy(), &metav1.LabelSelector{})
	for key, value := range more {
		metav1.AddLabelToSelector(narrowed, key, value)
	}
	return narrowed
}
