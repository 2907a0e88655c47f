package planner

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
)

// Simulate makes every move on a copy of the cluster, in the order in which the loop would.
// Where a suspension or a window holds any, it also plans for the time after.
func Simulate(in Input) Plan {
	plan := newPlanner(in).simulate()
	isOutsideWindow := func(hold Hold) bool { return hold.Reason == reason.OutsideWindow }
	if in.Journal.Suspended(in.Now) || slices.ContainsFunc(plan.Holds, isOutsideWindow) {
		plan.Afterwards = new(newPlanner(in.WhenAllowed()).simulate())
	}
	return plan
}

// After returns the cluster as the moves would leave it once they are allowed, whatever suspension
// or window holds them now, and the plan of those moves.
func After(in Input) (*scheduling.Cluster, Plan) {
	p := newPlanner(in.WhenAllowed())
	plan := p.simulate()
	return p.cluster, plan
}

// simulation is a plan in the making.
type simulation struct {
	planner  *planner
	moves    []Move
	progress map[*app]*progress
}

// progress is how far one app has come in a simulation.
type progress struct {
	hasMoved bool
	// last is the decision at which it stopped, after decidedAt moves in the whole cluster.
	last      decision
	decidedAt int
}

func (p *planner) simulate() Plan {
	apps := p.unevenApps()
	s := simulation{planner: p, progress: make(map[*app]*progress, len(apps))}
	for _, a := range apps {
		s.progress[a] = &progress{decidedAt: -1}
	}
	s.run(slices.Clone(apps))

	plan := Plan{Moves: s.moves, NotCritical: p.countNotCritical(""), Stopped: fact.Why(p.anyStop()).Message}
	for _, a := range apps {
		end := s.progress[a]
		plan.Holds = append(plan.Holds, p.holds(a, end.last)...)
		if !end.hasMoved && end.last.obstacle == nil {
			continue
		}
		for _, member := range a.Members {
			if p.Critical(member) {
				plan.Layouts = append(plan.Layouts, p.beforeAndAfter(a, member))
			}
		}
	}
	return plan
}

// run goes in rounds, since one workload's move can make room for the pod of another that was held.
func (s *simulation) run(pending []*app) {
	for {
		movesBefore := len(s.moves)
		// Each app that is on one node gets a move before any gets a second.
		sortByDanger(pending)
		for _, a := range pending {
			if a.layout.OnOneNode() {
				s.step(a)
				a.lastReplacement = nil
			}
		}
		sortByDanger(pending)
		for _, a := range pending {
			for s.step(a) {
				continue
			}
		}
		if len(s.moves) == movesBefore {
			return
		}
		pending = slices.DeleteFunc(pending, func(a *app) bool { return s.progress[a].last.pod.Pod == nil })
	}
}

// step makes an app's next move, and reports whether it had one.
func (s *simulation) step(a *app) bool {
	p, own := s.planner, s.progress[a]
	// A decision stands until something moves.
	if own.decidedAt == len(s.moves) && !p.cluster.NoShortcuts {
		return false
	}
	d := p.decideSpread(a)
	if d.move == nil {
		own.last = d
		own.decidedAt = len(s.moves)
		a.lastReplacement = nil
		return false
	}
	c := d.move
	move := c.move()
	move.Deferred = len(s.moves) >= p.evictionsLeft
	s.moves = append(s.moves, move)
	own.hasMoved = true
	p.cluster.Move(c.Replacement, c.targets[0])
	a.layout.Move(c.Source, c.targets[0])
	if c.searchedUpTo != nil {
		p.searchFrom = c.searchedUpTo.Index + 1
	}
	return true
}

// anyStop says why moves are off for now, in the whole cluster or in a namespace.
func (p *planner) anyStop() fact.Obstacle {
	if p.stopped != nil {
		return p.stopped
	}
	if surge := p.surgeInFlight(); surge != nil {
		return surge
	}
	if len(p.halts) > 0 {
		return p.haltIn(p.halts[0].Workload.Namespace)
	}
	return nil
}

// NotCritical counts the co-located workloads of one namespace that a plan passes over.
func NotCritical(in Input, namespace string) int { return newPlanner(in).countNotCritical(namespace) }

// countNotCritical takes "" for all namespaces.
func (p *planner) countNotCritical(namespace string) int {
	count := 0
	for _, w := range p.Cluster.Workloads {
		inNamespace := namespace == "" || w.Ref.Namespace == namespace
		hasSeveral := len(w.Replicas) > 1 || w.Group != nil
		if inNamespace && hasSeveral && !p.Critical(w) && p.exclusion(w) == nil && p.layoutOf(w).CanImprove() {
			count++
		}
	}
	return count
}

func (p *planner) beforeAndAfter(a *app, w *cluster.Workload) Layout {
	layout := Layout{Workload: w.Ref, Group: a.GroupName()}
	for _, pod := range w.Replicas {
		before, after := p.Cluster.Host(pod.Node), p.cluster.HostOf(pod)
		if before == nil {
			continue
		}
		layout.Add(Placement{Node: before.Name, Zone: before.Zone(), Before: 1})
		layout.Add(Placement{Node: after.Name, Zone: after.Zone(), After: 1})
	}
	return layout
}
