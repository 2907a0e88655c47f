package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
)

// Namespace is a namespace and, in a snapshot, what is in it.
type Namespace struct {
	Name        string
	Labels      labels.Set
	Marks       mark.Marks
	Terminating bool

	// Pods is in no order. The other lists are sorted by name.
	Pods        []*Pod
	Budgets     []*Budget
	Quotas      []*Quota
	LimitRanges []*LimitRange
	// HashServices select on pod-template-hash, and would drop a released pod.
	HashServices []Key

	budgetIndex selectors.Index[*Budget]
}

func newNamespace(namespace *corev1.Namespace) *Namespace {
	return &Namespace{
		Name:        namespace.Name,
		Labels:      namespace.Labels,
		Marks:       mark.Read(namespace.Labels, namespace.Annotations),
		Terminating: namespace.DeletionTimestamp != nil || namespace.Status.Phase == corev1.NamespaceTerminating,
	}
}

// BudgetsOf returns the budgets that select a pod with these labels, sorted by name.
func (n *Namespace) BudgetsOf(set labels.Set) []*Budget {
	budgets := slices.DeleteFunc(n.budgetIndex.Candidates(set), func(b *Budget) bool { return !b.Selector.Matches(set) })
	slices.SortFunc(budgets, func(a, b *Budget) int { return a.Compare(b.Key) })
	return budgets
}

func (n *Namespace) addBudget(budget *Budget) {
	if n.budgetIndex == nil {
		n.budgetIndex = selectors.Index[*Budget]{}
	}
	n.budgetIndex.Add(budget.Selector, budget)
	n.Budgets = append(n.Budgets, budget)
}
