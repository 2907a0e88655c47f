package controller

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/rebalance/internal/metrics"
	"github.com/respread/respread/state"
)

const (
	// longestLeftoverRetry is the longest wait before what could not be removed is tried again.
	longestLeftoverRetry = 30 * time.Second
	// gatePatience is how long a gated pod waits for another try, or for a leader that cannot see the cluster.
	gatePatience = 3 * time.Second
)

// leftovers clears away what a crash or a refusal has left of earlier moves. It works whatever keeps moves from starting.
type leftovers struct {
	metrics  *metrics.Metrics
	gates    *staleGates
	taints   *staleTaints
	released *releasedPods
	// drainExpiry is when a `respread drain` that is at work counts as dead, or zero.
	drainExpiry time.Time
}

// steeringInUse is the steering that moves in flight still need.
type steeringInUse struct {
	taintedNodes []string
	gate         bool
	// justEnded is true while the cache may still show the taints of a move that has removed them itself.
	justEnded bool
}

func (s *steeringInUse) add(move state.Move) {
	s.taintedNodes = append(s.taintedNodes, move.Steered...)
	if move.Gated && move.To == "" {
		s.gate = true
	}
}

func newLeftovers(p *process) *leftovers {
	mover := p.newMover(fenceOnly{p.lease})
	retryAfter := min(p.MoveTimeout, longestLeftoverRetry)
	return &leftovers{
		metrics:  p.metrics,
		gates:    &staleGates{mover: mover, log: p.Log, steersWithGate: p.Policy.Gates()},
		taints:   &staleTaints{mover: mover, log: p.Log, retryAfter: retryAfter},
		released: newReleasedPods(p, mover, retryAfter),
	}
}

// fenceOnly is the eviction.Recorder for work that is no step of a move.
type fenceOnly struct{ lease *lease.Lease }

func (f fenceOnly) Fence() error { return f.lease.Check() }

func (fenceOnly) Save(context.Context, state.Move) error {
	return errors.New("only a move in flight can record a step")
}

// removeSteering removes every taint and scheduling gate of respread's that is not in use.
func (l *leftovers) removeSteering(ctx context.Context, snapshot *cluster.Snapshot, inUse steeringInUse) {
	gated := countGatedPods(snapshot)
	l.metrics.PodsInMidMove(gated, len(snapshot.Released))

	// A drain keeps no record of which steering is its own.
	l.drainExpiry = time.Time{}
	if drained := snapshot.LiveDrains(time.Now()); len(drained) > 0 {
		l.drainExpiry = drained[0].DrainExpiry
		return
	}
	if !inUse.gate && (gated > 0 || l.gates.mayBeOnUnseen()) {
		l.gates.remove(ctx)
	}
	l.taints.remove(ctx, snapshot, inUse)
}

// nextTryAfter returns when something that could not be removed is next tried again, or zero.
func (l *leftovers) nextTryAfter(now time.Time) time.Time {
	return soonestAfter(now, l.gates.nextTry, l.taints.nextTry, l.released.nextTryAfter(now), l.drainExpiry)
}

func countGatedPods(snapshot *cluster.Snapshot) int {
	gated := 0
	for shape, pods := range snapshot.ByShape() {
		if shape.Gated {
			gated += len(pods)
		}
	}
	return gated
}

// staleGates switches off the Gate that no move uses, and lets its pods go. They are down for as long as they wait.
type staleGates struct {
	mover          *eviction.Mover
	log            *slog.Logger
	steersWithGate bool
	// nextTry is zero until the first try.
	nextTry time.Time
	// failingSince is when the passes began to fail, or zero.
	failingSince time.Time
}

// mayBeOnUnseen is true until the first try, since no watch shows a Gate that an earlier leader left on.
func (g *staleGates) mayBeOnUnseen() bool { return g.steersWithGate && g.nextTry.IsZero() }

func (g *staleGates) remove(ctx context.Context) {
	if time.Now().Before(g.nextTry) {
		return
	}
	if err := g.mover.SweepGates(ctx); err != nil && ctx.Err() == nil {
		g.log.Warn("could not remove a stale scheduling gate; run `respread cleanup`", "error", err)
	}
	g.nextTry = time.Now().Add(gatePatience)
}

// afterPass lets gated pods go once passes have failed for a while, since a failed pass may not get as far as looking for them.
func (g *staleGates) afterPass(ctx context.Context, failed bool) {
	switch {
	case !failed || !g.steersWithGate:
		g.failingSince = time.Time{}
	case g.failingSince.IsZero():
		g.failingSince = time.Now()
	case time.Since(g.failingSince) > gatePatience:
		g.remove(ctx)
	}
}

// beforeLeaving is for a leader that stops before it has made a good pass, or while its passes fail.
func (g *staleGates) beforeLeaving(ctx context.Context) {
	if g.mayBeOnUnseen() || !g.failingSince.IsZero() {
		g.remove(ctx)
	}
}

// staleTaints removes the steering taints that no move uses.
type staleTaints struct {
	mover      *eviction.Mover
	log        *slog.Logger
	retryAfter time.Duration
	// stuck lists the nodes whose taint would not come off. They are no targets.
	stuck   []string
	nextTry time.Time
}

func (t *staleTaints) remove(ctx context.Context, snapshot *cluster.Snapshot, inUse steeringInUse) {
	var stale []string
	for _, host := range snapshot.Hosts {
		if slices.ContainsFunc(host.Taints, isSteeringTaint) && !slices.Contains(inUse.taintedNodes, host.Name) {
			stale = append(stale, host.Name)
		}
	}
	if len(stale) == 0 {
		t.stuck = nil
		return
	}
	triedBefore := slices.Equal(stale, t.stuck)
	if triedBefore && time.Now().Before(t.nextTry) {
		return
	}

	err := t.mover.Unsteer(ctx, stale)
	if err == nil {
		if triedBefore || !inUse.justEnded {
			t.log.Info("removed stale steering taints", "nodes", stale)
		}
		t.stuck = nil
		return
	}
	t.stuck = stale
	t.nextTry = time.Now().Add(t.retryAfter)
	if !triedBefore && ctx.Err() == nil {
		t.log.Warn("could not remove stale steering taints; run `respread cleanup`", "nodes", stale, "error", err)
	}
}

func isSteeringTaint(taint corev1.Taint) bool { return taint.Key == state.SteerTaint }
