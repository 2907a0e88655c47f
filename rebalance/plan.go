package rebalance

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

type (
	// Plan is every move that is worth making, simulated to the end, and what is left then.
	Plan = planner.Plan
	// Move takes one replica from its node to a better one.
	Move = planner.Move
	// Hold is a workload that is left as it is, and why.
	Hold = planner.Hold
	// Layout is where a workload's replicas are before and after a plan.
	Layout = planner.Layout
	// Placement is the number of replicas on one node.
	Placement = planner.Placement
	// Explanation is one workload's next step, with a verdict on every node.
	Explanation = planner.Explanation
	// Verdict says why a node is or is not a target.
	Verdict = planner.Verdict
)

// Plan returns what Run would do.
func (s *Snapshot) Plan(policy Policy) Plan { return planner.Simulate(s.input(policy)) }

// PlanIn returns the part of the whole cluster's plan that concerns one namespace, or all of it for "".
func (s *Snapshot) PlanIn(policy Policy, namespace string) Plan {
	plan := s.Plan(policy)
	if namespace == "" {
		return plan
	}
	keepNamespace(&plan, namespace, planner.NotCritical(s.input(policy), namespace))
	return plan
}

func keepNamespace(plan *Plan, namespace string, notCritical int) {
	plan.Moves = slices.DeleteFunc(plan.Moves, func(m Move) bool { return m.Workload.Namespace != namespace })
	plan.Holds = slices.DeleteFunc(plan.Holds, func(h Hold) bool { return h.Workload.Namespace != namespace })
	plan.Layouts = slices.DeleteFunc(plan.Layouts, func(l Layout) bool { return l.Workload.Namespace != namespace })
	plan.NotCritical = notCritical
	if plan.Afterwards != nil {
		keepNamespace(plan.Afterwards, namespace, notCritical)
	}
}

// Explain judges one workload, critical or not. It is an error if there is no such workload.
func (s *Snapshot) Explain(policy Policy, workload state.Workload) (Explanation, error) {
	return planner.Explain(s.input(policy), workload)
}

// Warnings lists the namespaces and topology keys of a policy that match nothing, each with the nearest name.
func (s *Snapshot) Warnings(policy Policy) []string { return s.input(policy).Warnings() }
