package planner

import (
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/state"
)

// guard asks one question about a candidate, and returns what is in the way, or nil.
type guard struct {
	ask func(*candidate) fact.Obstacle
	// binds says which purposes must obey it.
	binds func(state.Purpose) bool
}

// guardGroup is the guards of one job.
type guardGroup struct {
	// wholeWorkload is true if what holds one replica holds them all.
	wholeWorkload bool
	guards        []guard
}

func always(state.Purpose) bool { return true }

// unlessDrain is for most guards. A drained pod goes in any case, so much that holds other moves would only make its going worse.
func unlessDrain(purpose state.Purpose) bool { return purpose != state.ForDrain }

func onlySpread(purpose state.Purpose) bool { return purpose == state.ForSpread }

func onlyDrain(purpose state.Purpose) bool { return purpose == state.ForDrain }

// guards decide whether a move is right, and waits below whether this is the time for it. The first
// to object gives the reason. What lasts comes before what passes, so that a passing hold hides nothing.
var guards = []guardGroup{
	// Does respread know what the controller will do?
	{wholeWorkload: true, guards: []guard{
		{(*candidate).unknownController, always},
		{ofEachVersion((*planner).unreadController), always},
	}},
	// May this pod be touched?
	{guards: []guard{
		{(*candidate).excluded, always},
		{(*candidate).optedOut, always},
		{(*candidate).markedEvict, onlyDrain},
		{(*candidate).protected, onlyDrain},
		{(*candidate).sourceDraining, onlySpread},
	}},
	// What would its restart cost?
	{guards: []guard{
		{(*candidate).restartsOthers, always},
		{(*candidate).otherRevision, always},
		{(*candidate).mayNotComeBack, always},
		{(*candidate).leavesSomethingBehind, unlessDrain},
		{(*candidate).primary, unlessDrain},
		{(*candidate).unusableStrategy, always},
		{(*candidate).soleReplica, unlessDrain},
	}},
	// Is the workload at rest? Until it is, its budget and its room say little.
	{wholeWorkload: true, guards: []guard{
		{ofEachVersion((*planner).moveInFlight), always},
		{ofEachVersion((*planner).rollout), always},
		{ofEachVersion((*planner).scaling), always},
		{ofEachVersion((*planner).anyUnavailable), always},
	}},
	// Can it spare this pod?
	{guards: []guard{
		{(*candidate).failedStart, always},
		{(*candidate).budget, always},
	}},
	// Will the replacement be created, fit on a better node, and get there?
	{guards: []guard{
		{(*candidate).unpredictable, unlessDrain},
		{(*candidate).getsOtherClaims, always},
		{(*candidate).admission, always},
		{(*candidate).findTargets, always},
		{(*candidate).badNodeRisk, unlessDrain},
		{(*candidate).outvoted, unlessDrain},
	}},
	// Is the time right for this pod? If not, another may go in its place.
	{guards: []guard{
		{(*candidate).invalidWindows, unlessDrain},
		{(*candidate).protected, unlessDrain},
		{(*candidate).staleBudget, always},
	}},
}

// waits are asked only about the best move that the guards allow. A drain waits for none of them.
var waits = []guardGroup{
	// Have earlier moves earned a pause?
	{wholeWorkload: true, guards: []guard{
		{ofEachMember((*planner).backOff), unlessDrain},
	}},
	{guards: []guard{
		{(*candidate).keepsRestacking, onlySpread},
	}},
	// Are moves allowed now?
	{guards: []guard{
		{(*candidate).clusterStopped, unlessDrain},
		{(*candidate).namespaceHalted, unlessDrain},
		{(*candidate).outsideWindow, unlessDrain},
		{(*candidate).hourlyLimit, unlessDrain},
	}},
	// These end within minutes.
	{wholeWorkload: true, guards: []guard{
		{ofEachMember((*planner).unsettled), unlessDrain},
	}},
	{guards: []guard{
		{(*candidate).anotherSurge, unlessDrain},
	}},
}

// firstHold returns the first objection of the guards that bind the candidate's purpose, or the zero decision.
func (c *candidate) firstHold(groups []guardGroup) decision {
	for _, group := range groups {
		for _, g := range group.guards {
			if !g.binds(c.purpose.name()) {
				continue
			}
			obstacle := g.ask(c)
			switch {
			case obstacle == nil:
			case group.wholeWorkload:
				return decision{obstacle: obstacle}
			default:
				return decision{obstacle: obstacle, pod: c.replica()}
			}
		}
	}
	return decision{}
}

type workloadGuard func(*planner, *cluster.Workload) fact.Obstacle

// ofEachMember asks about the candidate's workload, or each member of its group.
func ofEachMember(ask workloadGuard) func(*candidate) fact.Obstacle {
	return func(c *candidate) fact.Obstacle { return c.planner.firstOf(c.owner.Members(), ask) }
}

// ofEachVersion also asks about the workloads that an upgrade has taken out of the group.
func ofEachVersion(ask workloadGuard) func(*candidate) fact.Obstacle {
	return func(c *candidate) fact.Obstacle { return c.planner.firstOf(c.owner.MembersOfAnyVersion(), ask) }
}

func (p *planner) firstOf(workloads []*cluster.Workload, ask workloadGuard) fact.Obstacle {
	for _, w := range workloads {
		obstacle := ask(p, w)
		switch {
		case obstacle == nil:
		case len(workloads) > 1:
			return fact.OfMember{Member: w.Ref.Name, Obstacle: obstacle}
		default:
			return obstacle
		}
	}
	return nil
}
