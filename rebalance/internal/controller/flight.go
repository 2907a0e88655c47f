package controller

import (
	"context"
	"time"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/events"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// flight is one move that this leader is carrying out. It is that move's eviction.Recorder.
type flight struct {
	*process
	events *events.Recorder

	// move is kept up to date by steps, and may know more than the journal.
	move    *state.Move
	steps   *eviction.Flight
	advisor *advisor
	// planned is empty for a move that was taken over.
	planned planner.Move
	// stepsInHistory is how many of the move's steps the history has.
	stepsInHistory int
}

// Fence refuses every write to a pod or a node once the Lease may have gone to another process.
func (f *flight) Fence() error { return f.lease.Check() }

// Save writes a step to the journal, which fences it, and then to the history.
func (f *flight) Save(ctx context.Context, move state.Move) error {
	err := f.journal.update(ctx, func(j *state.Journal) error {
		if suspensionCanStop(move) && j.Suspended(time.Now()) {
			return eviction.CalledOff("moves were suspended")
		}
		if lastStep(move) == state.StepPlanned && len(j.DrainMoves) > 0 {
			return eviction.CalledOff("a drain has begun")
		}
		return setInFlight(j, move)
	})
	if err != nil {
		return err
	}
	if lastStep(move) == state.StepPlanned {
		logPlannedMove(f.Log, "moving", f.planned)
		f.events.Started(move)
	}
	return f.saveToHistory(move)
}

// suspensionCanStop reports whether the move has yet to touch its pod. A released pod must be settled even in a suspension.
func suspensionCanStop(move state.Move) bool {
	switch lastStep(move) {
	case state.StepPlanned, state.StepReleasing:
		return true
	case state.StepEvicting:
		return move.Strategy == state.Evict
	default:
		return false
	}
}

func (f *flight) saveToHistory(move state.Move) error {
	// A slow disk must not use up the time for which the steering lasts.
	if lastStep(move) == state.StepSteered {
		return nil
	}
	// After a slow Save the mover saves the same step again, and that second time must be quick.
	if f.stepsInHistory == len(move.Steps) {
		return nil
	}
	if err := f.history.record(move); err != nil {
		return err
	}
	f.stepsInHistory = len(move.Steps)
	return nil
}

// abandonUnstarted gives its outcome to a move that has written nothing.
func (f *flight) abandonUnstarted(why string) {
	f.move.Steps = []state.Step{{Name: state.StepPlanned, Time: f.move.Started}}
	f.move.Outcome = state.Abandoned
	f.move.Detail = why
	f.move.Ended = time.Now().UTC()
}

// finalRecord returns the ended move. It tells the gain of the node that the replacement really got, not of the likeliest target.
func (f *flight) finalRecord() state.Move {
	move := *f.move
	if landing := f.advisor.landing; move.Evicted && landing.node == move.To && landing.helped {
		move.Why = landing.why
	}
	return move
}

// concerns reports whether a hold is of the workload that is moving, or of its group.
func (f *flight) concerns(hold planner.Hold) bool {
	return hold.Workload == f.move.Workload || hold.Group != "" && hold.Group == f.planned.Group
}
