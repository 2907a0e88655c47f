package cluster

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
	"github.com/respread/respread/state"
)

// Namespace is a namespace and, in a snapshot, what is in it.
type Namespace struct {
	Name        string
	Labels      labels.Set
	Marks       mark.Marks
	Terminating bool

	// Pods is in no order. The other lists are sorted by name.
	Pods        []*Pod
	Workloads   []*Workload
	Budgets     []*Budget
	Quotas      []*Quota
	LimitRanges []*LimitRange
	// HashServices select on pod-template-hash, and would drop a released pod.
	HashServices []Key

	budgetIndex selectors.Index[*Budget]
	byShape     podsByShape
	// workloadOfShape has each shape whose pods are replicas.
	workloadOfShape           map[*Shape]*Workload
	released, falselyReleased []*Pod
	// shapesWithRules are the few of which hasRulesForOthers is true.
	shapesWithRules []*Shape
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

func (n *Namespace) workload(ref state.Workload) *Workload {
	i, found := slices.BinarySearchFunc(n.Workloads, ref, func(w *Workload, ref state.Workload) int { return CompareWorkloads(w.Ref, ref) })
	if !found {
		return nil
	}
	return n.Workloads[i]
}

// pods takes nil for a namespace that a snapshot lacks.
func (n *Namespace) pods() podsByShape {
	if n == nil {
		return nil
	}
	return n.byShape
}

// indexNamespace makes the snapshot's entry for a namespace anew. The hosts must be there already.
func (s *Snapshot) indexNamespace(name string, pods podsByShape) {
	namespace := &Namespace{Name: name, Labels: labels.Set{corev1.LabelMetadataName: name}}
	record := recordsOf[Namespace](s.store, Namespaces).Get(Key{Name: name})
	if record != nil {
		*namespace = *record
	}
	namespace.byShape = pods
	s.Namespaces[name] = namespace

	for _, budget := range recordsOf[Budget](s.store, Budgets).sortedIn(name) {
		namespace.addBudget(budget)
	}
	namespace.Quotas = recordsOf[Quota](s.store, Quotas).sortedIn(name)
	namespace.LimitRanges = recordsOf[LimitRange](s.store, LimitRanges).sortedIn(name)
	for serviceName, service := range s.Services.In(name) {
		if service.Selector.Has(appsv1.DefaultDeploymentUniqueLabelKey) {
			namespace.HashServices = append(namespace.HashServices, Key{name, serviceName})
		}
	}
	slices.SortFunc(namespace.HashServices, Key.Compare)
	s.findWorkloads(namespace)
	s.findReleased(namespace)
	s.findGroups(namespace)

	if record == nil && namespace.isEmpty() {
		delete(s.Namespaces, name)
	}
}

func (n *Namespace) isEmpty() bool {
	return len(n.Pods)+len(n.Workloads)+len(n.Budgets)+len(n.Quotas)+len(n.LimitRanges)+len(n.HashServices) == 0
}
