package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// maxAbandoned is how many moves of one workload in a row Once abandons before it gives up.
const maxAbandoned = 6

// current is the move that this process is carrying out. Its record may know more than the journal.
type current struct {
	*state.Move
	flight *eviction.Flight
	// planned is empty for a move that was taken over.
	planned planner.Move
	// inHistory is the number of its steps that the history has.
	inHistory int
	// judged is the node for which helped and why were worked out.
	judged, why string
	helped      bool
}

func (t *term) begin(ctx context.Context, order *planner.Order) (next, error) {
	move := journal.NewMove(t.identity)
	move.Workload, move.Pod, move.PodUID, move.From = order.Workload, order.Pod, order.PodUID, order.From
	move.Targets, move.Why, move.Strategy = order.Targets, order.Why, order.Strategy
	move.NoSurge, move.MayEvict = order.NoSurge, order.MayEvict
	move.Steered, move.Gated, move.Before.Budget = order.Steer, order.Gate, order.Budget
	flight, err := t.mover().Begin(ctx, move, t)
	if errors.As(err, new(eviction.CalledOff)) {
		// On record, it lets the other workloads go first.
		move.Steps = []state.Step{{Name: state.StepPlanned, Time: move.Started}}
		move.Outcome, move.Detail, move.Ended = state.Abandoned, err.Error(), time.Now().UTC()
	} else if err != nil {
		return next{}, err
	}
	t.move = &current{Move: move, flight: flight, planned: order.Move}
	return after(0), nil
}

func (t *term) takeOver(move state.Move) next {
	t.Log.Info("taking over a move", "workload", move.Workload.String(), "pod", move.Pod, "step", move.Steps[len(move.Steps)-1].Name, "actor", move.Actor)
	t.move = &current{Move: &move, flight: t.mover().TakeOver(&move, t)}
	return after(0)
}

// finish records the outcome of the move.
func (t *term) finish(ctx context.Context) error {
	if t.move.Evicted && t.move.judged == t.move.To && t.move.helped {
		t.move.Why = t.move.why
	}
	move := *t.move.Move
	err := t.update(ctx, func(j *state.Journal) error {
		j.End(move, t.Backoff)
		return nil
	})
	if err != nil {
		return err
	}
	t.move, t.justEnded = nil, &move
	t.moves++
	if t.abandoned[move.Workload] = (streak{t.abandoned[move.Workload].count + 1, move.Ended, move.Detail}); move.Outcome != state.Abandoned {
		delete(t.abandoned, move.Workload)
	}
	level := slog.LevelWarn
	if move.Outcome == state.Spread || move.Outcome == state.Abandoned {
		level = slog.LevelInfo
	}
	t.Log.Log(ctx, level, "move ended", "workload", move.Workload.String(), "pod", move.Pod, "from", move.From, "to", move.To, "outcome", move.Outcome, "detail", move.Detail)
	t.metrics.Ended(move)
	t.events.Ended(move)
	if err := t.merge(t.journal); err != nil || !t.Once || move.Outcome != state.Stalled {
		return err
	}
	t.stall = fmt.Errorf("the move of %s stalled: %s", move.Workload, move.Detail)
	if t.Policy.Halt == planner.HaltNamespace {
		return nil
	}
	return retry.Permanent(t.stall)
}

// streak is a workload's abandoned moves in a row, with the end and the detail of the last.
type streak struct {
	count  int
	ended  time.Time
	detail string
}

// notBefore returns when a move may start: after the pause, and later with each move of that workload that was abandoned.
func (t *term) notBefore(order *planner.Order) (at time.Time) {
	for _, move := range slices.Backward(t.journal.Recent) {
		// A move that ends in the future was timed by another clock.
		if move.Evicted && move.Ended.Before(time.Now().Add(t.Pause)) {
			at = move.Ended.Add(t.Pause)
			break
		}
	}
	if order == nil || t.abandoned[order.Workload].count < 2 {
		return at
	}
	s := t.abandoned[order.Workload]
	return slices.MaxFunc([]time.Time{at, s.ended.Add(min(time.Second<<min(s.count-2, 10), t.Interval))}, time.Time.Compare)
}

