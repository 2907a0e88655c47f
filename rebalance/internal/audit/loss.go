package audit

import (
	"cmp"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/state"
)

// Loss is what would follow if one node or zone failed now.
type Loss struct {
	// Level is "node" or "zone".
	Level string `json:"level"`
	Name  string `json:"name"`
	// TakesOut lists the workloads that would have no ready replica left, in their whole group if they have one.
	TakesOut []state.Workload `json:"takesOut"`
	// BelowBudget lists the others that would have fewer than their budget asks for.
	BelowBudget []state.Workload `json:"belowBudget"`
}

// losses returns those that cost anything: nodes, then zones. The loss of a cluster's only zone goes without saying.
func (a *auditor) losses(units []*unit) []Loss {
	losses := a.lossesAt("node", a.nodes, units)
	if len(a.zones.Names) > 1 {
		losses = append(losses, a.lossesAt("zone", a.zones, units)...)
	}
	return losses
}

func (a *auditor) lossesAt(levelName string, level *nodeset.Level, units []*unit) []Loss {
	byDomain := make([]Loss, len(level.Names))
	// One budget may select thousands of workloads, so its pods are counted once.
	healthy := map[*budget]map[nodeset.Domain]int{}
	for _, u := range units {
		var workloads []state.Workload
		var budgets []*budget
		for _, workload := range u.audited {
			workloads = append(workloads, workload.Ref)
			budgets = append(budgets, a.budgetsOf(workload)...)
		}
		budgets = slices.Compact(budgets)
		for _, b := range budgets {
			if healthy[b] == nil {
				healthy[b] = a.countByDomain(level, b.healthy)
			}
		}
		for domain, count := range a.countByDomain(level, u.serving) {
			loss := &byDomain[domain]
			breaks := func(b *budget) bool { return b.isBrokenByLosing(healthy[b][domain]) }
			if count == len(u.serving) {
				loss.TakesOut = append(loss.TakesOut, workloads...)
			} else if slices.ContainsFunc(budgets, breaks) {
				loss.BelowBudget = append(loss.BelowBudget, workloads...)
			}
		}
	}

	var losses []Loss
	for domain, loss := range byDomain {
		if len(loss.TakesOut)+len(loss.BelowBudget) > 0 {
			loss.Level = levelName
			loss.Name = level.Names[domain]
			losses = append(losses, loss)
		}
	}
	slices.SortFunc(losses, worstLossFirst)
	return losses
}

func worstLossFirst(a, b Loss) int {
	return cmp.Or(
		cmp.Compare(len(b.TakesOut), len(a.TakesOut)),
		cmp.Compare(len(b.BelowBudget), len(a.BelowBudget)),
		cmp.Compare(a.Name, b.Name),
	)
}

// countByDomain needs pods that are on nodes.
func (a *auditor) countByDomain(level *nodeset.Level, pods []*cluster.Pod) map[nodeset.Domain]int {
	counts := map[nodeset.Domain]int{}
	for _, pod := range pods {
		domain := level.Of(a.cluster.HostOf(pod))
		if domain != nodeset.Nowhere {
			counts[domain]++
		}
	}
	return counts
}
