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
	// Down lists the workloads that have no available replica now.
	Down []state.Workload
	// Partial is true for a dump that lacks pods, nodes or what tells which pods serve, so that no failure can be called harmless.
	Partial bool
	// Layouts has one for each workload that was audited, or for its group.
	Layouts []Layout
	// Recent holds the journal's moves of those workloads, the newest first.
	Recent []state.Move
	// Notes tell of marks that were not understood, of deletion costs that others set, and of the group of a single workload.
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

// The codes of the findings that a report shows in a way of their own.
const (
	FindingNodeDown           = audit.NodeDown
	FindingUnreadyReplicas    = audit.UnreadyReplicas
	FindingCoLocated          = audit.CoLocated
	FindingMajorityInOnePlace = audit.MajorityInOnePlace
)

// Severities lists the severities, the worst first.
func Severities() []Severity { return audit.Severities() }

// Report audits the critical workloads of one namespace, or of all if that is "".
func (s *Snapshot) Report(policy Policy, namespace string) Report {
	in := s.input(policy)
	wanted := func(w *cluster.Workload) bool {
		if namespace != "" && w.Ref.Namespace != namespace {
			return false
		}
		return w.Desired > 0 && !w.Deleting && in.Critical(w)
	}
	return s.report(policy, s.PlanIn(policy, namespace), wanted)
}

// ReportOn is Report for one workload and its group, judged as if it were critical. Without a kind, the name may be a group's too.
func (s *Snapshot) ReportOn(policy Policy, ref state.Workload) (Report, error) {
	found, err := s.findWorkloadOrGroup(ref)
	if err != nil {
		return Report{}, err
	}
	if !s.input(policy).Critical(found) {
		policy.All = true
		policy.OnlyNamespaces = []string{found.Ref.Namespace}
		policy.ExcludeNamespaces = nil
		policy.ExcludeSelector = nil
	}
	members := found.Members()
	isMember := func(w *cluster.Workload) bool { return slices.Contains(members, w) }
	isOther := func(ref state.Workload) bool { return !isMember(s.cluster.Workload(ref)) }
	plan := s.Plan(policy)
	plan.NotCritical = 0
	plan.Moves = slices.DeleteFunc(plan.Moves, func(m Move) bool { return isOther(m.Workload) })
	plan.Holds = slices.DeleteFunc(plan.Holds, func(h Hold) bool { return isOther(h.Workload) })
	plan.Layouts = slices.DeleteFunc(plan.Layouts, func(l Layout) bool { return isOther(l.Workload) })

	report := s.report(policy, plan, isMember)
	if group := found.Group; group != nil {
		report.Notes = append(report.Notes, fmt.Sprintf("The group %s has %d members: %s.", group.Name, len(group.Members), group.Why))
	}
	return report, nil
}

// findWorkloadOrGroup returns the workload of that name, or else the first member of the group of that name.
func (s *Snapshot) findWorkloadOrGroup(ref state.Workload) (*cluster.Workload, error) {
	found, err := s.Find(ref)
	if err == nil {
		return s.cluster.Workload(found), nil
	}
	for _, w := range s.cluster.Workloads {
		if ref.Kind == "" && w.Ref.Namespace == ref.Namespace && w.Group != nil && w.Group.Name == ref.Name {
			return w, nil
		}
	}
	return nil, err
}

func (s *Snapshot) report(policy Policy, plan Plan, wanted func(*cluster.Workload) bool) Report {
	var workloads []*cluster.Workload
	for _, w := range s.cluster.Workloads {
		if wanted(w) {
			workloads = append(workloads, w)
		}
	}
	result := audit.Run(s.input(policy), plan, workloads)
	report := Report{
		Audit: Audit{
			Time:        s.now.UTC().Truncate(time.Second),
			Workloads:   len(workloads),
			Losses:      result.Losses,
			Findings:    result.Findings,
			NotCritical: plan.NotCritical,
		},
		Plan:    plan,
		Down:    result.Down,
		Partial: result.Partial,
		Layouts: result.Layouts,
		Notes:   result.Notes,
	}
	for _, move := range slices.Backward(s.journal.Recent) {
		w := s.cluster.Workload(move.Workload)
		if w != nil && wanted(w) {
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
