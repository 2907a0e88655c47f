package drainer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

const (
	// defaultTidyTime fits in a leader's time to stop.
	defaultTidyTime = 6 * time.Second
	// While its replacement starts, a move asks the cache often, and the API server seldom.
	cachePoll, startUpPoll = 50 * time.Millisecond, 3 * time.Second
)

// flight is one move's goroutine. It is that move's eviction.Recorder and eviction.Advisor.
type flight struct {
	moves *Moves
	move  *state.Move
}

type beginFunc func(*eviction.Mover, eviction.Advisor) (*eviction.Flight, error)

func (m *Moves) launch(ctx context.Context, move *state.Move, begin beginFunc) {
	m.note(*move)
	f := flight{moves: m, move: move}
	mover := m.Mover
	mover.Recorder = f
	m.running.Go(func() {
		steps, err := begin(&mover, f)
		if err == nil {
			err = f.run(ctx, steps)
		}
		if move.Outcome == "" {
			f.abandon(err)
		}
		m.note(*move)
	})
}

// run outlasts the API server's passing faults. A move that cannot go on takes its steering off and hands its pod back.
func (f flight) run(ctx context.Context, steps *eviction.Flight) error {
	err := retry.Briefly(ctx, func() error { return f.stepToEnd(ctx, steps) })
	if f.move.Outcome != "" {
		return nil
	}
	tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), cmp.Or(f.moves.TidyTime, defaultTidyTime))
	defer cancel()
	tidyErr := steps.Interrupt(tidying)
	// The replacement is Ready by now, so the old pod can only go forward.
	if f.move.Outcome == "" && f.move.Strategy == state.Surge && !f.move.Evicted {
		tidyErr = steps.Settle(tidying)
	}
	if ctx.Err() != nil {
		return tidyErr
	}
	return errors.Join(err, tidyErr)
}

func (f flight) stepToEnd(ctx context.Context, steps *eviction.Flight) error {
	for f.move.Outcome == "" {
		wait, err := steps.Step(ctx)
		if err != nil {
			return err
		}
		if wait > 0 && f.replacementIsStarting() {
			f.awaitStartUp(ctx)
		} else {
			retry.Sleep(ctx, wait)
		}
	}
	return nil
}

// awaitStartUp keeps many moves from all polling the API server for what one watch shows sooner.
func (f flight) awaitStartUp(ctx context.Context) {
	deadline := time.Now().Add(startUpPoll)
	for f.replacementIsStarting() && time.Now().Before(deadline) {
		if !retry.Sleep(ctx, cachePoll) {
			return
		}
	}
}

func (f flight) replacementIsStarting() bool {
	if f.move.To == "" {
		return false
	}
	pod := f.moves.Cache.Pod(cluster.Key{Namespace: f.move.Workload.Namespace, Name: f.move.Replacement})
	return pod != nil && pod.UID == f.move.ReplacementUID && !pod.Ready && !pod.Terminating
}

// abandon ends a move that did not get to an outcome. A pod that it leaves released is found by its label.
func (f flight) abandon(err error) {
	if len(f.move.Steps) == 0 {
		f.move.Steps = []state.Step{{Name: state.StepPlanned, Time: f.move.Started}}
	}
	f.move.Outcome = state.Abandoned
	f.move.Ended = time.Now().UTC()
	f.move.Detail = "respread was stopped before it saw the replacement available"
	if err != nil {
		f.move.Detail = err.Error()
	}
}

func (f flight) Fence() error { return f.moves.Mover.Recorder.Fence() }

func (f flight) Save(ctx context.Context, move state.Move) error {
	f.moves.note(move)
	return f.moves.Mover.Recorder.Save(ctx, move)
}

// Confirm decides again on the latest round's snapshot. The mover itself reads the workload from the API server.
func (f flight) Confirm(_ context.Context, move state.Move) error {
	in := *f.moves.input.Load()
	in.Now = time.Now()
	others := append(f.moves.InFlight(), f.moves.othersInFlight(in.Journal)...)
	if change := planner.Confirm(in, move, others...); change != nil {
		return eviction.CalledOff(change.String())
	}
	return nil
}

func (f flight) Helped(move state.Move) (bool, error) {
	in := f.moves.input.Load()
	helped, _ := planner.Landed(in.Cluster, in.Policy, move)
	return helped, nil
}

// Nominate waits for the watch to bring the gated replacement.
func (f flight) Nominate(ctx context.Context, move state.Move) (string, error) {
	replacement := cluster.Key{Namespace: move.Workload.Namespace, Name: move.Replacement}
	if err := f.moves.Cache.AwaitPod(ctx, replacement, move.ReplacementUID); err != nil {
		return "", err
	}
	snapshot, err := f.moves.Cache.Snapshot()
	if err != nil {
		return "", err
	}
	return planner.Nominate(planner.Input{Cluster: snapshot, Policy: f.moves.input.Load().Policy, Now: time.Now()}, move), nil
}
