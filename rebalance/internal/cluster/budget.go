package cluster

import (
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/reason"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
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
	// DeniesQuorum is true if its mark says that it is no sign that its pods need a majority.
	DeniesQuorum bool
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
		DeniesQuorum:   strings.EqualFold(pdb.Annotations[mark.QuorumKey], "false"),
		Stale:          pdb.Status.ObservedGeneration < pdb.Generation,
		Allowed:        int(pdb.Status.DisruptionsAllowed),
		Healthy:        int(pdb.Status.CurrentHealthy),
		DesiredHealthy: int(pdb.Status.DesiredHealthy),
		Expected:       int(pdb.Status.ExpectedPods),
	}
}

// BudgetForm is the way in which a budget's spec says what it wants.
type BudgetForm int

// The forms.
const (
	// BudgetFloor has minAvailable. However high that is, starting the new pod first keeps to it.
	BudgetFloor BudgetForm = iota + 1
	// BudgetLimit has a maxUnavailable above 0.
	BudgetLimit
	// BudgetVeto has a maxUnavailable of 0 or 0%, with which its owner says that no pod may be taken.
	BudgetVeto
	// BudgetWithoutNumber has neither. The disruption controller then expects no pods, and never allows a disruption.
	BudgetWithoutNumber
)

// Form returns the form of the budget's spec.
func (b *Budget) Form() BudgetForm {
	switch {
	case b.MaxUnavailable != nil && Scaled(b.MaxUnavailable, 100, true) == 0:
		return BudgetVeto
	case b.MaxUnavailable != nil:
		return BudgetLimit
	case b.MinAvailable != nil:
		return BudgetFloor
	}
	return BudgetWithoutNumber
}

// Keeps returns how many of that many pods the spec wants healthy. It rounds as the disruption controller does.
func (b *Budget) Keeps(pods int) int {
	if b.MaxUnavailable != nil {
		return max(0, pods-Scaled(b.MaxUnavailable, pods, true))
	}
	return Scaled(b.MinAvailable, pods, true)
}

// AllowedAfter returns how many disruptions the status would allow if that many
// more of its pods were healthy. The change is negative for pods that have gone.
func (b *Budget) AllowedAfter(healthyChange int) int {
	if healthyChange <= 0 {
		return max(0, b.Allowed+healthyChange)
	}
	// In both cases the disruption controller allows nothing, however many pods are healthy.
	if b.Failing || b.Expected == 0 {
		return 0
	}
	missing := max(0, b.DesiredHealthy-b.Healthy)
	return max(0, b.Allowed+healthyChange-missing)
}

// EvictionRefusal returns why the Eviction API would refuse a pod, or "" if it would let it go.
// The budgets are those that select the pod, and healthyChange is as for AllowedAfter.
func EvictionRefusal(pod *Pod, budgets []*Budget, healthyChange int) reason.Code {
	if pod.Starting || pod.Terminating || len(budgets) == 0 {
		return ""
	}
	if len(budgets) > 1 {
		return reason.BudgetOverlap
	}
	budget := budgets[0]
	switch {
	case !pod.Ready && budget.letsUnreadyPodsGo(healthyChange):
		return ""
	case budget.Stale:
		return reason.BudgetStale
	case budget.AllowedAfter(healthyChange) == 0:
		return reason.BudgetExhausted
	}
	return ""
}

func (b *Budget) letsUnreadyPodsGo(healthyChange int) bool {
	if b.EvictsUnready {
		return true
	}
	return b.DesiredHealthy > 0 && b.Healthy+healthyChange >= b.DesiredHealthy
}

// Coverage is what a budget's spec means for the pods that it selects, once all of them are well.
type Coverage struct {
	// Wanted is how many pods it wants healthy, and Most how many can ever be.
	Wanted, Most int
	// BlocksAll is true if it allows no eviction even then.
	BlocksAll bool
	// WholeWorkloads is true if it selects whole workloads and nothing else, as maxUnavailable requires.
	WholeWorkloads bool
	// PartOfWorkload is true if it selects only some pods of a workload.
	PartOfWorkload bool
	// UnknownController is true if it selects pods of a controller that respread does not know.
	UnknownController bool
}

// Coverage judges a budget by its spec, since its status comes and goes. The pods
// are those that it selects and that are not terminating.
func (s *Snapshot) Coverage(budget *Budget, pods []*Pod) Coverage {
	selected := map[*Workload]int{}
	for _, pod := range pods {
		selected[s.WorkloadOf(pod)]++
	}
	coverage := Coverage{WholeWorkloads: true}
	// The disruption controller counts from the controllers' scales, and not from the pods.
	expected := 0
	for workload, count := range selected {
		if workload == nil {
			coverage.Most += count
			coverage.WholeWorkloads = false
			continue
		}
		expected += workload.Desired
		if workload.Unknown {
			coverage.UnknownController = true
		}
		if count == len(workload.Replicas) {
			coverage.Most += workload.Desired
		} else {
			coverage.Most += count
			coverage.WholeWorkloads = false
			coverage.PartOfWorkload = true
		}
	}
	coverage.Wanted = budget.Keeps(expected)
	// With no scale to count from, only a whole number in minAvailable works.
	countsPods := budget.MinAvailable != nil && budget.MinAvailable.Type == intstr.Int
	expectsNone := budget.Form() == BudgetWithoutNumber || expected == 0 && !countsPods
	coverage.BlocksAll = coverage.Wanted >= coverage.Most || expectsNone || budget.Failing
	return coverage
}

// Scaled resolves a number or percentage. None, or one that the API server would have refused, counts as 0.
func Scaled(value *intstr.IntOrString, total int, roundUp bool) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, total, roundUp)
	return n
}
