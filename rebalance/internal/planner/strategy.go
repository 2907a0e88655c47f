package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// CannotSurge says why a replacement cannot start beside its victim, or "".
func CannotSurge(snapshot *cluster.Snapshot, w *cluster.Workload, r *scheduling.Replacement) string {
	return string(cannotSurge(snapshot, w, r))
}

func cannotSurge(snapshot *cluster.Snapshot, w *cluster.Workload, r *scheduling.Replacement) fact.NoSurge {
	namespace, labels := snapshot.Namespaces[w.Ref.Namespace], r.Victim.Labels.Set
	switch {
	case !w.Kind.CanSurge || w.Unknown || !labels.Has(hashLabel):
		return fact.NotADeployment
	case w.Recreate:
		return fact.Recreate
	case w.MaxSurge != nil && cluster.Scaled(w.MaxSurge, w.Desired, true) < 1:
		return fact.MaxSurgeIsZero
	}
	if claim := r.Unshared(); claim != "" {
		return fact.UnsharedClaim(claim)
	}
	for _, key := range namespace.HashServices {
		if snapshot.Services.Get(key).Selector.AsSelectorPreValidated().Matches(labels) {
			return fact.SelectsOnHash("Service", key.Name)
		}
	}
	released := maps.Clone(labels)
	delete(released, hashLabel)
	for _, budget := range slices.Concat(namespace.BudgetsOf(labels), namespace.BudgetsOf(released)) {
		if budget.Selector.Matches(labels) != budget.Selector.Matches(released) {
			return fact.SelectsOnHash("PodDisruptionBudget", budget.Name)
		}
	}
	return ""
}

// chooseStrategy settles how the pod moves, as far as that does not depend on room for it.
func (c *candidate) chooseStrategy() {
	asked := cmp.Or(c.marks.Strategy, string(c.planner.Policy.Strategy))
	c.asked = state.Strategy(strings.ToLower(asked))
	if c.asked != state.Auto && c.asked != state.Surge {
		c.evict("")
		return
	}
	noSurge := cannotSurge(c.planner.Cluster, c.owner, c.Replacement)
	if noSurge == "" && c.asked == state.Auto && c.planner.NoSurge {
		noSurge = fact.MayNotPatchPods
	}
	if noSurge != "" {
		c.evict(noSurge)
		return
	}
	c.strategy = state.Surge
	moments := []scheduling.Moment{scheduling.Released}
	if c.mayEvictInstead() && !c.mustLeave() {
		// auto changes how a pod moves and not which pods do, so the move must be right as an eviction too.
		moments = append(c.Moments(), scheduling.Released)
	}
	c.checkAt(moments...)
}

func (c *candidate) evict(noSurge fact.NoSurge) {
	c.strategy = state.Evict
	c.noSurge = noSurge
	c.checkAt(c.Moments()...)
}

// checkAt sets the moments at which the replacement must fit, and forgets what was worked out for others.
func (c *candidate) checkAt(moments ...scheduling.Moment) {
	c.checks, c.alike, c.targets = nil, nil, nil
	for _, moment := range moments {
		c.checks = append(c.checks, c.At(moment))
	}
}

// mayEvictInstead reports whether the strategy auto has picked a surge, and an eviction would do too.
func (c *candidate) mayEvictInstead() bool {
	isByChoice := c.asked == state.Auto && c.strategy == state.Surge
	return isByChoice && (c.mustLeave() || !c.app.IsSingle())
}

// lackOfRoomForBoth says why to try an eviction, where what holds a surge may be only that the old pod stays meanwhile.
func (c *candidate) lackOfRoomForBoth(obstacle fact.Obstacle) fact.NoSurge {
	if !c.mayEvictInstead() {
		return ""
	}
	switch obstacle.(type) {
	case fact.NoTarget, fact.BadNodeRisk, fact.Outvoted:
		return fact.NoNodeWhileBothRun
	case fact.QuotaHeldBySurge:
		return ""
	}
	if fact.Why(obstacle).Code == reason.QuotaExceeded {
		return fact.NoQuotaForBoth
	}
	return ""
}

// missesSurge reports whether the reader of an obstacle to an eviction would expect a surge to get round it.
func (c *candidate) missesSurge(obstacle fact.Obstacle) bool {
	switch obstacle.(type) {
	case fact.SoleReplica:
		return true
	case fact.BudgetAllowsNone, fact.StartFailed:
		return c.asked == state.Surge || c.mustLeave()
	default:
		return c.asked == state.Surge
	}
}

// quotaLag is how long a ResourceQuota may go on counting a pod that is gone.
const quotaLag = 5 * time.Second

// surgeMayHoldQuota reports whether a quota may be full only of the extra pod of a surge in flight, or of the last one.
func (p *planner) surgeMayHoldQuota(namespace string) bool {
	if p.underWay.surgesIn[namespace] {
		return true
	}
	for _, move := range slices.Backward(p.Journal.Recent) {
		if move.Workload.Namespace != namespace || move.Strategy != state.Surge {
			continue
		}
		// That pod is another workload's, and no selector names it.
		p.selectors = append(p.selectors, labels.Everything())
		old := p.Cluster.Pods.Get(cluster.Key{Namespace: namespace, Name: move.Pod})
		return old != nil && old.Terminating || p.before(move.Ended.Add(quotaLag))
	}
	return false
}

func (c *candidate) unusableStrategy() fact.Obstacle {
	switch {
	case c.asked != state.Auto && c.asked != state.Evict && c.asked != state.Surge:
		return fact.UnknownStrategy{Strategy: c.asked}
	case c.strategy == state.Surge && c.planner.NoSurge:
		return fact.SurgeNotPermitted{}
	}
	return nil
}
