package cluster

import (
	"cmp"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster/selectors"
)

// linkedSet is workloads that a budget or their placement rules treat as one.
type linkedSet struct {
	members []*Workload
	// why describes the first link that was found.
	why string
}

// links has the set of each workload that is linked to another.
type links map[*Workload]*linkedSet

// findLinked returns the sets of workloads that one budget selects, or whose placement rules select each other.
func findLinked(workloads []*Workload, budgets map[*Workload][]*Budget) []*linkedSet {
	l := links{}
	l.joinByBudgets(workloads, budgets)
	l.joinByPlacementRules(workloads)

	var sets []*linkedSet
	for w, set := range l {
		if set.members[0] == w {
			sets = append(sets, set)
		}
	}
	for _, set := range sets {
		slices.SortFunc(set.members, compareByRef)
	}
	return sets
}

func (l links) joinByBudgets(workloads []*Workload, budgets map[*Workload][]*Budget) {
	firstSelected := map[*Budget]*Workload{}
	for _, w := range workloads {
		for _, budget := range budgets[w] {
			if first := firstSelected[budget]; first != nil {
				l.join(first, w, "PodDisruptionBudget "+budget.Name+" selects them all")
			} else {
				firstSelected[budget] = w
			}
		}
	}
}

func (l links) joinByPlacementRules(workloads []*Workload) {
	// The index has the workloads so far, under the selectors of their rules.
	index := selectors.Index[*Workload]{}
	for _, w := range workloads {
		candidates := index.Candidates(w.Traits.Labels.Set)
		slices.SortFunc(candidates, compareByRef)
		for _, other := range candidates {
			if other.Traits.avoids(w.Traits) && w.Traits.avoids(other.Traits) {
				l.join(other, w, "their placement rules select each other")
			}
		}
		for _, selector := range w.Traits.Peers {
			index.Add(selector, w)
		}
	}
}

// join merges the sets of two workloads.
func (l links) join(a, b *Workload, why string) {
	kept, merged := l.setOf(a), l.setOf(b)
	if kept == merged {
		return
	}
	kept.why = cmp.Or(kept.why, merged.why, why)
	kept.members = append(kept.members, merged.members...)
	for _, w := range merged.members {
		l[w] = kept
	}
}

func (l links) setOf(w *Workload) *linkedSet {
	if l[w] == nil {
		l[w] = &linkedSet{members: []*Workload{w}}
	}
	return l[w]
}

// budgetsOfOneProgram returns each workload's budgets, but for those that also select the pods of another program.
func (n *Namespace) budgetsOfOneProgram() map[*Workload][]*Budget {
	budgets := map[*Workload][]*Budget{}
	firstRepository := map[*Budget]string{}
	selectsSeveral := map[*Budget]bool{}
	for _, w := range n.Workloads {
		if len(n.Budgets) == 0 || w.Traits == nil || w.Desired == 0 {
			continue
		}
		budgets[w] = n.BudgetsOf(w.Traits.Labels.Set)
		repository := w.Traits.program.repository
		for _, budget := range budgets[w] {
			if firstRepository[budget] == "" {
				firstRepository[budget] = repository
			} else if firstRepository[budget] != repository {
				selectsSeveral[budget] = true
			}
		}
	}
	for w := range budgets {
		budgets[w] = slices.DeleteFunc(budgets[w], func(budget *Budget) bool { return selectsSeveral[budget] })
	}
	return budgets
}
