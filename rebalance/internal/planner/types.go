package planner

import (
	"cmp"
	"slices"

	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Plan is every move that is worth making, simulated to the end, and what is left then.
type Plan struct {
	Moves []Move `json:"moves"`
	// Holds is in order of danger.
	Holds []Hold `json:"holds"`
	// Layouts has an entry for each workload that moves or is held.
	Layouts []Layout `json:"layouts"`
	// NotCritical counts the co-located workloads that were passed over.
	NotCritical int `json:"notCritical"`
	// Stopped says why moves are suspended, halted or otherwise off for now, or is "".
	Stopped string `json:"stopped,omitempty"`
	// Afterwards is the plan for when every suspension has ended and every window is open.
	// It is nil unless moves are suspended, or a window holds a workload.
	Afterwards *Plan `json:"afterwards,omitempty"`
}

// Move takes one replica from its node to a better one.
type Move struct {
	Workload state.Workload `json:"workload"`
	// Group names the workload's group, if it is in one.
	Group string `json:"group,omitempty"`
	Pod   string `json:"pod"`
	From  string `json:"from"`
	// Targets holds up to ten of the wanted nodes, the likeliest first.
	Targets  []string       `json:"targets"`
	Strategy state.Strategy `json:"strategy"`
	// NoSurge is why the move is an eviction, where the settings would have had a surge.
	NoSurge string `json:"noSurge,omitempty"`
	Why     string `json:"why"`
	// Deferred is true for a move that the hourly limit puts off.
	Deferred bool `json:"deferred"`
}

// Hold is a workload that is left as it is.
type Hold struct {
	Workload state.Workload `json:"workload"`
	// Group names the workload's group, if it is in one.
	Group   string      `json:"group,omitempty"`
	Reason  reason.Code `json:"reason"`
	Message string      `json:"message"`
	// Pod is the replica that would have moved, where the reason concerns one.
	Pod string `json:"pod,omitempty"`
}

// Layout is where a workload's replicas are before and after the plan.
type Layout struct {
	Workload state.Workload `json:"workload"`
	// Group names the workload's group, if it is in one.
	Group string `json:"group,omitempty"`
	// Nodes lists those with a replica at either time, by zone and name.
	Nodes []Placement `json:"nodes"`
}

// Add counts more replicas on a node, and keeps the order of Nodes.
func (l *Layout) Add(more Placement) {
	i, found := slices.BinarySearchFunc(l.Nodes, more, func(a, b Placement) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Node, b.Node))
	})
	if !found {
		l.Nodes = slices.Insert(l.Nodes, i, Placement{Node: more.Node, Zone: more.Zone})
	}
	l.Nodes[i].Before += more.Before
	l.Nodes[i].After += more.After
}

// Placement is the number of replicas on one node.
type Placement struct {
	Node   string `json:"node"`
	Zone   string `json:"zone"`
	Before int    `json:"before"`
	After  int    `json:"after"`
}

// Explanation is one workload's next step, with a verdict on every node for the replacement of Pod.
type Explanation struct {
	Workload state.Workload `json:"workload"`
	// Critical is false for a workload that was judged as if it were.
	Critical bool   `json:"critical"`
	Pod      string `json:"pod"`
	From     string `json:"from"`
	// Move and Hold are both nil for a workload that is spread.
	Move  *Move     `json:"move"`
	Hold  *Hold     `json:"hold"`
	Nodes []Verdict `json:"nodes"`
}

// Verdict says why a node is or is not a target.
type Verdict struct {
	Node     string `json:"node"`
	Zone     string `json:"zone"`
	Replicas int    `json:"replicas"`
	// Fits is the answer of the scheduler's filters when the replacement is created.
	Fits    bool        `json:"fits"`
	Reason  reason.Code `json:"reason"`
	Message string      `json:"message"`
}
