package rebalance

import (
	"fmt"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/audit"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/state"
)

// Audit is what failures would cost the critical workloads, and their weaknesses. Both lists have the worst first.
type Audit struct {
	// Time is the moment at which the cluster was judged.
	Time time.Time `json:"time"`
	// Workloads counts those that were audited.
	Workloads int       `json:"workloads"`
	Losses    []Loss    `json:"losses"`
	Findings  []Finding `json:"findings"`
	// NotCritical counts the co-located workloads that were passed over.
	NotCritical int `json:"notCritical"`
}

// Report is an audit with what it takes to draw it.
type Report struct {
	Audit
	Plan Plan
	// Layouts has one for each workload that was audited, or for its group.
	Layouts []Layout
	// Recent holds the journal's moves of those workloads, the newest first.
	Recent []state.Move
	// Notes tell of marks that were not understood, and of the group of a single workload.
	Notes []string
}

type (
	// Loss is what would follow if one node or zone failed now.
	Loss = audit.Loss
	// Finding is one weakness of one workload.
	Finding = audit.Finding
	// FindingCode names a kind of finding.
	FindingCode = audit.Code
	// Fix is how to be rid of a finding for good.
	Fix = audit.Fix
	// Severity is how much a finding matters.
	Severity = audit.Severity
)

// The severities.
const (
	SeverityHigh   = audit.High
	SeverityMedium = audit.Medium
	SeverityLow    = audit.Low
)

// The codes of findings, which docs/reference/audit.md describes.
const (
	FindingNodeDown           = audit.NodeDown
	FindingCoLocated          = audit.CoLocated
	FindingMajorityInOnePlace = audit.MajorityInOnePlace
	FindingCannotReschedule   = audit.CannotReschedule
	FindingSingleReplica      = audit.SingleReplica
	FindingAllOnSpot          = audit.AllOnSpot
	FindingUnknownTopologyKey = audit.UnknownTopologyKey
	FindingNoSpreadRule       = audit.NoSpreadRule
	FindingNeverFailsOver     = audit.NeverFailsOver
	FindingSlowFailover       = audit.SlowFailover
	FindingNoBudget           = audit.NoBudget
	FindingBudgetBlocksAll    = audit.BudgetBlocksAll
	FindingOverlappingBudgets = audit.OverlappingBudgets
)

// Severities lists the severities, the worst first.
func Severities() []Severity { return audit.Severities() }

// Audit judges the critical workloads of one namespace, or of all if that is "".
func (s *Snapshot) Audit(policy Policy, namespace string) Audit {
	return s.Report(policy, namespace).Audit
}

// Report is Audit with the plan, the layouts and the recent moves.
func (s *Snapshot) Report(policy Policy, namespace string) Report {
	in := s.input(policy)
	return s.report(policy, s.PlanIn(policy, namespace), func(w *cluster.Workload) bool {
		return (namespace == "" || w.Ref.Namespace == namespace) && w.Desired > 0 && !w.Deleting && in.Critical(w)
	})
}

// ReportOn is Report for one workload and its group, judged as if it were critical. Without a kind, the name may be a group's too.
func (s *Snapshot) ReportOn(policy Policy, workload state.Workload) (Report, error) {
	ref, err := s.Find(workload)
	found := s.cluster.Workload(ref)
	if err != nil {
		i := slices.IndexFunc(s.cluster.Workloads, func(w *cluster.Workload) bool {
			return w.Group != nil && workload == state.Workload{Namespace: w.Ref.Namespace, Name: w.Group.Name}
		})
		if i < 0 {
			return Report{}, err
		}
		found = s.cluster.Workloads[i]
	}
	wanted := func(w *cluster.Workload) bool { return w == found || w.Group != nil && w.Group == found.Group }
	if !s.input(policy).Critical(found) {
		policy.All, policy.OnlyNamespaces, policy.ExcludeNamespaces, policy.ExcludeSelector = true, []string{found.Ref.Namespace}, nil, nil
	}
	plan := s.Plan(policy)
	plan.NotCritical = 0
	plan.Moves = slices.DeleteFunc(plan.Moves, func(m Move) bool { return !wanted(s.cluster.Workload(m.Workload)) })
	plan.Holds = slices.DeleteFunc(plan.Holds, func(h Hold) bool { return !wanted(s.cluster.Workload(h.Workload)) })
	plan.Layouts = slices.DeleteFunc(plan.Layouts, func(l Layout) bool { return !wanted(s.cluster.Workload(l.Workload)) })
	report := s.report(policy, plan, wanted)
	if group := found.Group; group != nil {
		report.Notes = append(report.Notes, fmt.Sprintf("The group %s has %d members: %s.", group.Name, len(group.Members), group.Why))
	}
	return report, nil
}

func (s *Snapshot) report(policy Policy, plan Plan, wanted func(*cluster.Workload) bool) Report {
	workloads := slices.DeleteFunc(slices.Clone(s.cluster.Workloads), func(w *cluster.Workload) bool { return !wanted(w) })
	result := audit.Run(s.input(policy), plan, workloads)
	report := Report{
		Audit: Audit{Time: s.now.UTC().Truncate(time.Second), Workloads: len(workloads), Losses: result.Losses, Findings: result.Findings, NotCritical: plan.NotCritical},
		Plan:  plan, Layouts: result.Layouts, Notes: result.Notes,
	}
	for _, move := range slices.Backward(s.journal.Recent) {
		if w := s.cluster.Workload(move.Workload); w != nil && wanted(w) {
			report.Recent = append(report.Recent, move)
		}
	}
	return report
}

// Node is a node as a report shows it.
type Node struct {
	Name, Zone string
	Ready      bool
}

// Nodes lists the nodes by name.
func (s *Snapshot) Nodes() []Node {
	nodes := make([]Node, len(s.cluster.Hosts))
	for i, host := range s.cluster.Hosts {
		nodes[i] = Node{Name: host.Name, Zone: host.Zone(), Ready: host.Ready}
	}
	return nodes
}
