package controller

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/drainer"
	"github.com/respread/respread/rebalance/internal/events"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// maxDrainMoves is how many surges for held evictions may be in flight.
const maxDrainMoves = 40

// drainMoves runs the surges for the evictions that the webhook holds, and those that an earlier leader left.
// It makes rounds in a goroutine of its own, so that neither a pass's rest nor the leader's own move delays a drain.
type drainMoves struct {
	*process
	events *events.Recorder
	engine *drainer.Moves
	writes *journalBatch

	rounds sync.WaitGroup

	// Only the rounds use the rest.
	latest state.Journal
	// inherited are an earlier leader's moves, until they are taken over.
	inherited []state.Move
	// unfiled are the moves that have ended, until the journal says so.
	unfiled []state.Move
	// waitingSince says since when each held pod has waited for something other than a move.
	waitingSince map[types.UID]time.Time
}

func newDrainMoves(p *process, events *events.Recorder) *drainMoves {
	d := &drainMoves{process: p, events: events, writes: newJournalBatch(p.journal), waitingSince: map[types.UID]time.Time{}}
	d.engine = &drainer.Moves{Mover: *p.newMover(d), Actor: p.lease.Identity(), Parallel: maxDrainMoves, Changed: p.drainMovesChanged.Raise}
	return d
}

// start begins the rounds, if there can be anything to do. They end with working, and may tidy up until leading ends.
func (d *drainMoves) start(leading, working context.Context, cache *live.Cache) {
	d.inherited = slices.Clone(d.journal.latest.DrainMoves)
	if !d.hasWebhook() && len(d.inherited) == 0 {
		return
	}
	d.engine.Cache = cache
	d.drainsJournalOutdated.Store(true)
	d.rounds.Go(func() {
		writing, stopWriting := context.WithCancel(leading)
		defer stopWriting()
		go d.writes.work(writing)

		d.makeRounds(working)
		tidying, cancel := context.WithTimeout(leading, tidyTime)
		defer cancel()
		d.tidyUp(tidying)
	})
}

// awaitEnd returns once the rounds have ended, and the moves have handed their pods back.
func (d *drainMoves) awaitEnd() { d.rounds.Wait() }

// inFlight is for the passes. It has the moves that only the journal knows of yet, and may have a move twice.
func (d *drainMoves) inFlight() []state.Move {
	return slices.Concat(d.journal.latest.DrainMoves, d.engine.InFlight())
}

func (d *drainMoves) makeRounds(ctx context.Context) {
	for {
		d.drainMovesChanged.Clear()
		d.drainsClusterChanged.Clear()
		rest := minRest
		err := d.round(ctx)
		if err != nil {
			rest = time.Second
		}
		// The passes report a watch that stays down.
		if err != nil && ctx.Err() == nil && !errors.Is(err, live.ErrBehind) {
			d.Log.Warn("could not see to the held evictions; trying again", "error", err)
		}
		if !retry.Sleep(ctx, rest) {
			return
		}
		if err == nil {
			d.awaitChange(ctx)
		}
	}
}

