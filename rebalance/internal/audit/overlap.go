package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/compare"
)

// checkBudgetOverlap finds a pod under several budgets, which the Eviction API refuses to evict at all.
func (s *subject) checkBudgetOverlap() *Finding {
	for _, pod := range s.Replicas {
		budgets := s.budgets[pod]
		if len(budgets) < 2 {
			continue
		}
		var names []string
		for _, b := range budgets {
			names = append(names, b.Name)
		}
		message := fmt.Sprintf("PodDisruptionBudgets %s select the same pods, so every eviction of one fails and drains hang", enumerate(names))
		return s.finding(OverlappingBudgets, Medium, s.overlapFix(budgets), "drains hang", message)
	}
	return nil
}

// overlapFix keeps one budget, and leaves no pod without any.
func (s *subject) overlapFix(budgets []*budget) Fix {
	kept := slices.MinFunc(budgets, s.bestBudgetFirst)
	others := filter(budgets, func(b *budget) bool { return b != kept })
	command := ""
	if len(others) == 1 {
		command = s.commandToLeave(others[0], kept)
	}
	if command == "" {
		return advice("Keep budget %s, and change the selectors where they are managed, so that each pod has one budget.", kept.Name)
	}
	return Fix{Summary: "Leave these pods to budget " + kept.Name + " alone.", Command: command}
}

// bestBudgetFirst prefers one that must stay, then one that selects more of the replicas
// and fewer other pods, then one that can allow a disruption, and then the strictest.
func (s *subject) bestBudgetFirst(a, b *budget) int {
	return cmp.Or(
		compare.TrueFirst(s.reasonToKeep(a) != "", s.reasonToKeep(b) != ""),
		cmp.Compare(s.countSelected(b), s.countSelected(a)),
		cmp.Compare(len(a.pods), len(b.pods)),
		compare.TrueFirst(!a.BlocksAll, !b.BlocksAll),
		cmp.Compare(b.Wanted, a.Wanted),
	)
}

// commandToLeave frees the workload's pods from the other budget, or is "" where that is not safe.
func (s *subject) commandToLeave(other, kept *budget) string {
	if s.reasonToKeep(other) != "" {
		return ""
	}
	if other.shared[kept] == len(other.pods) && !other.UnknownController {
		return objectCommand("delete", "pdb", other.Key)
	}
	// Each workload's patch would undo the one before, so no other may need one.
	if s.countSelected(kept) == len(s.Replicas) && other.overlapped == s.countSelected(other) {
		return s.narrowCommand(other)
	}
	return ""
}

// narrowCommand takes the workload out of a budget and leaves the rest of its pods in, or returns "".
func (s *subject) narrowCommand(b *budget) string {
	rest := filter(b.pods, func(pod *cluster.Pod) bool { return s.cluster.WorkloadOf(pod) != s.Workload })
	// A number that was meant for more pods might block the rest for good.
	wouldBlockRest := b.MinAvailable != nil && b.MinAvailable.Type == intstr.Int && b.Wanted >= len(rest)
	own := s.Selector()
	if own == nil || wouldBlockRest {
		return ""
	}
	// The snapshot keeps a selector only parsed, and its text form is the way back.
	selector, err := metav1.ParseToLabelSelector(b.Selector.String())
	if err != nil {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(own.MatchLabels)) {
		value := own.MatchLabels[key]
		if slices.ContainsFunc(rest, func(pod *cluster.Pod) bool { return pod.Labels.Get(key) == value }) {
			continue
		}
		without := metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{value}}
		narrowed := fields{"matchExpressions": append(selector.MatchExpressions, without)}
		return patchCommand("pdb", b.Key, fields{"spec": fields{"selector": narrowed}})
	}
	return ""
}
