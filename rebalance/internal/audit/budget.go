package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// budget is a PodDisruptionBudget with its pods. It is judged by its spec, since its status comes and goes.
type budget struct {
	*cluster.Budget
	cluster.Coverage
	// pods leaves out a pod that a surge has released, which is there only for a moment. healthy does not.
	pods, healthy []*cluster.Pod
	// shared counts the pods that it has in common with each other budget, and overlapped those with any.
	shared     map[*budget]int
	overlapped int
}

func (b *budget) isBrokenByLosing(pods int) bool { return pods > 0 && len(b.healthy)-pods < b.Wanted }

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
		for labels, pods := range byLabels {
			var budgets []*budget
			for _, record := range namespace.BudgetsOf(labels.Set) {
				budgets = append(budgets, byRecord[record])
			}
			for _, pod := range pods {
				a.addToBudgets(pod, budgets)
			}
		}
		for _, b := range byRecord {
			b.Coverage = a.cluster.Coverage(b.Budget, b.pods)
		}
	}
}

func (a *auditor) addToBudgets(pod *cluster.Pod, budgets []*budget) {
	a.budgets[pod] = budgets
	serves := a.cluster.Serves(pod)
	released := a.cluster.ReleasedFrom(pod) != nil
	for _, b := range budgets {
		if serves {
			b.healthy = append(b.healthy, pod)
		}
		if released {
			continue
		}
		b.pods = append(b.pods, pod)
		if len(budgets) > 1 {
			b.overlapped++
		}
		if len(budgets) == 2 { // More than two get no command.
			b.shared[budgets[0]]++
			b.shared[budgets[1]]++
		}
	}
}

// budgetsOf returns those that select any replica, by name.
func (a *auditor) budgetsOf(w *cluster.Workload) []*budget {
	var budgets []*budget
	for _, pod := range w.Replicas {
		budgets = append(budgets, a.budgets[pod]...)
	}
	slices.SortFunc(budgets, func(a, b *budget) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(budgets)
}

// lacksBudget reports whether it is known that none selects a pod of the unit, in a cluster where drains are possible.
func (s *subject) lacksBudget() bool {
	if !s.cluster.Has(cluster.Budgets) || s.hasOneNode() {
		return false
	}
	hasBudget := func(pod *cluster.Pod) bool { return len(s.budgets[pod]) > 0 }
	return !slices.ContainsFunc(s.Replicas, hasBudget) && !slices.ContainsFunc(s.unit.placed, hasBudget)
}

// checkBudgetExists passes over a workload with one Ready pod, whose budget could only do nothing or block every drain.
func (s *subject) checkBudgetExists() *Finding {
	desired := s.unit.Desired()
	if desired < 2 || s.onlyLeaderIsReady || s.Unknown || len(s.Replicas) == 0 || !s.standsForUnit() || !s.lacksBudget() {
		return nil
	}
	message := fmt.Sprintf("no PodDisruptionBudget selects its pods, so drains may evict %s replicas at once", allOf(desired))
	finding := s.finding(NoBudget, Medium, s.newBudgetFix(), "no PodDisruptionBudget", message)
	finding.Default = true
	return s.aboutUnit(finding)
}

// checkBudgetAllows finds a budget that allows no disruption even when all is well.
func (s *subject) checkBudgetAllows() *Finding {
	const brief = "drains hang"
	for _, b := range s.budgetsOf(s.Workload) {
		switch {
		case s.onlyLeaderIsReady && b.Wanted > 0 && s.selectsOnlyThis(b):
			fix := advice("If only its leader is ever Ready, delete the budget: any that keeps a pod up blocks the leader's eviction.")
			message := fmt.Sprintf("PodDisruptionBudget %s has %s, and only the leader is Ready, so it never allows an eviction and blocks drains", b.Name, demandOf(b))
			return s.finding(BudgetBlocksAll, Medium, fix, brief, message)
		case !b.BlocksAll:
			continue
		case b.Wanted < b.Most && b.Form() != cluster.BudgetWithoutNumber:
			fix := advice("Read its status for the cause. For a controller with no scale subresource, only a whole number in minAvailable works.")
			message := fmt.Sprintf("the status of PodDisruptionBudget %s cannot be worked out, so it allows no eviction and blocks drains", b.Name)
			return s.finding(BudgetBlocksAll, Medium, fix, brief, message)
		}
		message := fmt.Sprintf("PodDisruptionBudget %s has %s for %s, so it never allows an eviction and blocks drains", b.Name, demandOf(b), english.Plural(b.Most, "pod", ""))
		return s.finding(BudgetBlocksAll, Medium, s.loosenBudgetFix(b), brief, message)
	}
	return nil
}

func (s *subject) selectsOnlyThis(b *budget) bool { return s.countSelected(b) == len(b.pods) }

// countSelected counts the workload's replicas that a budget selects.
func (s *subject) countSelected(b *budget) int {
	count := 0
	for _, pod := range s.Replicas {
		if slices.Contains(s.budgets[pod], b) {
			count++
		}
	}
	return count
}

func demandOf(b *budget) string {
	switch b.Form() {
	case cluster.BudgetWithoutNumber:
		return "neither minAvailable nor maxUnavailable"
	case cluster.BudgetFloor:
		return "minAvailable: " + b.MinAvailable.String()
	default:
		return "maxUnavailable: " + b.MaxUnavailable.String()
	}
}
