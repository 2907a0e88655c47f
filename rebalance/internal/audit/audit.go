// Package audit says what the loss of a node or zone would take out, what is
// weak in each workload, and how to fix that for good. Like the planner it is
// pure: the same snapshot gives the same report.
//
// To add a finding, give it a Code, write a check that returns it, and list that in checks.
package audit

import (
	"cmp"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/state"
)

// checks each ask one question. Findings of one severity and workload come in this order.
var checks = []func(*subject) *Finding{
	(*subject).checkOutage,
	(*subject).checkReadiness,
	(*subject).checkFailedStart,
	(*subject).checkPlacement,
	(*subject).checkMajority,
	(*subject).checkRestart,
	(*subject).checkReplicas,
	(*subject).checkSpot,
	(*subject).checkTopologyKeys,
	(*subject).checkSpreadRules,
	(*subject).checkFailover,
	(*subject).checkBudgetExists,
	(*subject).checkBudgetAllows,
	(*subject).checkBudgetOverlap,
}

// Result is what an audit found. Losses and Findings have the worst first.
type Result struct {
	Losses   []Loss
	Findings []Finding
	// Down lists the workloads that have no available replica now, in their whole group if they have one.
	Down []state.Workload
	// Partial is true for a dump that lacks pods, nodes or what tells which pods serve, so that Losses may lack some too.
	Partial bool
	// Layouts has one for each group, and each workload that is in none.
	Layouts []planner.Layout
	// Notes tell of marks that were not understood, and of deletion costs that others set.
	Notes []string
}

// Run audits workloads, given the plan for them.
func Run(in planner.Input, plan planner.Plan, workloads []*cluster.Workload) Result {
	result := newAuditor(in).run(plan, workloads)
	result.Notes = append(result.Notes, foreignCostNotes(in, workloads)...)
	return result
}

func (a *auditor) run(plan planner.Plan, workloads []*cluster.Workload) Result {
	a.indexPlan(plan)
	a.indexSingles(workloads)
	units := a.sortIntoUnits(workloads)

	result := Result{Losses: a.losses(units), Layouts: a.layouts(plan, units), Partial: a.cluster.LacksPods()}
	for _, u := range units {
		for _, workload := range u.audited {
			result.Findings = append(result.Findings, a.newSubject(workload, u).check()...)
			if a.cluster.HidesWhoServes(workload) {
				result.Partial = true
			}
			switch {
			case a.isUnseen(workload):
				result.Partial = true
			case len(u.serving) == 0:
				result.Down = append(result.Down, workload.Ref)
			}
		}
	}
	slices.SortStableFunc(result.Findings, func(a, b Finding) int {
		return cmp.Or(a.Severity.compare(b.Severity), cluster.CompareWorkloads(a.Workload, b.Workload))
	})
	result.Notes = a.notes
	return result
}

func (s *subject) check() []Finding {
	var findings []Finding
	accepted := s.acceptedCodes(s.Workload)
	for _, check := range checks {
		finding := check(s)
		if finding == nil {
			continue
		}
		finding.Accepted = slices.Contains(accepted, finding.Code)
		if finding.Group != "" && s.groupAccepts(finding.Code) {
			finding.Accepted = true
		}
		findings = append(findings, *finding)
	}
	return findings
}

// auditor holds what the checks of all workloads share.
type auditor struct {
	in           planner.Input
	cluster      *scheduling.Cluster
	nodes, zones *nodeset.Level
	// planned is what the plan does for each workload.
	planned map[state.Workload]plannedFor

	// byZone has the nodes in no zone, and then those of each.
	byZone []nodeset.Set
	// anywhere is the pool of a pod of which nothing is known.
	anywhere *pool
	// inService includes virtual nodes, which anywhere.open does not. onDemand is those of them that are not spot nodes.
	ready, inService, onDemand nodeset.Set
	// reserved gives, for each list of tolerations, the nodes that have a reservingTaint.
	reserved map[string]nodeset.Set
	// labelKeys are the keys that any node has, and suggestions the nearest of them to each that none has.
	labelKeys   map[string]bool
	suggestions map[string]string

	// budgets gives those that select each pod.
	budgets map[*cluster.Pod][]*budget
	// evictedFrom gives, for the owner of pods that were evicted from nodes that are down, those nodes.
	evictedFrom map[cluster.Key][]string
	// singles lists the audited workloads that have their only replica on each node.
	singles map[*cluster.Host][]*cluster.Workload

	// drain judges what the webhook would do with a sole replica. It is nil until the first is found.
	drain *planner.Drain

	// misspelt has the codes of which notes already tells.
	misspelt map[Code]bool
	notes    []string
}

func newAuditor(in planner.Input) *auditor {
	a := &auditor{
		in:          in,
		cluster:     scheduling.New(in.Cluster),
		reserved:    map[string]nodeset.Set{},
		suggestions: map[string]string{},
		misspelt:    map[Code]bool{},
	}
	a.cluster.Schedulers = in.Policy.SchedulerNames
	a.nodes = a.cluster.Level(nodeset.EachNode)
	a.zones = a.cluster.Zones()
	a.indexNodes()
	a.indexBudgets()
	a.indexEvicted()
	return a
}

// hasOneNode reports whether the cluster is one in which nothing can be spread or fail over.
func (a *auditor) hasOneNode() bool { return len(a.cluster.Hosts) < 2 }

// isUnseen reports whether a dump lacks every pod of a workload, or the node of any.
func (a *auditor) isUnseen(w *cluster.Workload) bool {
	if !a.cluster.FromDump {
		return false
	}
	if w.HasNoPods() {
		return w.CreationFailure() == ""
	}
	return slices.ContainsFunc(w.Replicas, a.isOnUnknownNode)
}

func (a *auditor) isOnUnknownNode(pod *cluster.Pod) bool {
	return pod.Node != "" && a.cluster.HostOf(pod) == nil
}

// filter returns a new list.
func filter[T any](items []T, wanted func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
