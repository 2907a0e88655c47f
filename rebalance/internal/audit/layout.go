package audit

import (
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// layouts returns one for each unit. A workload of which the plan says nothing stays as it is.
func (a *auditor) layouts(plan planner.Plan, units []*unit) []planner.Layout {
	planned := map[state.Workload][]planner.Placement{}
	for _, layout := range plan.Layouts {
		planned[layout.Workload] = layout.Nodes
	}
	layouts := make([]planner.Layout, 0, len(units))
	for _, u := range units {
		layout := planner.Layout{Workload: u.audited[0].Ref, Group: u.GroupName()}
		for _, pod := range u.placed {
			layout.Add(planner.Placement{Node: pod.Node, Zone: a.cluster.Host(pod.Node).Zone(), Before: 1, After: 1})
		}
		for _, member := range u.Members {
			for _, place := range planned[member.Ref] {
				layout.Add(planner.Placement{Node: place.Node, Zone: place.Zone, After: place.After - place.Before})
			}
		}
		layouts = append(layouts, layout)
	}
	return layouts
}
