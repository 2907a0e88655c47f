package audit

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

func (s *subject) newBudgetFix() Fix {
	switch {
	case len(s.unready) > 0:
		return advice("Once all replicas are Ready, create a PodDisruptionBudget with maxUnavailable: 1. Now it would block drains.")
	case s.Group != nil:
		return advice("Create one PodDisruptionBudget that selects the pods of all members, with maxUnavailable: 1.")
	case s.Kind.Custom:
		return advice("Create a PodDisruptionBudget with maxUnavailable: 1.")
	case s.template == nil:
		return advice("Create a PodDisruptionBudget with maxUnavailable: 1. For a manifest, add the %s to the dump.", s.Ref.Kind)
	case s.Owner.Kind != "": // A second one, made by the owner later, would block every drain.
		return advice("Have its owner, %s %s, create a PodDisruptionBudget, or else create one with maxUnavailable: 1.", s.Owner.Kind, s.Owner.Name)
	}
	selector := s.exactSelector()
	if selector == nil {
		return advice("Give its pods a label that no others have, and select that in a PodDisruptionBudget with maxUnavailable: 1.")
	}

	summary := "Create a PodDisruptionBudget that lets drains go on, a little at a time."
	metadata := fields{"name": s.freeBudgetName(), "namespace": s.Ref.Namespace}
	if s.budgetWouldImplyQuorum() {
		metadata["annotations"] = noQuorumAnnotation
		summary += " " + noQuorumNote
	}
	spec := fields{"selector": selector, "maxUnavailable": s.disruptionsFor(s.Desired)}
	if !s.KeepsNames() { // There an unready member may be catching up, and hold data.
		spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
	}
	manifest := fields{"apiVersion": "policy/v1", "kind": cluster.Budgets.Name, "metadata": metadata, "spec": spec}
	return Fix{Summary: summary, Command: createCommand(manifest)}
}

// A budget that keeps most of a StatefulSet up is taken as a sign that it needs a majority. One that
// the audit wrote says nothing of the kind, and so has this annotation.
var noQuorumAnnotation = fields{mark.QuorumKey: "false"}

const noQuorumNote = "If the workload needs a majority of its replicas, leave out the annotation " + mark.QuorumKey + ", and respread will check that too."

func (s *subject) budgetWouldImplyQuorum() bool {
	return s.cluster.BudgetDecidesQuorum(s.Workload) && s.cluster.Majority(s.Workload) == 0
}

// exactSelector returns one for the workload's pods and no others, or nil.
func (s *subject) exactSelector() *metav1.LabelSelector {
	own := s.Selector()
	if !s.selectsStrangers(own) {
		return own
	}
	narrowed := cmp.Or(own, &metav1.LabelSelector{})
	for key, value := range s.template.Labels {
		metav1.AddLabelToSelector(narrowed, key, value)
	}
	if s.selectsStrangers(narrowed) {
		return nil
	}
	return narrowed
}

func (s *subject) selectsStrangers(selector *metav1.LabelSelector) bool {
	term := cluster.Term{Selector: selectors.Parse(selector), Namespaces: []string{s.Ref.Namespace}}
	for pod := range s.cluster.SelectedPods(term) {
		own := s.cluster.WorkloadOf(pod) == s.Workload || slices.Contains(s.Released, pod)
		if !own && !pod.Terminating {
			return true
		}
	}
	return false
}

func (s *subject) freeBudgetName() string {
	byName := func(b *cluster.Budget, name string) int { return cmp.Compare(b.Name, name) }
	for name := s.Ref.Name; ; name += "-pods" {
		if _, taken := slices.BinarySearchFunc(s.namespace().Budgets, name, byName); !taken {
			return name
		}
	}
}

// disruptionsFor returns a maxUnavailable that is never 0: percentages round up.
func (s *subject) disruptionsFor(replicas int) intstr.IntOrString {
	if replicas > 10 && !s.KeepsNames() {
		return intstr.FromString("10%")
	}
	return intstr.FromInt32(1)
}

const controllerMayRely = "the pods' own controller may rely on it"

// reasonToKeep returns a sign that a budget must stay as it is, or "".
func (s *subject) reasonToKeep(b *budget) string {
	switch {
	case b.Owner.Kind != "":
		return fmt.Sprintf("%s %s manages it", b.Owner.Kind, b.Owner.Name)
	case b.PartOfWorkload:
		return "it selects only some of a workload's pods, such as a primary"
	case s.template != nil && !b.Selector.Matches(labels.Set(s.template.Labels)):
		return "it selects on a label that a pod gets later, such as a primary's"
	case s.Unknown:
		return controllerMayRely
	}
	return ""
}

// loosenBudgetFix is for a budget that blocks all evictions.
func (s *subject) loosenBudgetFix(b *budget) Fix {
	keep := s.reasonToKeep(b)
	if keep == "" && b.UnknownController {
		keep = controllerMayRely
	}
	switch {
	case keep != "":
		return advice("Leave the budget as it is: %s. Before a drain, move the pod off the node as the application's manual says, for example by a switchover.", keep)
	case b.Most == 1 && b.Form() == cluster.BudgetWithoutNumber:
		return advice("Give it maxUnavailable: 1 if a drain may cause a short outage. A second replica alone would not help.")
	case b.Most == 1:
		return advice("Run a second replica if the application allows it. Otherwise any drain is a short outage, which the budget leaves to a person to time.")
	case b.Most < b.Wanted:
		return advice("It asks for more pods than there are. Run more than %d, or lower the budget if fewer will do.", b.Wanted)
	case s.KeepsNames() && b.Most == 2, s.cluster.Majority(s.Workload) >= b.Most:
		return advice("Add a third member. Allow one of two to be unavailable only if the application needs no majority.")
	case len(s.unready) > 0:
		return advice("Once all replicas are Ready, give it maxUnavailable: 1. Now that would still block drains.")
	}

	summary := "Let a drain take a pod."
	if s.surgeKeepsTo(b) {
		summary += fmt.Sprintf(" If the budget must stay, set %s: %s on the workload. respread then moves a replica by starting the new one first, "+
			"which by default it does not do under such a budget.", mark.StrategyKey, state.Surge)
	}
	patch := fields{"spec": fields{"minAvailable": nil, "maxUnavailable": s.disruptionsFor(b.Most)}}
	if !b.WholeWorkloads {
		patch["spec"] = fields{"minAvailable": b.Most - 1, "maxUnavailable": nil}
	}
	if s.budgetWouldImplyQuorum() {
		patch["metadata"] = fields{"annotations": noQuorumAnnotation}
		summary += " " + noQuorumNote
	}
	return Fix{Summary: summary, Command: patchCommand("pdb", b.Key, patch)}
}

// surgeKeepsTo reports whether one extra pod would make a budget allow an eviction, and the workload can have that pod.
func (s *subject) surgeKeepsTo(b *budget) bool {
	if b.Wanted != b.Most || s.Desired < 2 || s.replacement == nil {
		return false
	}
	return planner.CannotSurge(s.cluster.Snapshot, s.Workload, s.replacement) == ""
}
