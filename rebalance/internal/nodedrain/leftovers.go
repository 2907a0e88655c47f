package nodedrain

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/drainer"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// leftovers settles the released pods and the steering that no live process answers for.
type leftovers struct {
	moves  *drainer.Moves
	leader *leader
	// nodes are those of this drain.
	nodes []string
	// tries counts how often each pod was taken over.
	tries map[types.UID]int
}

func newLeftovers(moves *drainer.Moves, leader *leader, nodes []string) *leftovers {
	return &leftovers{moves: moves, leader: leader, nodes: nodes, tries: map[types.UID]int{}}
}

// settleLeftovers returns once those on the drain's own nodes are settled, so that the forecast sees the workloads at rest.
func (d *drain) settleLeftovers(ctx context.Context) error {
	in, err := d.look(ctx)
	if err != nil {
		return err
	}
	d.leftovers.sweepSteering(ctx, in)
	// The moves' advisors read the input of the latest round.
	d.moves.NewRound(in, d.Nodes)
	d.leftovers.takeOverPods(ctx, in)

	isOnOwnNode := func(move state.Move) bool { return slices.Contains(d.Nodes, move.From) }
	for slices.ContainsFunc(d.moves.InFlight(), isOnOwnNode) {
		if err := d.awaitChange(ctx); err != nil {
			return err
		}
	}
	d.records.file(ctx, d.takeEndedMoves())
	return nil
}

func (l *leftovers) sweepSteering(ctx context.Context, in planner.Input) {
	if !in.Policy.Gates() && !showsSteering(in.Cluster) {
		return
	}
	isAnothers := func(host *cluster.Host) bool { return !slices.Contains(l.nodes, host.Name) }
	if slices.ContainsFunc(in.Cluster.LiveDrains(in.Now), isAnothers) {
		return
	}
	if l.leader.refresh(ctx) != nil || slices.ContainsFunc(l.leader.movesInFlight(), drainer.UsesSteering) {
		return
	}
	if err := l.moves.Mover.Sweep(ctx); err != nil && ctx.Err() == nil {
		l.moves.Mover.Log.Warn("could not remove stale steering; run `respread cleanup`", "error", err)
	}
}

func showsSteering(snapshot *cluster.Snapshot) bool {
	for shape := range snapshot.ByShape() {
		if shape.Gated {
			return true
		}
	}
	return drainer.ShowsSteeringTaint(snapshot)
}

// takeOverPods starts a move for each abandoned pod, which undoes its surge or finishes it. It returns those moves.
func (l *leftovers) takeOverPods(ctx context.Context, in planner.Input) []state.Move {
	var started []state.Move
	for _, pod := range in.Cluster.Released {
		if !l.isAbandoned(in, pod) {
			continue
		}
		// The leader records a move before it releases the pod, so only a journal read after the snapshot is proof.
		if l.leader.refresh(ctx) != nil || !l.isAbandoned(in, pod) {
			continue
		}
		move := journal.NewMove(l.moves.Actor)
		err := l.moves.Mover.Recover(ctx, move, pod.Namespace, pod.Name)
		if errors.As(err, new(eviction.CalledOff)) {
			continue
		}
		l.tries[pod.UID]++
		if err != nil {
			l.moves.Mover.Log.Warn("could not look at a released pod", "pod", pod.String(), "error", err)
			continue
		}
		if slices.Contains(l.nodes, pod.Node) {
			move.Purpose = state.ForDrain
		}
		l.moves.Mover.Log.Info("settling a pod that an earlier surge left released", "pod", pod.String())
		l.moves.TakeOver(ctx, *move)
		started = append(started, *move)
	}
	return started
}

func (l *leftovers) isAbandoned(in planner.Input, pod *cluster.Pod) bool {
	if l.tries[pod.UID] >= maxTries {
		return false
	}
	for _, move := range slices.Concat(l.moves.InFlight(), l.leader.movesInFlight()) {
		if move.PodUID == pod.UID {
			return false
		}
	}
	if slices.Contains(l.nodes, pod.Node) {
		return true
	}
	return !l.leader.alive && !in.Cluster.IsUnderLiveDrain(pod, in.Now)
}

// noteEnded keeps a surge that has stalled from being taken over, which would only stall again.
func (l *leftovers) noteEnded(move state.Move) {
	if move.Outcome == state.Stalled {
		l.tries[move.PodUID] = maxTries
	}
}

func isReleased(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Labels[state.ReleasedLabel] != ""
}
