// Package drainer takes pods off nodes that are being drained, with the moves of different workloads side by side.
// `respread drain` uses it for whole nodes, and the leader for the evictions that its webhook holds.
package drainer

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// Moves runs drain moves, each in a goroutine of its own. One goroutine calls its methods.
type Moves struct {
	// Mover's Recorder is called from the moves' goroutines.
	Mover eviction.Mover
	Cache *live.Cache
	// Actor names this process in the moves' records.
	Actor string
	// Parallel is the most moves that may be in flight.
	Parallel int
	// TidyTime is how long a move that is stopped may take to hand its pod back. Zero means 6 s.
	TidyTime time.Duration
	// Changed is called whenever a move has made a step or has ended. It must not block.
	Changed func()

	// input is what the latest round was planned on. The moves' advisors read it.
	input   atomic.Pointer[planner.Input]
	running sync.WaitGroup
	turns   steeringTurns

	mu sync.Mutex
	// inFlight has the latest record of each move.
	inFlight []state.Move
	ended    []state.Move
}

// Round plans and starts moves on one snapshot, so that each finds the room that the others have left.
type Round struct {
	moves *Moves
	plan  *planner.Drain
	// others are the moves in flight that are not this Moves' own.
	others []state.Move
	// swayed is true if the snapshot shows the taints of a move, so that its plans count on them.
	swayed bool
}

// NewRound takes the nodes as cordoned. It keeps room for its own moves in flight, and for those of the input's journal.
func (m *Moves) NewRound(in planner.Input, nodes []string) *Round {
	m.input.Store(&in)
	others := m.othersInFlight(in.Journal)
	inFlight := slices.Concat(m.InFlight(), others)
	m.turns.observe(inFlight)
	return &Round{moves: m, plan: planner.NewDrain(in, nodes, inFlight), others: others, swayed: m.turns.sway(in.Cluster)}
}

func (m *Moves) othersInFlight(j state.Journal) []state.Move {
	var others []state.Move
	for _, move := range j.KnownMoves() {
		isOwn := move.Purpose == state.ForDrain && move.Actor == m.Actor
		if move.Outcome == "" && !isOwn {
			others = append(others, move)
		}
	}
	return others
}

// Plan decides on a pod. Later calls take the pod as going if it may, whether or not its move is started.
func (r *Round) Plan(pod *cluster.Pod) planner.DrainStep { return r.plan.Plan(pod) }

// Wait says why a move cannot start yet. The zero value means that it can.
type Wait string

// The reasons to wait.
const (
	TooManyMoves  Wait = "as many moves are in flight as may be"
	SteeringInUse Wait = "another move's replacement is being steered to its node"
)

// Start begins an order's move, unless it has to wait. When ctx ends, the move hands its pod back where it can.
func (r *Round) Start(ctx context.Context, order *planner.Order) Wait {
	inFlight := r.moves.InFlight()
	if len(inFlight) >= r.moves.Parallel {
		return TooManyMoves
	}
	move := journal.NewMove(r.moves.Actor)
	order.Fill(move)
	dependsOnTaints := order.Unaided || len(order.Steer) > 0
	if r.swayed && dependsOnTaints || !r.moves.turns.take(*move, order.Unaided, slices.Concat(inFlight, r.others)) {
		return SteeringInUse
	}
	r.moves.launch(ctx, move, func(mover *eviction.Mover, advisor eviction.Advisor) (*eviction.Flight, error) {
		return mover.Begin(ctx, move, advisor)
	})
	return ""
}

// TakeOver goes on with a drain move that another process has left, or with one from Mover.Recover. Call NewRound first.
func (m *Moves) TakeOver(ctx context.Context, move state.Move) {
	m.launch(ctx, &move, func(mover *eviction.Mover, advisor eviction.Advisor) (*eviction.Flight, error) {
		return mover.TakeOver(&move, advisor), nil
	})
}

// InFlight returns the latest records of the moves that have not ended.
func (m *Moves) InFlight() []state.Move {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.inFlight)
}

// TakeEnded returns the moves that have ended since the last call, for the caller to file.
func (m *Moves) TakeEnded() []state.Move {
	m.mu.Lock()
	defer m.mu.Unlock()
	ended := m.ended
	m.ended = nil
	return ended
}

// Wait returns once every move has ended. End their context first, to make that soon.
func (m *Moves) Wait() { m.running.Wait() }

// note keeps a copy of a move's record, since its goroutine goes on changing the original.
func (m *Moves) note(move state.Move) {
	move.Steps = slices.Clone(move.Steps)
	m.mu.Lock()
	m.inFlight = slices.DeleteFunc(m.inFlight, func(other state.Move) bool { return other.ID == move.ID })
	if move.Outcome == "" {
		m.inFlight = append(m.inFlight, move)
	} else {
		m.ended = append(m.ended, move)
	}
	m.mu.Unlock()
	m.Changed()
}
