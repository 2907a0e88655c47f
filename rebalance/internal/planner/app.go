package planner

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/compare"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/topology"
	"github.com/respread/respread/state"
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

// firstMembers yields the workload that stands for each app.
func (p *planner) firstMembers() iter.Seq[*cluster.Workload] {
	return func(yield func(*cluster.Workload) bool) {
		for _, w := range p.Cluster.Workloads {
			if w.SpreadUnit().First() == w && !yield(w) {
				return
			}
		}
	}
}

// countCritical counts the members of a workload's app, or returns 0 if no member with replicas is critical.
func (p *planner) countCritical(w *cluster.Workload) int {
	members := w.SpreadUnit().Members
	isLookedAfter := func(member *cluster.Workload) bool { return len(member.Replicas) > 0 && p.Critical(member) }
	if !slices.ContainsFunc(members, isLookedAfter) {
		return 0
	}
	return len(members)
}

// mayNeedMove is false for an app that is spread, and so neither moves nor is held.
func (p *planner) mayNeedMove(w *cluster.Workload) bool {
	if p.cluster.NoShortcuts || w.Unit().IsSingle() {
		return true
	}
	p.sieve.Recount(w)
	return !p.sieve.IsSpread()
}

// unevenApps returns the critical apps that may move or be held, the most endangered first.
func (p *planner) unevenApps() []*app {
	var apps []*app
	for w := range p.firstMembers() {
		if p.countCritical(w) > 0 && p.mayNeedMove(w) {
			apps = append(apps, p.newApp(w))
		}
	}
	sortByDanger(apps)
	return apps
}

// danger is what puts one app's move before another's.
type danger struct {
	abandonedAt               time.Time
	onOneNode, majorityAtRisk bool
	priority                  int32
	first                     state.Workload
}

func (a *app) danger() danger {
	return danger{
		abandonedAt:    a.abandonedAt,
		onOneNode:      a.layout.OnOneNode(),
		majorityAtRisk: a.majorityIsAtRisk(),
		priority:       a.priority,
		first:          a.First().Ref,
	}
}

// compare lets the others have their turn before a move that keeps being abandoned is tried again.
func (d danger) compare(other danger) int {
	return cmp.Or(
		d.abandonedAt.Compare(other.abandonedAt),
		compare.TrueFirst(d.onOneNode, other.onOneNode),
		compare.TrueFirst(d.majorityAtRisk, other.majorityAtRisk),
		cmp.Compare(other.priority, d.priority),
		cluster.CompareWorkloads(d.first, other.first),
	)
}

// sortByDanger works out each app's danger once, and not for every comparison.
func sortByDanger(apps []*app) {
	type ranked struct {
		app    *app
		danger danger
	}
	ranking := make([]*ranked, len(apps))
	for i, a := range apps {
		ranking[i] = &ranked{a, a.danger()}
	}
	slices.SortFunc(ranking, func(a, b *ranked) int { return a.danger.compare(b.danger) })
	for i, each := range ranking {
		apps[i] = each.app
	}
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
