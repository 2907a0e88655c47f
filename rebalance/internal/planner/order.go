package planner

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/state"
)

// Order is a move with what it takes to carry it out.
type Order struct {
	Move
	Purpose state.Purpose
	// Request is the ID of the request that the order serves, or "".
	Request string
	// RequestedNode is the node that a request has named, or "".
	RequestedNode string
	PodUID        types.UID
	// Steer lists the nodes to taint, unless Gate is set. With neither, the move is not steered.
	Steer []string
	Gate  bool
	// Unaided is true for a drain's move that leaves it to the scheduler to prefer a target
	// to the other nodes. Another move's taints could sway that choice.
	Unaided bool
	// MayEvict is true for a surge that becomes an eviction if its release is refused.
	MayEvict bool
	// Budget is the name of the victim's PodDisruptionBudget, or "".
	Budget string
}

// Fill writes the order into the record of a new move.
func (o *Order) Fill(move *state.Move) {
	move.Purpose = o.Purpose
	move.Request = o.Request
	move.RequestedNode = o.RequestedNode
	move.Workload = o.Workload
	move.Pod = o.Pod
	move.PodUID = o.PodUID
	move.From = o.From
	move.Targets = o.Targets
	move.Why = o.Why
	move.Strategy = o.Strategy
	move.NoSurge = o.NoSurge
	move.MayEvict = o.MayEvict
	move.Steered = o.Steer
	move.Gated = o.Gate
	move.Before.Budget = o.Budget
}
