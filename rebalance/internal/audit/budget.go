package audit

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/words"
)

// budget is a PodDisruptionBudget with its pods. It is judged by its spec, since its status comes and goes.
type budget struct {
	*cluster.Budget
	pods, healthy []*cluster.Pod
	// wanted is how many pods it wants healthy, and most how many can ever be.
	wanted, most int
	// whole is true if it selects whole workloads and nothing else, as maxUnavailable requires.
	whole bool
	// partial is true if it selects only some pods of a workload.
	partial bool
	// foreign is true if it selects pods of an unknown controller.
	foreign bool
	// shared counts the pods that it has in common with each other budget, and overlapped those with any.
	shared     map[*budget]int
	overlapped int
}

func (b *budget) blocksAll() bool { return b.wanted >= b.most || b.Failing }

func (a *auditor) indexBudgets() {
	a.budgets = map[*cluster.Pod][]*budget{}
	for _, namespace := range a.cluster.Namespaces {
		if len(namespace.Budgets) == 0 {
			continue
		}
		byRecord := map[*cluster.Budget]*budget{}
		for _, record := range namespace.Budgets {
			byRecord[record] = &budget{Budget: record, shared: map[*budget]int{}}
		}
		byLabels := map[*cluster.Labels][]*cluster.Pod{}
		for _, pod := range namespace.Pods {
			if !pod.Terminating {
				byLabels[pod.Labels] = append(byLabels[pod.Labels], pod)
			}
		}
		for set, pods := range byLabels {
			var budgets []*budget
			for _, record := range namespace.BudgetsOf(set.Set) {
				budgets = append(budgets, byRecord[record])
			}
			a.cover(pods, budgets)
		}
		for _, b := range byRecord {
			a.measure(b)
		}
	}
}

func (a *auditor) cover(pods []*cluster.Pod, budgets []*budget) {
	for _, pod := range pods {
		a.budgets[pod] = budgets
	}
	for _, b := range budgets {
		b.pods = append(b.pods, pods...)
		if len(budgets) > 1 {
			b.overlapped += len(pods)
		}
		if len(budgets) == 2 { // More than two get no command.
			b.shared[budgets[0]] += len(pods)
			b.shared[budgets[1]] += len(pods)
		}
	}
}

// measure follows the disruption controller, which takes percentages of the controllers' scales.
func (a *auditor) measure(b *budget) {
	b.healthy, b.whole = a.serving(b.pods), true
	selected := map[*cluster.Workload]int{}
	for _, pod := range b.pods {
		selected[a.owners[pod]]++
	}
	expected := 0
	for workload, count := range selected {
		if workload != nil {
			expected, b.foreign = expected+workload.Desired, b.foreign || workload.Unknown
		}
		if workload != nil && count == len(workload.Replicas) {
			b.most += workload.Desired
		} else {
			b.most, b.whole, b.partial = b.most+count, false, b.partial || workload != nil
		}
	}
	b.wanted = b.Keeps(expected)
}

