// Package steering chooses the nodes that get a PreferNoSchedule taint during a move, and
// forecasts whether the scheduler could waste the move in spite of them.
package steering

import (
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// Landing is what it would mean for the replacement to land on a node, from best to worst.
type Landing int8

const (
	// Target is a node that the move is made for.
	Target Landing = iota
	// LesserGain helps, though a target would help more.
	LesserGain
	// NoGain is an eviction for nothing, or a surge that is undone.
	NoGain
	// WorseOff is like NoGain, but after an eviction the workload would be worse off than before.
	WorseOff
	// Forbidden helps, so that a surge would not be undone, but at a price that the planner would not pay.
	Forbidden
	// BadNode is a node on which the replacement may not run well.
	BadNode
)

// Move is what steering needs to know of a move.
type Move struct {
	Cluster *scheduling.Cluster
	// Checks has one for each moment at which the replacement can be scheduled.
	Checks []*scheduling.Check
	// Target is the likeliest of the nodes that the move is made for.
	Target *cluster.Host
	// Classes separates all nodes that differ in what a check or one of the functions below says of them.
	Classes *nodeset.Partition
	Landing func(*cluster.Host) Landing
	// Replicas counts the workload's replicas on a node.
	Replicas func(*cluster.Host) int
	MayTaint func(*cluster.Host) bool
	// Limit is how many nodes may be tainted. Tainted lists those that have the taint already, which do not count against it.
	Limit   int
	Tainted []*cluster.Host
	// Undoable is true if the move may as well be tried, because a landing that does not help is undone for free.
	Undoable bool
}

// Forecast knows where a move's replacement fits, and what each node would mean.
type Forecast struct {
	move    Move
	moments []moment
	// These sets hold only nodes that fit at some moment.
	byLanding    [BadNode + 1]nodeset.Set
	withReplicas nodeset.Set
	taintable    nodeset.Set
}

// moment is how the scheduler sees the nodes at one of the moments at which it can place the replacement.
type moment struct {
	fitting nodeset.Set
	// scores are those before any new taint.
	scores *scheduling.Scores
}

// NewForecast sorts the nodes for a move. Any simulated move outdates it.
func NewForecast(move Move) *Forecast {
	c := move.Cluster
	f := &Forecast{move: move, withReplicas: c.NoNodes(), taintable: c.NoNodes()}
	for landing := range f.byLanding {
		f.byLanding[landing] = c.NoNodes()
	}
	for range move.Checks {
		f.moments = append(f.moments, moment{fitting: c.NoNodes()})
	}
	for host, class := range move.Classes.Classes(move.Checks[0].Selected()) {
		f.addClass(host, class)
	}
	for _, host := range move.Tainted {
		f.taintable.Delete(host)
	}
	for i, check := range move.Checks {
		f.moments[i].scores = check.Scores(f.moments[i].fitting).WithTaintOn(move.Tainted)
	}
	return f
}

// addClass judges a class of nodes by one of them.
func (f *Forecast) addClass(host *cluster.Host, class nodeset.Set) {
	fits := false
	for i, check := range f.move.Checks {
		if check.Node(host).Fits() {
			f.moments[i].fitting.Join(class)
			fits = true
		}
	}
	if !fits {
		return
	}
	f.byLanding[f.move.Landing(host)].Join(class)
	if f.move.Replicas(host) > 0 {
		f.withReplicas.Join(class)
	}
	if f.move.MayTaint(host) {
		f.taintable.Join(class)
	}
}

// atOrBelow returns the nodes whose landing is the given one, or worse.
func (f *Forecast) atOrBelow(landing Landing) nodeset.Set {
	nodes := f.move.Cluster.NoNodes()
	for _, set := range f.byLanding[landing:] {
		nodes.Join(set)
	}
	return nodes
}

// landing returns that of a node which fits at some moment.
func (f *Forecast) landing(host *cluster.Host) Landing {
	for landing := BadNode; landing > Target; landing-- {
		if f.byLanding[landing].Has(host) {
			return landing
		}
	}
	return Target
}