// interrupt removes the steering and records how far the move has come.
func (t *term) interrupt(ctx context.Context) error {
	move := t.move.Move
	if len(move.Steps) == 0 {
		return nil
	}
	err := t.move.flight.Interrupt(ctx)
	if move.Outcome != "" {
		return t.finish(ctx)
	}
	t.Log.Info("leaving a move to the next leader", "workload", move.Workload.String(), "pod", move.Pod)
	return errors.Join(err, t.update(ctx, func(j *state.Journal) error { return setInFlight(j, *move) }), t.record(*move))
}

func (t *term) mover() *eviction.Mover {
	return &eviction.Mover{Client: t.client, Log: t.Log, Timeout: t.MoveTimeout, Recorder: t}
}

func (t *term) Fence() error { return t.lease.Check() }

// Nominate waits for the watch to bring the gated replacement, which comes after all that happened to the victim.
func (t *term) Nominate(ctx context.Context, move state.Move) (node string, err error) {
	err = wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) {
		snapshot, err := t.cache.Snapshot()
		if err != nil {
			return false, err
		}
		pod := snapshot.Pods[cluster.Key{Namespace: move.Workload.Namespace, Name: move.Replacement}]
		if pod == nil || pod.UID != move.ReplacementUID {
			return false, nil
		}
		node = planner.Nominate(planner.Input{Cluster: snapshot, Policy: t.Policy, Now: time.Now()}, move)
		return true, nil
	})
	return node, err
}

func (t *term) Helped(move state.Move) (bool, error) {
	c := t.move
	if c.judged != move.To {
		snapshot, err := t.cache.Snapshot()
		if err != nil {
			return false, err
		}
		c.judged = move.To
		c.helped, c.why = planner.Landed(snapshot, t.Policy, move)
	}
	return c.helped, nil
}

// Save writes a step to the journal, which fences it, and then to the history.
func (t *term) Save(ctx context.Context, move state.Move) error {
	step := move.Steps[len(move.Steps)-1].Name
	// A released pod must be settled even in a suspension.
	canStop := step == state.StepPlanned || step == state.StepReleasing || step == state.StepEvicting && move.Strategy == state.Evict
	err := t.update(ctx, func(j *state.Journal) error {
		if canStop && j.Suspended(time.Now()) {
			return eviction.CalledOff("moves were suspended")
		}
		return setInFlight(j, move)
	})
	if err != nil {
		return err
	}
	if step == state.StepPlanned {
		logMove(t.Log, "moving", t.move.planned)
		t.events.Started(move)
	}
	// A slow disk must not use up the steering's time, nor delay an act that it made the mover announce again.
	if step == state.StepSteered || t.move.inHistory == len(move.Steps) {
		return nil
	}
	if err = t.record(move); err == nil {
		t.move.inHistory = len(move.Steps)
	}
	return err
}

func setInFlight(j *state.Journal, move state.Move) error {
	if j.Move != nil && j.Move.ID != move.ID {
		return eviction.CalledOff("another move is in flight: " + j.Move.ID)
	}
	j.Move = &move
	return nil
}

// allows reports whether an order covers a move's strategy. A surge whose release was refused has become an eviction.
func allows(order *planner.Order, move state.Move) bool {
	return order.Strategy == move.Strategy || order.MayEvict && move.MayEvict && move.Strategy == state.Evict
}

// Confirm plans again on what the API server says now.
func (t *term) Confirm(ctx context.Context, move state.Move) error {
	planned := planner.Pass{First: &planner.Order{Move: planner.Move{Workload: move.Workload, Targets: move.Targets}}}
	pass, _, err := t.checkAgain(ctx, nil, planned, true)
	if err != nil {
		return eviction.CalledOff("the move could not be checked again: " + err.Error())
	}
	if i := slices.IndexFunc(pass.Holds, func(hold planner.Hold) bool { return hold.Workload == move.Workload }); i >= 0 {
		return eviction.CalledOff(fmt.Sprintf("it is now held as %s: %s", pass.Holds[i].Reason, pass.Holds[i].Message))
	}
	if pass.First == nil || pass.First.PodUID != move.PodUID || !allows(pass.First, move) {
		return eviction.CalledOff("the plan has changed")
	}
	// At the cap, which nodes are the worst shifts with every pod that comes or goes.
	if steer := pass.First.Steer; len(steer) < t.Policy.SteerLimit && !slices.Equal(slices.Sorted(slices.Values(steer)), slices.Sorted(slices.Values(move.Steered))) {
		return eviction.CalledOff("other nodes need steering now")
	}
	return nil
}
