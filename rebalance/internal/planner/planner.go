// Package planner decides which replica moves next, where to and how, and why the others stay.
// It has no client and no clock: the same input gives the same plan.
//
// A purpose (spread.go, drain.go, request.go) names candidates and rates nodes. For every purpose,
// choose.go takes the candidates through the guards of guards.go, which include the search for
// targets and the question of steering. Package fact puts the findings into words.
package planner

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/compare"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/internal/topology"
)

// planner holds what is worked out once for an input.
type planner struct {
	Input
	// cluster is the snapshot, with the moves that were simulated so far.
	cluster *scheduling.Cluster
	nodeHealth
	recollection
	// stopped is why nothing may move anywhere, or nil.
	stopped fact.Obstacle
	// windows holds each value of the windows mark that has been read.
	windows map[string]markedWindows
	// underWay is the moves that the new ones run beside. Only a drain has any.
	underWay underWay
	// searchFrom is the index of the node at which a search for targets starts. A simulation
	// advances it, so that on a large cluster its moves do not all go to the same few nodes.
	searchFrom int
	// skipsRanking is true if it does not matter which of many wanted nodes a pod gets.
	skipsRanking bool
	// wake is the earliest time at which a hold ends by itself.
	wake time.Time
	// searched is the nodes whose pods the searches for targets have depended on.
	searched nodeset.Set
	// selectors are for the pods of its namespace that a finding has depended on. Only a pass reads them.
	selectors []labels.Selector
	// sieve is one layout that is counted anew for each workload, since most turn out to be spread.
	sieve *topology.Layout
}

func newPlanner(in Input) *planner { return newPlannerOn(in, in.simulatedCluster()) }

// simulatedCluster returns the snapshot in a form in which pods can be moved.
func (in Input) simulatedCluster() *scheduling.Cluster {
	simulated := scheduling.New(in.Cluster)
	simulated.Schedulers = in.Policy.SchedulerNames
	return simulated
}

func newPlannerOn(in Input, simulated *scheduling.Cluster) *planner {
	p := &planner{Input: in, cluster: simulated, windows: map[string]markedWindows{}, searched: simulated.NoNodes()}
	p.sieve = topology.Empty(simulated, in.Policy.TopologyKeys)
	p.judgeNodes()
	p.readJournal()
	p.stopped = p.clusterStop()
	return p
}

// before reports whether a time is still to come. Guards compare with the time only
// through it, so that the loop wakes then, and keeps no answer beyond it.
func (p *planner) before(t time.Time) bool {
	if !p.Now.Before(t) {
		return false
	}
	p.lookAgainAt(t)
	return true
}

// lookAgainAt notes a time to come at which an answer may change by itself. The zero time is never.
func (p *planner) lookAgainAt(t time.Time) { p.wake = compare.Sooner(p.wake, t) }
