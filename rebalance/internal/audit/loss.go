package audit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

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

func (a *auditor) lossesAt(name string, level *nodeset.Level, units []*unit) []Loss {
	losses := map[nodeset.Domain]Loss{}
	budgeted := map[*budget]map[nodeset.Domain]int{}
	for _, u := range units {
		serving := a.serving(u.placed)
		var members []state.Workload
		var budgets []*budget
		for _, s := range u.audited {
			members, budgets = append(members, s.Ref), append(budgets, s.budgetsOf()...)
		}
		budgets = slices.Compact(budgets)
		for domain, count := range a.count(level, serving) {
			loss := losses[domain]
			switch {
			case count == len(serving):
				loss.TakesOut = append(loss.TakesOut, members...)
			case slices.ContainsFunc(budgets, func(b *budget) bool {
				if budgeted[b] == nil {
					budgeted[b] = a.count(level, b.healthy)
				}
				lost := budgeted[b][domain]
				return lost > 0 && len(b.healthy)-lost < b.wanted
			}):
				loss.BelowBudget = append(loss.BelowBudget, members...)
			default:
				continue
			}
			loss.Level, loss.Name = name, level.Names[domain]
			losses[domain] = loss
		}
	}
	return slices.SortedFunc(maps.Values(losses), func(a, b Loss) int {
		return cmp.Or(len(b.TakesOut)-len(a.TakesOut), len(b.BelowBudget)-len(a.BelowBudget), strings.Compare(a.Name, b.Name))
	})
}

// serving returns the pods that are Ready on a node that is.
func (a *auditor) serving(pods []*cluster.Pod) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *cluster.Pod) bool { return !a.cluster.Serves(pod) })
}
