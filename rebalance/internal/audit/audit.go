// Package audit says what the loss of a node or zone would take out, what is
// weak in each workload, and how to fix that for good. Like the planner it is
// pure: the same snapshot gives the same report.
package audit

import (
	"cmp"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// checks each ask one question. Findings of one severity and workload come in this order.
var checks = []func(*subject) *Finding{
	(*subject).checkOutage,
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
	// Layouts has one for each group, and each workload that is in none.
	Layouts []planner.Layout
	// Notes tell of marks that were not understood.
	Notes []string
}

// Run audits workloads, given the plan for them.
func Run(in planner.Input, plan planner.Plan, workloads []*cluster.Workload) Result {
	return newAuditor(in).run(plan, workloads)
}

func (a *auditor) run(plan planner.Plan, workloads []*cluster.Workload) Result {
	units := a.sortIntoUnits(plan, workloads)
	var findings []Finding
	for _, u := range units {
		for _, s := range u.audited {
			findings = append(findings, s.check()...)
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(a.Severity.rank()-b.Severity.rank(), cluster.CompareWorkloads(a.Workload, b.Workload))
	})
	return Result{Losses: a.losses(units), Findings: findings, Layouts: a.layouts(plan, units), Notes: a.notes}
}

func (s *subject) check() (findings []Finding) {
	s.prepare()
	defer func() { s.workings = nil }()
	own := s.accepted(s.Workload)
	for _, check := range checks {
		finding := check(s)
		if finding == nil {
			continue
		}
		finding.Accepted = slices.Contains(own, finding.Code) || finding.Group != "" &&
			slices.ContainsFunc(s.Members(), func(member *cluster.Workload) bool { return slices.Contains(s.accepted(member), finding.Code) })
		findings = append(findings, *finding)
	}
	return findings
}

// auditor holds what the checks of all workloads share.
type auditor struct {
	cluster      *scheduling.Cluster
	now          time.Time
	nodes, zones *nodeset.Level
	// owners gives the workload of each replica, critical or not.
	owners map[*cluster.Pod]*cluster.Workload
	// byZone has the nodes in no zone, and then those of each.
	byZone []nodeset.Set
	// anywhere is the pool of a pod of which nothing is known.
	anywhere *pool
	// inService includes virtual nodes, which anywhere.open does not. onDemand is those of them that are not spot nodes.
	ready, inService, onDemand nodeset.Set
	// reserved gives, for each list of tolerations, the nodes that have a reservingTaint.
	reserved map[string]nodeset.Set
	// budgets gives those that select each pod.
	budgets map[*cluster.Pod][]*budget
	// evicted gives, for the owner of pods that were evicted from nodes that are down, those nodes.
	evicted map[cluster.Key][]string
	// singles lists the audited workloads that have their only replica on each node.
	singles map[*cluster.Host][]*cluster.Workload
	// labelKeys are the keys that any node has, and suggestions the nearest of them to each that none has.
	labelKeys   map[string]bool
	suggestions map[string]string
	misspelt    map[Code]bool
	notes       []string
}

func newAuditor(in planner.Input) *auditor {
	snapshot := in.Cluster
	a := &auditor{
		cluster:     scheduling.New(snapshot),
		now:         in.Now,
		owners:      make(map[*cluster.Pod]*cluster.Workload, len(snapshot.Pods)),
		singles:     map[*cluster.Host][]*cluster.Workload{},
		labelKeys:   map[string]bool{},
		suggestions: map[string]string{},
		reserved:    map[string]nodeset.Set{},
		misspelt:    map[Code]bool{},
	}
	a.cluster.Schedulers = in.Policy.SchedulerNames
	a.nodes, a.zones = a.cluster.Level(nodeset.EachNode), a.cluster.Zones()
	for _, workload := range snapshot.Workloads {
		for _, pod := range workload.Replicas {
			a.owners[pod] = workload
		}
	}
	for _, host := range snapshot.Hosts {
		for key := range host.Labels {
			a.labelKeys[key] = true
		}
	}
	a.indexNodes()
	a.indexBudgets()
	a.indexEvicted()
	return a
}

// alone reports whether the cluster has one node, where nothing can be spread or fail over.
func (a *auditor) alone() bool { return len(a.cluster.Hosts) < 2 }
