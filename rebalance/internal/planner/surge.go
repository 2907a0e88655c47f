package planner

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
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

const noSurge = " (no surge: "

func (c *candidate) fallbackNote() string {
	if c.fallback == "" {
		return ""
	}
	return noSurge + c.fallback + ")"
}

func (c *candidate) unusableStrategy() reason.Why {
	switch {
	case c.strategy != state.Evict && c.strategy != state.Surge:
		return reason.UnknownStrategy.Because("%s is %q, and must be %s or %s", cluster.StrategyKey, c.strategy, state.Evict, state.Surge)
	case c.strategy == state.Surge && c.planner.NoSurge:
		return reason.SurgeNotPermitted.Because("%s asks for a surge, and respread has no RBAC permission to patch pods", cluster.StrategyKey)
	}
	return reason.Why{}
}
