package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/events"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// moves starts, steps and ends the leader's moves. All that concerns a single move is in its flight.
type moves struct {
	*process
	view    *view
	spacing *spacing
	events  *events.Recorder

	// current is the move that respread started by itself, or nil. There is one at a time.
	current *flight
	// ended counts the moves that this leader has ended.
	ended int
	// stall is the error with which a run with Once ends, or nil.
	stall error
}

func (m *moves) newFlight(move *state.Move) *flight {
	return &flight{process: m.process, events: m.events, move: move, advisor: &advisor{view: m.view}}
}

// begin reads what is there before a planned move. The move's first write comes with its first step.
func (m *moves) begin(ctx context.Context, order *planner.Order) error {
	f := m.newFlight(newMove(m.lease.Identity(), order))
	f.planned = order.Move
	steps, err := m.newMover(f).Begin(ctx, f.move, f.advisor)
	if err != nil {
		if ctx.Err() != nil || !concernsOnlyItsWorkload(err, order.Workload) {
			return err
		}
		// On record as abandoned, it lets the other workloads go first.
		f.abandonUnstarted(err.Error())
	}
	f.steps = steps
	m.current = f
	return nil
}

// concernsOnlyItsWorkload tells an error that other moves would not meet. A custom kind can fail alone, as behind a broken conversion webhook.
func concernsOnlyItsWorkload(err error, workload state.Workload) bool {
	kind := owner.Named(workload.Kind)
	return errors.As(err, new(eviction.CalledOff)) || kind != nil && kind.Custom
}

func newMove(actor string, order *planner.Order) *state.Move {
	move := journal.NewMove(actor)
	order.Fill(move)
	return move
}

// takeOver goes on with a move that the journal has in flight.
func (m *moves) takeOver(move state.Move) {
	m.Log.Info("taking over a move", "workload", move.Workload.String(), "pod", move.Pod, "step", lastStep(move), "actor", move.Actor)
	f := m.newFlight(&move)
	f.steps = m.newMover(f).TakeOver(f.move, f.advisor)
	m.current = f
}

// step takes the current move one step further, and returns how long to wait before the next.
func (m *moves) step(ctx context.Context) (time.Duration, error) {
	if m.current.move.Outcome != "" {
		return 0, m.finish(ctx)
	}
	return m.current.steps.Step(ctx)
}

// finish files the current move, which has its outcome. If the journal cannot be written, the move stays current.
func (m *moves) finish(ctx context.Context) error {
	move := m.current.finalRecord()
	err := m.journal.update(ctx, func(j *state.Journal) error {
		j.End(move, m.Backoff)
		return nil
	})
	if err != nil {
		return err
	}

	m.current = nil
	m.ended++
	m.view.justEnded = &move
	m.spacing.noteEnded(move)

	logEndedMove(ctx, m.Log, move)
	m.metrics.Ended(move)
	m.events.Ended(move)
	if err := m.history.copyFrom(m.journal.latest); err != nil {
		return err
	}

	if m.Once && move.Outcome == state.Stalled {
		return m.failRun(move)
	}
	return nil
}

// failRun makes a run with Once fail: at once if the stall halts all moves, and else after the other workloads have moved.
func (m *moves) failRun(stalled state.Move) error {
	m.stall = errors.Join(m.stall, fmt.Errorf("the move of %s stalled: %s", stalled.Workload, stalled.Detail))
	haltsNothing := stalled.Cause == state.StillReleased
	if haltsNothing || m.Policy.Halt == planner.HaltNamespace {
		return nil
	}
	return retry.Permanent(m.stall)
}

// interrupt removes the steering of the current move, if there is one, and records how far it has come.
func (m *moves) interrupt(ctx context.Context) error {
	f := m.current
	if f == nil || len(f.move.Steps) == 0 {
		return nil
	}
	interruptErr := f.steps.Interrupt(ctx)
	if f.move.Outcome != "" {
		return m.finish(ctx)
	}
	m.Log.Info("leaving a move to the next leader", "workload", f.move.Workload.String(), "pod", f.move.Pod)
	journalErr := m.journal.recordInFlight(ctx, *f.move)
	historyErr := m.history.record(*f.move)
	return errors.Join(interruptErr, journalErr, historyErr)
}

// steering returns the steering that belongs to a move in flight, and so is no leftover.
func (m *moves) steering(drainMoves []state.Move) steeringInUse {
	inUse := steeringInUse{justEnded: m.view.justEnded != nil}
	for _, move := range drainMoves {
		inUse.add(move)
	}
	if m.current != nil {
		inUse.add(*m.current.move)
	}
	return inUse
}

// withoutOwnEffects takes out of a plan what is only so because a move is in flight, and all that would change the journal's memory.
func (m *moves) withoutOwnEffects(p plan) plan {
	p.Memories = nil
	p.Recovered = nil
	p.Halted = len(m.journal.latest.Halts) > 0
	p.Holds = slices.DeleteFunc(p.Holds, func(hold planner.Hold) bool {
		return hold.Reason == reason.MoveInFlight || m.current.concerns(hold)
	})
	return p
}

func lastStep(move state.Move) state.StepName { return move.Steps[len(move.Steps)-1].Name }

func logPlannedMove(log *slog.Logger, message string, move planner.Move) {
	if move.Group != "" {
		log = log.With("group", move.Group)
	}
	attributes := []any{"workload", move.Workload.String(), "pod", move.Pod, "from", move.From, "targets", move.Targets}
	attributes = append(attributes, strategyAttributes(move.Strategy, move.NoSurge)...)
	log.Info(message, append(attributes, "why", move.Why)...)
}

// logEndedMove gives the strategy again, since a surge whose release is refused ends as an eviction.
func logEndedMove(ctx context.Context, log *slog.Logger, move state.Move) {
	level := slog.LevelWarn
	harmlesslyAbandoned := move.Outcome == state.Abandoned && move.Cause != state.NeverReady
	if move.Outcome == state.Spread || harmlesslyAbandoned {
		level = slog.LevelInfo
	}
	attributes := []any{"workload", move.Workload.String(), "pod", move.Pod, "from", move.From, "to", move.To}
	attributes = append(attributes, strategyAttributes(move.Strategy, move.NoSurge)...)
	log.Log(ctx, level, "move ended", append(attributes, "outcome", move.Outcome, "detail", move.Detail)...)
}

func strategyAttributes(strategy state.Strategy, noSurge string) []any {
	if noSurge == "" {
		return []any{"strategy", strategy}
	}
	return []any{"strategy", strategy, "noSurge", noSurge}
}
