package planner

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// toAllow ends the sentence of each hold that consent lifts.
const toAllow = "; to allow the move, set " + mark.MovableKey + `: "true" or use --movable-selector`

// Movable reports whether the user has agreed to lose what a restart of a workload's replica loses.
func (in Input) Movable(w *cluster.Workload, pod *cluster.Pod) bool {
	if answer := in.Cluster.MarksOf(w, pod).Movable; answer != "" {
		return answer.Yes()
	}
	// One set, so that a selector such as app!=kafka cannot match by what the workload alone lacks.
	selector := in.Policy.MovableSelector
	return selector != nil && selector.Matches(labels.Merge(w.Labels.Set, pod.Labels.Set))
}

func (c *candidate) excluded() reason.Why {
	return c.planner.Exclusion(c.owner)
}

func (c *candidate) optOut() reason.Why {
	switch until := c.Victim.Created.Add(c.Victim.Started + c.marks.Protected); {
	case c.Victim.Marks.OptOut != "":
		return reason.OptedOut.Because("pod %s is marked %s", c.Victim.Name, c.Victim.Marks.OptOut)
	case c.owner.Marks.OptOut != "":
		return reason.OptedOut.Because("the %s is marked %s", c.owner.Ref.Kind, c.owner.Marks.OptOut)
	case c.marks.OptOut != "":
		return reason.OptedOut.Because("namespace %s is marked %s", c.Victim.Namespace, c.marks.OptOut)
	case c.marks.Protected > 0 && c.planner.before(until):
		return reason.OptedOut.Because("%s protects pod %s until %s", mark.ProtectedKey, c.Victim.Name, stamp(until))
	}
	return reason.Why{}
}

func (c *candidate) draining() reason.Why {
	switch {
	case c.Source.Removal != "":
		return reason.SourceDraining.Because("node %s has %s, so its pods are about to move anyway", c.Source.Name, c.Source.Removal)
	case c.Source.Cordoned:
		return reason.SourceDraining.Because("node %s is cordoned, so its pods are someone else's to move", c.Source.Name)
	}
	return reason.Why{}
}

func (c *candidate) restartsOthers() reason.Why {
	if key := c.marks.RestartsOthers; key != "" {
		return reason.RestartsOthers.Because("pod %s has the label %s, and its eviction would restart its whole group", c.Victim.Name, key)
	}
	return reason.Why{}
}

// needsConsent finds what a restart would lose, or may.
func (c *candidate) needsConsent() reason.Why {
	// Consent for a whole namespace is not meant for a task whose work a restart would lose.
	if policy := c.Pod.Spec.RestartPolicy; c.owner.Unknown && policy != "" && policy != corev1.RestartPolicyAlways && !c.Victim.Marks.Movable.Yes() {
		return reason.UnknownController.Because("pod %s runs to completion, and its %s may not replace it; to allow the move, set %s on the pod itself", c.Victim.Name, c.owner.Ref.Kind, mark.MovableKey)
	}
	if c.movable {
		return reason.Why{}
	}
	switch host, scratch := c.HostData(), c.ScratchData(); {
	case c.owner.Unknown:
		return unknownController(c.owner)
	case c.owner.OnDelete:
		return reason.OnDelete.Because("its update strategy is OnDelete, which says that its pods must not be restarted unattended%s", toAllow)
	case host != "":
		return reason.HostPath.Because("pod %s can write to %s, and that data would stay on node %s%s", c.Victim.Name, host, c.Source.Name, toAllow)
	case scratch != "":
		return reason.EmptyDir.Because("pod %s has no PersistentVolumeClaim and can write to %s, so its data would be lost%s", c.Victim.Name, scratch, toAllow)
	}
	return reason.Why{}
}

func (c *candidate) freshClaims() reason.Why {
	if c.owner.FreshClaims {
		return reason.Unpredictable.Because("its controller deletes the PersistentVolumeClaims of pod %s with it, and makes new ones", c.Victim.Name)
	}
	return reason.Why{}
}

func unknownController(w *cluster.Workload) reason.Why {
	return reason.UnknownController.Because("its pods belong to a %s, and respread cannot tell what that does when one is evicted; "+
		`to allow the move, set %s: "true" on its pods or namespace, or use --movable-selector`, w.Ref.Kind, mark.MovableKey)
}

func (c *candidate) primary() reason.Why {
	if mark := c.planner.primaryMark(c.subject, replica{c.Victim, c.owner}); mark != "" {
		return reason.Primary.Because("pod %s is a primary (%s), and its eviction would force a failover", c.Victim.Name, mark)
	}
	return reason.Why{}
}

// primaryMark returns what makes a pod a primary, or "".
func (p *planner) primaryMark(s *subject, pod replica) string {
	for _, selector := range p.Policy.PrimarySelectors {
		if selector.Matches(pod.Labels.Set) {
			return selector.String()
		}
	}
	key := mark.Primary.In(pod.Labels.Set)
	if key == "" {
		return ""
	}
	// There is one primary, so a plain role that others have too says something else.
	for r := range s.replicas {
		peer := r.owner == pod.owner || len(pod.owner.Replicas) == 1
		if key == mark.PlainRoleKey && peer && r != pod && r.Labels.Get(key) == pod.Labels.Get(key) {
			return ""
		}
	}
	return key + "=" + pod.Labels.Get(key)
}

func (c *candidate) budgetHold() reason.Why {
	budgets := c.namespace().BudgetsOf(c.Victim.Labels.Set)
	if len(budgets) == 0 {
		return reason.Why{}
	}
	budget := budgets[0]
	// A surge brings one more healthy pod before it takes one. Unless it was asked for by name, the budget is still a veto.
	coveredBySurge := c.asked == state.Surge && c.strategy == state.Surge && budget.Expected > 0 && budget.Healthy >= budget.DesiredHealthy && !budget.Failing
	switch {
	case len(budgets) > 1:
		return reason.BudgetOverlap.Because("PodDisruptionBudgets %s and %s both select pod %s, and the API server evicts no such pod", budget.Name, budgets[1].Name, c.Victim.Name)
	case budget.Stale:
		return reason.BudgetStale.Because("the status of PodDisruptionBudget %s is older than its spec", budget.Name)
	case budget.Allowed < 1 && !coveredBySurge:
		return reason.BudgetExhausted.Because("PodDisruptionBudget %s allows no disruption: %d pods are healthy and it needs %d", budget.Name, budget.Healthy, budget.DesiredHealthy)
	}
	return reason.Why{}
}
