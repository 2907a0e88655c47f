package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// CannotSurge says why a replacement cannot start beside its victim, or "".
func CannotSurge(snapshot *cluster.Snapshot, w *cluster.Workload, r *scheduling.Replacement) string {
	namespace, labels := snapshot.Namespaces[w.Ref.Namespace], r.Victim.Labels.Set
	switch {
	case !w.Kind.CanSurge || w.Unknown || !labels.Has(hashLabel):
		return "only a Deployment can have an extra pod"
	case w.Recreate:
		return "its strategy is Recreate"
	case w.MaxSurge != nil && cluster.Scaled(w.MaxSurge, w.Desired, true) < 1:
		return "its maxSurge is 0"
	}
	if claim := r.Unshared(); claim != "" {
		return "two pods cannot share claim " + claim
	}
	for _, key := range namespace.HashServices {
		if snapshot.Services[key].Selector.AsSelectorPreValidated().Matches(labels) {
			return "Service " + key.Name + " selects on " + hashLabel
		}
	}
	released := maps.Clone(labels)
	delete(released, hashLabel)
	for _, budget := range slices.Concat(namespace.BudgetsOf(labels), namespace.BudgetsOf(released)) {
		if budget.Selector.Matches(labels) != budget.Selector.Matches(released) {
			return "PodDisruptionBudget " + budget.Name + " selects on " + hashLabel
		}
	}
	return ""
}

// NoSurgeNote ends the sentence about a move that is an eviction for that reason. It is "" for no reason.
func NoSurgeNote(noSurge string) string {
	if noSurge == "" {
		return ""
	}
	return " (no surge: " + noSurge + ")"
}

// chooseStrategy settles how the pod moves, as far as that does not depend on room for it.
func (c *candidate) chooseStrategy() {
	c.asked = state.Strategy(strings.ToLower(cmp.Or(c.marks.Strategy, string(c.planner.Policy.Strategy))))
	if c.asked != state.Auto && c.asked != state.Surge {
		c.evictInstead("")
		return
	}
	noSurge := CannotSurge(c.planner.Cluster, c.owner, c.Replacement)
	if noSurge == "" && c.asked == state.Auto && c.planner.NoSurge {
		noSurge = "respread has no RBAC permission to patch pods"
	}
	if noSurge != "" {
		c.evictInstead(noSurge)
		return
	}
	c.strategy = state.Surge
	moments := []scheduling.Moment{scheduling.Released}
	if c.asked == state.Auto {
		// auto changes how a pod moves and not which pods do, so the move must be right as an eviction too.
		moments = append(c.Moments(), scheduling.Released)
	}
	c.checkAt(moments)
}

func (c *candidate) evictInstead(noSurge string) {
	c.strategy, c.noSurge = state.Evict, noSurge
	c.checkAt(c.Moments())
}

// checkAt sets the moments at which the replacement must fit, and forgets what was worked out for others.
func (c *candidate) checkAt(moments []scheduling.Moment) {
	c.checks, c.alike, c.targets = nil, nil, nil
	for _, moment := range moments {
		c.checks = append(c.checks, c.At(moment))
	}
}

// surgesByChoice reports whether the strategy auto has picked a surge.
func (c *candidate) surgesByChoice() bool { return c.asked == state.Auto && c.strategy == state.Surge }

// shouldEvictInstead reports whether what holds a surge may be only that the old pod stays meanwhile.
func (c *candidate) shouldEvictInstead(why reason.Why) bool {
	if !c.surgesByChoice() {
		return false
	}
	switch why.Code {
	case reason.QuotaExceeded:
		return !c.planner.lastSurgeHoldsQuota(c.Victim.Namespace)
	case reason.NoTarget, reason.BadNodeRisk, reason.Outvoted:
		return true
	default:
		return false
	}
}

func lackOfRoom(why reason.Why) string {
	if why.Code == reason.QuotaExceeded {
		return "a ResourceQuota has no room for both pods"
	}
	return "the new pod can get to a better node only once the old one is leaving"
}

// quotaLag is how long a ResourceQuota may go on counting a pod that is gone.
const quotaLag = 5 * time.Second

// lastSurgeHoldsQuota reports whether a quota may be full only of the spare pod of the namespace's last surge.
func (p *planner) lastSurgeHoldsQuota(namespace string) bool {
	for _, move := range slices.Backward(p.Journal.Recent) {
		if move.Workload.Namespace != namespace || move.Strategy != state.Surge {
			continue
		}
		old := p.Cluster.Pods[cluster.Key{Namespace: namespace, Name: move.Pod}]
		return old != nil && old.Terminating || p.before(move.Ended.Add(quotaLag))
	}
	return false
}

func (c *candidate) unusableStrategy() reason.Why {
	switch {
	case c.asked != state.Auto && c.asked != state.Evict && c.asked != state.Surge:
		return reason.UnknownStrategy.Because("%s is %q, and must be %s, %s or %s", mark.StrategyKey, c.asked, state.Auto, state.Evict, state.Surge)
	case c.strategy == state.Surge && c.planner.NoSurge:
		return reason.SurgeNotPermitted.Because("%s asks for a surge, and respread has no RBAC permission to patch pods", mark.StrategyKey)
	}
	return reason.Why{}
}
