package planner

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/compare"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/topology"
)

// app is what gets spread as one: a workload, or the members of a group.
type app struct {
	cluster.Unit
	layout   *topology.Layout
	priority int32
	// majority is how many replicas must stay up, or 0.
	majority int
	// abandonedAt is when its move was last abandoned, if the one before was too.
	abandonedAt time.Time
	// lastReplacement is the latest that was worked out, for a replica of lastOwner. The next one reuses its work.
	lastReplacement *scheduling.Replacement
	lastOwner       *cluster.Workload
}

func (p *planner) layoutOf(w *cluster.Workload) *topology.Layout {
	return topology.Of(p.cluster, w, p.Policy.TopologyKeys)
}

func (p *planner) newApp(w *cluster.Workload) *app {
	a := &app{Unit: w.SpreadUnit(), layout: p.layoutOf(w), priority: math.MinInt32}
	if !w.KeepsZone() {
		a.majority = p.Cluster.Majority(w)
	}
	for _, member := range a.Members {
		for _, pod := range member.Replicas {
			a.priority = max(a.priority, pod.Priority)
		}
		if at := p.abandoned[member.Ref]; at.After(a.abandonedAt) {
			a.abandonedAt = at
		}
	}
	return a
}

// criticalApps returns those that may move or be held, or that matter otherwise, the most endangered first.
// It also counts the critical workloads that have replicas.
func (p *planner) criticalApps(matters func(*cluster.Workload) bool) (apps []*app, critical int) {
	isLookedAfter := func(w *cluster.Workload) bool { return len(w.Replicas) > 0 && p.Critical(w) }
	// Most workloads are spread, so one layout serves to sift them all.
	var layout *topology.Layout
	for _, w := range p.Cluster.Workloads {
		members := w.SpreadUnit().Members
		if members[0] != w || !slices.ContainsFunc(members, isLookedAfter) {
			continue
		}
		critical += len(members)
		if layout == nil {
			layout = p.layoutOf(w)
		} else {
			layout.Recount(w)
		}
		if p.cluster.NoShortcuts || w.Unit().IsSingle() || !layout.IsSpread() || matters(w) {
			apps = append(apps, p.newApp(w))
		}
	}
	slices.SortFunc(apps, byDanger)
	return apps, critical
}

// byDanger lets the others have their turn before a move that keeps being abandoned is tried again.
func byDanger(a, b *app) int {
	return cmp.Or(
		a.abandonedAt.Compare(b.abandonedAt),
		compare.TrueFirst(a.layout.OnOneNode(), b.layout.OnOneNode()),
		compare.TrueFirst(a.majorityIsAtRisk(), b.majorityIsAtRisk()),
		cmp.Compare(b.priority, a.priority),
		cluster.CompareWorkloads(a.First().Ref, b.First().Ref),
	)
}

func (a *app) majorityIsAtRisk() bool {
	_, found := a.layout.MajorityIn(a.majority)
	return found
}

func (a *app) context() fact.Context {
	context := fact.Context{Group: a.Group}
	if place, found := a.layout.MajorityIn(a.majority); found {
		context.MajorityIn = &place
	}
	return context
}
