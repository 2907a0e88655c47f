package audit

import (
	"fmt"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// unit is a group, or a workload that is in none, of which some members are audited.
type unit struct {
	cluster.Unit
	// audited has one or more. The first gets the findings that concern them all.
	audited []*cluster.Workload
	// placed are the replicas that are on a node of the snapshot, without those that users are not sent to, such as a preview.
	placed []*cluster.Pod
	// serving are the pods that take requests now. A pod that a surge has released is among them.
	serving []*cluster.Pod
	plan    plannedFor
}

// plannedFor is what the plan does for a workload, or a group.
type plannedFor struct {
	moves int
	// hold is why it is left co-located, if it is.
	hold reason.Why
}

func (a *auditor) indexPlan(plan planner.Plan) {
	a.planned = map[state.Workload]plannedFor{}
	for _, hold := range plan.Holds {
		if hold.Reason != reason.AlreadyEven {
			a.planned[hold.Workload] = plannedFor{hold: reason.Why{Code: hold.Reason, Message: hold.Message}}
		}
	}
	for _, move := range plan.Moves {
		planned := a.planned[move.Workload]
		planned.moves++
		a.planned[move.Workload] = planned
	}
}

// sortIntoUnits keeps the order of the workloads.
func (a *auditor) sortIntoUnits(workloads []*cluster.Workload) []*unit {
	var units []*unit
	byFirstMember := map[*cluster.Workload]*unit{}
	for _, workload := range workloads {
		whole := workload.Unit()
		u := byFirstMember[whole.First()]
		if u == nil {
			u = a.newUnit(whole)
			byFirstMember[whole.First()] = u
			units = append(units, u)
		}
		u.audited = append(u.audited, workload)
	}
	return units
}

func (a *auditor) newUnit(whole cluster.Unit) *unit {
	u := &unit{Unit: whole}
	for _, member := range whole.Members {
		for _, pod := range a.onNodes(a.cluster.TrafficTargets(member)) {
			if !slices.Contains(member.Released, pod) {
				u.placed = append(u.placed, pod)
			}
			if a.cluster.Serves(pod) {
				u.serving = append(u.serving, pod)
			}
		}
		planned := a.planned[member.Ref]
		u.plan.moves += planned.moves
		if !u.plan.hold.Blocks() {
			u.plan.hold = planned.hold
		}
	}
	return u
}

// standsForUnit reports whether the findings about the whole unit are listed under this workload.
func (s *subject) standsForUnit() bool { return s.unit.audited[0] == s.Workload }

// aboutUnit makes a finding one about the workload's whole group, if it has one.
func (s *subject) aboutUnit(f *Finding) *Finding {
	if s.Group == nil || f == nil {
		return f
	}
	var names []string
	for _, member := range s.Group.Members {
		names = append(names, member.Ref.Name)
	}
	f.Group = s.Group.Name
	f.Message = fmt.Sprintf("%s are the group %s (%s): %s", enumerate(names), s.Group.Name, s.Group.Why, f.Message)
	return f
}
