package cluster

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster/selectors"
)

// Budget is the record of a PodDisruptionBudget.
type Budget struct {
	Key
	// Owner is its controller, or else its first owner: an operator need not claim to control it.
	Owner                        Owner
	Selector                     labels.Selector
	MinAvailable, MaxUnavailable *intstr.IntOrString
	// Stale is true while the status describes an older spec.
	Stale bool
	// Failing is true while the disruption controller cannot work the status out.
	Failing bool
	// EvictsUnready is true if it lets any pod that is not Ready go.
	EvictsUnready bool
	// Allowed, Healthy, DesiredHealthy and Expected are the status's counts of pods.
	Allowed, Healthy, DesiredHealthy, Expected int
}

func newBudget(pdb *policyv1.PodDisruptionBudget) *Budget {
	condition := meta.FindStatusCondition(pdb.Status.Conditions, policyv1.DisruptionAllowedCondition)
	owner := ownerOf(pdb)
	if refs := pdb.OwnerReferences; owner.Kind == "" && len(refs) > 0 {
		owner = Owner{Kind: refs[0].Kind, Name: refs[0].Name, UID: refs[0].UID}
	}
	return &Budget{
		Owner:          owner,
		Failing:        condition != nil && condition.Reason == policyv1.SyncFailedReason,
		Key:            KeyOf(pdb),
		Selector:       selectors.Parse(pdb.Spec.Selector),
		MinAvailable:   pdb.Spec.MinAvailable,
		MaxUnavailable: pdb.Spec.MaxUnavailable,
		EvictsUnready:  ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
		Stale:          pdb.Status.ObservedGeneration < pdb.Generation,
		Allowed:        int(pdb.Status.DisruptionsAllowed),
		Healthy:        int(pdb.Status.CurrentHealthy),
		DesiredHealthy: int(pdb.Status.DesiredHealthy),
		Expected:       int(pdb.Status.ExpectedPods),
	}
}

// Keeps returns how many of that many pods a budget keeps up. It rounds as the disruption controller does.
func (b *Budget) Keeps(pods int) int {
	if b.MaxUnavailable != nil {
		return pods - Scaled(b.MaxUnavailable, pods, true)
	}
	return Scaled(b.MinAvailable, pods, true)
}

// Scaled resolves a number or percentage. None, or one that the API server would have refused, counts as 0.
func Scaled(value *intstr.IntOrString, total int, roundUp bool) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, total, roundUp)
	return n
}