// awaitChange ignores the cluster while there is no drain. One begins in the journal.
func (d *drainMoves) awaitChange(ctx context.Context) {
	if len(d.latest.HeldEvictions) == 0 && len(d.engine.InFlight()) == 0 {
		d.drainMovesChanged.Await(ctx, time.Now().Add(d.Interval))
		return
	}
	select {
	case <-d.drainMovesChanged:
	case <-d.drainsClusterChanged:
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
}

func (d *drainMoves) round(ctx context.Context) error {
	// This comes first, so that a move that ends meanwhile is either in flight or filed.
	inFlight := d.engine.InFlight()
	d.unfiled = append(d.unfiled, d.engine.TakeEnded()...)
	if err := d.syncJournal(ctx); err != nil {
		return err
	}
	if !slices.ContainsFunc(d.latest.HeldEvictions, d.needsALook) && len(inFlight) == 0 && len(d.inherited) == 0 {
		return nil
	}

	snapshot, err := d.engine.Cache.Snapshot()
	if err != nil {
		return err
	}
	in := planner.Input{Cluster: snapshot, Policy: d.Policy, Journal: d.latest, Now: time.Now(), Backoff: d.Backoff, NoSurge: d.lacks.Surge}
	// The engine has later records of these.
	in.Journal.DrainMoves = nil
	plan := d.engine.NewRound(in, nodesOfHeldPods(in))

	if len(d.inherited) > 0 {
		d.takeOver(ctx)
		return nil
	}
	held := heldEvictions{drainMoves: d, in: in, plan: plan, moving: append(inFlight, in.Journal.MovesInFlight()...)}
	return held.seeToAll(ctx)
}

// needsALook spares the rounds a snapshot while a pod stays on its cordoned node after its hold has ended.
func (d *drainMoves) needsALook(held state.HeldEviction) bool {
	if held.Outcome == "" || time.Since(held.Since) > d.Webhook.Hold+heldEvictionLife {
		return true
	}
	pod := d.engine.Cache.Pod(cluster.Key{Namespace: held.Namespace, Name: held.Pod})
	if pod == nil || pod.UID != held.PodUID {
		return true
	}
	node := d.engine.Cache.Node(pod.Node)
	return node == nil || node.InService()
}

func (d *drainMoves) takeOver(ctx context.Context) {
	for _, move := range d.inherited {
		d.Log.Info("taking over a move", "workload", move.Workload.String(), "pod", move.Pod, "step", lastStep(move), "actor", move.Actor)
		d.engine.TakeOver(ctx, move)
	}
	d.inherited = nil
}

// syncJournal files the moves that have ended, and brings the rounds' copy of the journal up to date.
func (d *drainMoves) syncJournal(ctx context.Context) error {
	if !d.drainsJournalOutdated.Swap(false) && len(d.unfiled) == 0 {
		return nil
	}
	ended := d.unfiled
	latest, err := d.writes.update(ctx, func(j *state.Journal) error {
		for _, move := range ended {
			j.End(move, d.Backoff)
		}
		return nil
	})
	if err != nil {
		d.drainsJournalOutdated.Store(true)
		return err
	}
	d.latest = latest
	d.unfiled = nil
	if len(ended) == 0 {
		return nil
	}
	for _, move := range ended {
		logEndedMove(ctx, d.Log, move)
		d.metrics.Ended(move)
		d.events.Ended(move)
	}
	// The journal may drop some of so many before a pass copies them.
	return d.history.record(ended...)
}

// tidyUp files the moves that have handed their pods back. Their evictions stay held, for the next leader.
func (d *drainMoves) tidyUp(ctx context.Context) {
	d.engine.Wait()
	for _, move := range d.engine.TakeEnded() {
		// The next leader can see how such a move ends. It may well be this process's own pod that was evicted.
		_, mayHaveEvicted := move.Reached(state.StepEvicting)
		if move.Outcome == state.Abandoned && mayHaveEvicted {
			d.Log.Info("leaving a move to the next leader", "workload", move.Workload.String(), "pod", move.Pod)
			continue
		}
		d.unfiled = append(d.unfiled, move)
	}
	if len(d.unfiled) == 0 || d.lease.Check() != nil {
		return
	}
	if err := d.syncJournal(ctx); err != nil {
		d.Log.Warn("could not record the end of some moves; the next leader will", "error", err)
	}
}

// Fence makes drainMoves the eviction.Recorder of its moves, with Save.
func (d *drainMoves) Fence() error { return d.lease.Check() }

// Save writes a step to the journal. The moves' goroutines call it.
func (d *drainMoves) Save(ctx context.Context, move state.Move) error {
	move.Steps = slices.Clone(move.Steps)
	isNew := lastStep(move) == state.StepPlanned
	_, err := d.writes.update(ctx, func(j *state.Journal) error {
		if suspensionCanStop(move) && j.Suspended(time.Now()) {
			return eviction.CalledOff("moves were suspended")
		}
		if isNew && j.Move != nil && getInEachOthersWay(move, *j.Move) {
			return eviction.CalledOff("another move is in flight: " + j.Move.ID)
		}
		j.SetDrainMove(move)
		return nil
	})
	if err == nil && isNew {
		planned := planner.Move{Workload: move.Workload, Pod: move.Pod, From: move.From, Targets: move.Targets, Strategy: move.Strategy, Why: move.Why}
		logPlannedMove(d.Log, "moving", planned)
		d.events.Started(move)
	}
	return err
}

func getInEachOthersWay(a, b state.Move) bool {
	return a.Workload == b.Workload || drainer.UsesSteering(a) && drainer.UsesSteering(b)
}
