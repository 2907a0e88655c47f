package planner

import (
	"cmp"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
)

// Simulate makes every move on paper, in the order in which the loop would.
func Simulate(in Input) Plan { return newPlanner(in).simulate() }

// After returns the cluster as the plan's moves would leave it.
func After(in Input) *scheduling.Cluster {
	p := newPlanner(in)
	p.simulate()
	return p.cluster
}

func (p *planner) simulate() Plan {
	allowance := p.allowance()
	plan := Plan{Stopped: p.stopped.Message}
	if len(p.halts) > 0 {
		plan.Stopped = cmp.Or(p.stopped, p.haltIn(p.halts[0].Workload.Namespace)).Message
	}
	subjects, _ := p.subjects(func(*cluster.Workload) bool { return false })
	decisions, moved := map[*subject]decision{}, map[*subject]bool{}
	// A decision stands until something moves.
	decidedAt := map[*subject]int{}
	step := func(s *subject) bool {
		if at, decided := decidedAt[s]; decided && at == len(plan.Moves) && !p.cluster.NoShortcuts {
			return false
		}
		d := p.decide(s)
		if d.candidate == nil {
			decisions[s], decidedAt[s], s.last = d, len(plan.Moves), nil
			return false
		}
		move := d.move()
		move.Deferred = len(plan.Moves) >= allowance
		plan.Moves, moved[s] = append(plan.Moves, move), true
		p.cluster.Move(d.Replacement, d.targets[0])
		s.layout.add(d.Source, -1)
		s.layout.add(d.targets[0], 1)
		return true
	}
	// One workload's move can make room for another's, so those that are held get another turn.
	for pending, made := slices.Clone(subjects), -1; made < len(plan.Moves); {
		made = len(plan.Moves)
		slices.SortFunc(pending, byDanger)
		for _, s := range pending {
			if s.layout.onOneNode() {
				step(s)
				s.last = nil
			}
		}
		slices.SortFunc(pending, byDanger)
		for _, s := range pending {
			for step(s) {
				continue
			}
		}
		pending = slices.DeleteFunc(pending, func(s *subject) bool { return decisions[s].pod.Pod == nil })
	}

	for _, s := range subjects {
		d := decisions[s]
		plan.Holds = append(plan.Holds, p.holds(s, d)...)
		for _, member := range s.members {
			if (d.why.Blocks() || moved[s]) && p.Critical(member) {
				plan.Layouts = append(plan.Layouts, p.picture(s, member))
			}
		}
	}
	plan.NotCritical = p.passedOver("")
	return plan
}

// NotCritical counts the stacked workloads of one namespace that a plan passes over.
func NotCritical(in Input, namespace string) int { return newPlanner(in).passedOver(namespace) }

func (p *planner) passedOver(namespace string) int {
	count := 0
	for _, w := range p.Cluster.Workloads {
		if (namespace == "" || w.Ref.Namespace == namespace) && (len(w.Replicas) > 1 || w.Group != nil) &&
			!p.Critical(w) && !p.Exclusion(w).Blocks() && p.newLayout(w).stacked() {
			count++
		}
	}
	return count
}

func (l *layout) stacked() bool {
	return slices.ContainsFunc(l.sources(), func(s source) bool { return l.canGain(s.Host) })
}

func (p *planner) picture(s *subject, w *cluster.Workload) Layout {
	picture := Layout{Workload: w.Ref, Group: s.groupName()}
	for _, pod := range w.Replicas {
		if before, after := p.Cluster.Host(pod.Node), p.cluster.HostOf(pod); before != nil {
			picture.Add(Placement{Node: before.Name, Zone: before.Zone(), Before: 1})
			picture.Add(Placement{Node: after.Name, Zone: after.Zone(), After: 1})
		}
	}
	return picture
}