// budgetsOf returns the budgets that select any replica, by name.
func (s *subject) budgetsOf() []*budget {
	var budgets []*budget
	for _, pod := range s.Replicas {
		budgets = append(budgets, s.budgets[pod]...)
	}
	slices.SortFunc(budgets, func(a, b *budget) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(budgets)
}

// checkBudgetExists passes over one replica, whose budget could only do nothing or block every drain.
func (s *subject) checkBudgetExists() *Finding {
	budgeted := func(pod *cluster.Pod) bool { return len(s.budgets[pod]) > 0 }
	if !s.cluster.Has(cluster.Budgets) || s.Unknown || !s.speaks() || s.unit.desired < 2 || len(s.Replicas) == 0 || s.alone() ||
		slices.ContainsFunc(s.Replicas, budgeted) || slices.ContainsFunc(s.unit.placed, budgeted) {
		return nil
	}
	return s.ofUnit(s.finding(NoBudget, Medium, s.newBudgetFix(), "no PodDisruptionBudget",
		"no PodDisruptionBudget selects its pods, so drains may evict %s at once", allOf(s.unit.desired))).defaultIf(true)
}

func (s *subject) newBudgetFix() Fix {
	switch {
	case s.Group != nil:
		return advice("Create one PodDisruptionBudget that selects the pods of all members, with maxUnavailable: 1.")
	case s.Kind.Custom:
		return advice("Create a PodDisruptionBudget with maxUnavailable: 1.")
	case s.template == nil:
		return advice("Create a PodDisruptionBudget with maxUnavailable: 1. For a manifest, add the %s to the dump.", s.Ref.Kind)
	case s.Owner.Kind != "": // A second one, made by the owner later, would block every drain.
		return advice("Have its owner, %s %s, create a PodDisruptionBudget, or else create one with maxUnavailable: 1.", s.Owner.Kind, s.Owner.Name)
	}
	selector := s.Selector
	if s.selectsStrangers(selector) {
		if selector = withLabels(selector, s.template.Labels); s.selectsStrangers(selector) {
			return advice("Give its pods a label that no others have, and select that in a PodDisruptionBudget with maxUnavailable: 1.")
		}
	}
	name := s.Ref.Name
	for s.budgetExists(name) {
		name += "-pods"
	}
	spec := fields{"selector": selector, "maxUnavailable": s.disruptionsFor(s.Desired)}
	if !s.KeepsNames() { // There an unready member may be catching up, and hold data.
		spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
	}
	return Fix{
		Summary: "Create a PodDisruptionBudget that lets drains go on, a little at a time.",
		Command: createCommand(fields{
			"apiVersion": "policy/v1", "kind": cluster.Budgets.Name, "metadata": fields{"name": name, "namespace": s.Ref.Namespace}, "spec": spec,
		}),
	}
}

func (s *subject) budgetExists(name string) bool {
	_, found := slices.BinarySearchFunc(s.namespace().Budgets, name, func(b *cluster.Budget, name string) int { return cmp.Compare(b.Name, name) })
	return found
}

// disruptionsFor returns a maxUnavailable that is never 0: percentages round up.
func (s *subject) disruptionsFor(replicas int) intstr.IntOrString {
	if replicas > 10 && !s.KeepsNames() {
		return intstr.FromString("10%")
	}
	return intstr.FromInt32(1)
}

// checkBudgetAllows finds a budget that allows no disruption even when all is well.
func (s *subject) checkBudgetAllows() *Finding {
	budgets := s.budgetsOf()
	i := slices.IndexFunc(budgets, (*budget).blocksAll)
	if i < 0 {
		return nil
	}
	b := budgets[i]
	if b.wanted < b.most {
		fix := advice("Read its status for the cause. For a controller with no scale subresource, only a whole number in minAvailable works.")
		return s.finding(BudgetBlocksAll, Medium, fix, "drains hang", "the status of PodDisruptionBudget %s cannot be worked out, so it allows no eviction and blocks drains", b.Name)
	}
	demand := "minAvailable: " + b.MinAvailable.String()
	if b.MaxUnavailable != nil {
		demand = "maxUnavailable: " + b.MaxUnavailable.String()
	}
	return s.finding(BudgetBlocksAll, Medium, s.blockingFix(b), "drains hang",
		"PodDisruptionBudget %s has %s for %s, so it never allows an eviction and blocks drains", b.Name, demand, words.Plural(b.most, "pod"))
}

const controllerMayRely = "the pods' own controller may rely on it"

// meant returns a sign that a budget must stay as it is, or "".
func (s *subject) meant(b *budget) string {
	switch {
	case b.Owner.Kind != "":
		return fmt.Sprintf("%s %s manages it", b.Owner.Kind, b.Owner.Name)
	case b.partial:
		return "it selects only some of a workload's pods, such as a primary"
	case s.template != nil && !b.Selector.Matches(labels.Set(s.template.Labels)):
		return "it selects on a label that a pod gets later, such as a primary's"
	case s.Unknown:
		return controllerMayRely
	}
	return ""
}

func (s *subject) blockingFix(b *budget) Fix {
	sign := s.meant(b)
	if b.foreign {
		sign = cmp.Or(sign, controllerMayRely)
	}
	if sign != "" {
		return advice("Leave the budget as it is: %s. Before a drain, move the pod off the node as the application's manual says, for example by a switchover.", sign)
	}
	surge := ""
	if b.wanted == b.most && s.Desired > 1 && s.next != nil && planner.CannotSurge(s.cluster.Snapshot, s.Workload, s.next) == "" {
		surge = " If the budget must stay, respread can still move a replica by starting the new one first: --strategy=surge."
	}
	switch {
	case b.most == 1:
		return advice("Run a second replica if the application allows it. Otherwise any drain is a short outage, which the budget leaves to a person to time.")
	case b.most < b.wanted:
		return advice("It asks for more pods than there are. Run more than %d, or lower the budget if fewer will do.", b.wanted)
	case s.KeepsNames() && b.most == 2, s.cluster.Majority(s.Workload) >= b.most:
		return advice("Add a third member. Allow one of two to be unavailable only if the application needs no majority.")
	}
	spec := fields{"minAvailable": nil, "maxUnavailable": s.disruptionsFor(b.most)}
	if !b.whole {
		spec = fields{"minAvailable": b.most - 1, "maxUnavailable": nil}
	}
	return Fix{Summary: "Let a drain take a pod." + surge, Command: patchCommand("pdb", b.Key, spec)}
}
