package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// unit is what stands or falls together: a group, or a workload that is in none.
type unit struct {
	// audited are those of its members that are. The first gets the findings that concern them all.
	audited []*subject
	// placed are the replicas, of all members, that are on a node of the snapshot.
	placed  []*cluster.Pod
	desired int
	outlook
}

// outlook is what the plan does for a workload, or a group.
type outlook struct {
	moves int
	// hold is why it is left co-located, if it is.
	hold reason.Why
}

func outlooks(plan planner.Plan) map[state.Workload]outlook {
	all := map[state.Workload]outlook{}
	for _, hold := range plan.Holds {
		if hold.Reason != reason.AlreadyEven {
			all[hold.Workload] = outlook{hold: reason.Why{Code: hold.Reason, Message: hold.Message}}
		}
	}
	for _, move := range plan.Moves {
		o := all[move.Workload]
		o.moves++
		all[move.Workload] = o
	}
	return all
}

// sortIntoUnits keeps the order of the workloads.
func (a *auditor) sortIntoUnits(plan planner.Plan, workloads []*cluster.Workload) (units []*unit) {
	planned, byFirst := outlooks(plan), map[*cluster.Workload]*unit{}
	for _, workload := range workloads {
		members := workload.Members()
		u := byFirst[members[0]]
		if u == nil {
			u = &unit{}
			for _, member := range members {
				o := planned[member.Ref]
				u.placed, u.desired = append(u.placed, a.onNodes(member.Replicas)...), u.desired+member.Desired
				u.moves, u.hold = u.moves+o.moves, cmp.Or(u.hold, o.hold)
			}
			units, byFirst[members[0]] = append(units, u), u
		}
		s := &subject{auditor: a, Workload: workload, unit: u, outlook: planned[workload.Ref], placed: a.onNodes(workload.Replicas)}
		if host := a.soleHost(s.placed); host != nil && s.isSingle() {
			a.singles[host] = append(a.singles[host], workload)
		}
		u.audited = append(u.audited, s)
	}
	return units
}

func (a *auditor) onNodes(pods []*cluster.Pod) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *cluster.Pod) bool { return a.cluster.HostOf(pod) == nil })
}

// speaks reports whether the findings about the whole unit are this workload's.
func (s *subject) speaks() bool { return s.unit.audited[0] == s }

// ofUnit makes a finding one about the workload's whole group, if it has one.
func (s *subject) ofUnit(f *Finding) *Finding {
	if s.Group != nil {
		var names []string
		for _, member := range s.Group.Members {
			names = append(names, member.Ref.Name)
		}
		f.Group, f.Message = s.Group.Name, fmt.Sprintf("%s are the group %s (%s): %s", enumerate(names), s.Group.Name, s.Group.Why, f.Message)
	}
	return f
}

// checkMajority finds a node or zone without which too few members of a quorum would be left.
func (s *subject) checkMajority() *Finding {
	if !s.speaks() || s.alone() {
		return nil
	}
	needed := s.cluster.Majority(s.Workload)
	if needed == 0 {
		return nil
	}
	decisive := func(c *crowd) bool { return c.count > 1 && s.unit.desired-c.count < needed }
	severity, fix := High, advice("Give each member a node of its own, with topologySpreadConstraints or a podAntiAffinity that selects them all.")
	c := s.fullest(s.nodes, s.unit.placed)
	if !decisive(c) {
		if c = s.fullest(s.zones, s.unit.placed); !decisive(c) || len(s.zones.Names) < 2 {
			return nil
		}
		severity, fix = Medium, advice("Spread the members over three zones, with topologySpreadConstraints that select them all.")
		if len(s.zones.Names) < 3 {
			severity, fix = Low, advice("No layout in two zones survives the loss of either. That takes a member in a third zone.")
		}
	}
	if s.unit.moves > 0 {
		fix.Summary += " Meanwhile respread run can move them apart."
	}
	brief, _ := c.describe()
	return s.ofUnit(s.finding(MajorityInOnePlace, severity, fix, brief,
		"it needs a majority of %d of its %d replicas, and would lose it with the %d %s", needed, s.unit.desired, c.count, c.place()))
}
