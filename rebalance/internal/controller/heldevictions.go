package controller

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/drainer"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

const (
	// cacheLag is how long the leader's cache may lack the pod or the cordon for which an eviction is held.
	cacheLag = 10 * time.Second
	// statusLag is how long a held pod waits for a workload's or a budget's status to settle, as after a sibling's surge.
	statusLag = 5 * time.Second
	// maxSurgeTries is how often the surge of a held pod may be called off.
	maxSurgeTries = 3
	// heldEvictionLife is how long after its hold has run out a pod that is still there may be held again.
	heldEvictionLife = time.Hour
	// ownPodDelay lets the other evictions of the leader's node arrive before its own pod is seen to.
	ownPodDelay = 2 * time.Second
)

// heldEvictions is one round's look at the evictions that the webhook holds.
type heldEvictions struct {
	*drainMoves
	in   planner.Input
	plan *drainer.Round
	// moving has the moves that were in flight when the round began.
	moving []state.Move
}

// verdict is a change to the record of a held eviction. Its zero value is none.
type verdict struct {
	outcome state.HoldOutcome
	detail  string
	forget  bool
}

// seeToAll starts the surges that can start, and records which holds are over.
func (h heldEvictions) seeToAll(ctx context.Context) error {
	verdicts := map[state.HeldEviction]verdict{}
	for _, held := range h.in.Journal.HeldEvictions {
		if v := h.seeTo(ctx, held); v != (verdict{}) {
			verdicts[held] = v
		}
	}
	if len(verdicts) == 0 {
		return nil
	}
	latest, err := h.writes.update(ctx, func(j *state.Journal) error {
		for held, v := range verdicts {
			record := j.HeldEviction(held.PodUID)
			if v.forget {
				j.ForgetHeldEviction(held.PodUID)
			} else if record != nil {
				record.Outcome = v.outcome
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	h.latest = latest
	for held, v := range verdicts {
		delete(h.waitingSince, held.PodUID)
		h.report(held, v)
	}
	return nil
}

func (h heldEvictions) report(held state.HeldEviction, v verdict) {
	if v.outcome == "" {
		return
	}
	h.metrics.HoldEnded(v.outcome)
	if v.outcome != state.HoldSaved {
		h.Log.Warn("gave up on a held eviction", "namespace", held.Namespace, "pod", held.Pod, "cause", v.outcome, "detail", v.detail)
	}
}

func (h heldEvictions) seeTo(ctx context.Context, held state.HeldEviction) verdict {
	if slices.ContainsFunc(h.moving, func(move state.Move) bool { return move.PodUID == held.PodUID }) {
		return verdict{}
	}
	pod := h.in.Cluster.Pods.Get(cluster.Key{Namespace: held.Namespace, Name: held.Pod})
	isGone := pod == nil || pod.UID != held.PodUID || pod.Terminating
	isDrained := !isGone && h.isOnDrainedNode(pod)
	age := h.in.Now.Sub(held.Since)
	hasRunOut := age >= h.Webhook.Hold
	tries := h.endedMovesOf(held)

	switch {
	case held.Outcome != "":
		return verdict{forget: !isDrained || age > h.Webhook.Hold+heldEvictionLife}
	case slices.ContainsFunc(tries, isFinishedSurge):
		return verdict{outcome: state.HoldSaved}
	case hasRunOut && (isGone || len(tries) > 0), age > h.Webhook.Hold+heldEvictionLife:
		return verdict{outcome: state.HoldTimedOut, detail: "no replacement was available after " + h.Webhook.Hold.String()}
	case pod == nil && len(tries) == 0 && age < cacheLag:
		return verdict{}
	case isGone:
		return verdict{outcome: state.HoldPodLeft, detail: "the pod left before a replacement was available"}
	case !isDrained && age >= cacheLag:
		return verdict{forget: true}
	case len(tries) >= maxSurgeTries || slices.ContainsFunc(tries, isNotWorthRepeating):
		return verdict{outcome: state.HoldSurgeFailed, detail: tries[len(tries)-1].Detail}
	case h.in.Journal.Suspended(h.in.Now):
		return verdict{outcome: state.HoldNoSurge, detail: "moves are suspended"}
	case h.in.Cluster.IsUnderLiveDrain(pod, h.in.Now):
		// `respread drain` has taken the node over.
		return verdict{forget: true}
	case h.isOwnPod(held) && (age < ownPodDelay || h.othersAreWaiting(held)):
		// The leader's pod goes last, since its end would hand back the pods of all other surges.
		return verdict{}
	default:
		// Even a hold that has run out gets its surge, since a budget may be keeping the pod.
		return h.surge(ctx, pod)
	}
}

func (h heldEvictions) surge(ctx context.Context, pod *cluster.Pod) verdict {
	step := h.plan.Plan(pod)
	if step.Action == planner.DrainWait {
		return h.waitOrGiveUp(pod, step.Why)
	}
	delete(h.waitingSince, pod.UID)
	if step.Action != planner.DrainMove {
		return verdict{outcome: state.HoldNoSurge, detail: step.Why.Message}
	}
	if step.Order.Strategy != state.Surge {
		return verdict{outcome: state.HoldNoSurge, detail: "it can only be evicted" + state.NoSurgeNote(step.Order.NoSurge)}
	}
	// If the release is refused, the eviction is the drainer's to make.
	step.Order.MayEvict = false
	// A move that has to wait is tried again in the next round.
	h.plan.Start(ctx, step.Order)
	return verdict{}
}

// waitOrGiveUp waits for other moves, and the quota that they take, for as long as they last. For all else it waits only briefly.
func (h heldEvictions) waitOrGiveUp(pod *cluster.Pod, why reason.Why) verdict {
	if why.Code == reason.MoveInFlight || why.Code == reason.QuotaExceeded {
		delete(h.waitingSince, pod.UID)
		return verdict{}
	}
	if h.waitingSince[pod.UID].IsZero() {
		h.waitingSince[pod.UID] = h.in.Now
	}
	if h.in.Now.Sub(h.waitingSince[pod.UID]) < statusLag {
		return verdict{}
	}
	return verdict{outcome: state.HoldNoSurge, detail: why.Message}
}

func (h heldEvictions) isOnDrainedNode(pod *cluster.Pod) bool {
	host := h.in.Cluster.Host(pod.Node)
	return host != nil && !host.InService()
}

// endedMovesOf returns the moves of the pod that have ended since its eviction was first held, oldest first.
func (h heldEvictions) endedMovesOf(held state.HeldEviction) []state.Move {
	var moves []state.Move
	for _, move := range h.in.Journal.Recent {
		if move.PodUID == held.PodUID && (move.Evicted || move.Ended.After(held.Since)) {
			moves = append(moves, move)
		}
	}
	return moves
}

func isFinishedSurge(move state.Move) bool { return move.Strategy == state.Surge && move.Evicted }

// isNotWorthRepeating is false for a move that was only called off or interrupted.
func isNotWorthRepeating(move state.Move) bool {
	return move.Outcome != state.Abandoned || move.Cause == state.NeverReady
}

// isOwnPod goes by the host name in the leader's identity, which is its pod's name.
func (h heldEvictions) isOwnPod(held state.HeldEviction) bool {
	return strings.HasPrefix(h.lease.Identity(), held.Pod+"_")
}

func (h heldEvictions) othersAreWaiting(own state.HeldEviction) bool {
	return slices.ContainsFunc(h.in.Journal.HeldEvictions, func(other state.HeldEviction) bool {
		// Later ones do not count, or the drains of other nodes could use up the whole hold.
		cameWithIt := other.Since.Before(own.Since.Add(ownPodDelay))
		return other.PodUID != own.PodUID && other.Outcome == "" && cameWithIt && h.in.Now.Sub(other.Since) < h.Webhook.Hold
	})
}

// nodesOfHeldPods lists the nodes to take as cordoned, since the cache may not show that yet.
func nodesOfHeldPods(in planner.Input) []string {
	var nodes []string
	for _, held := range in.Journal.HeldEvictions {
		pod := in.Cluster.Pods.Get(cluster.Key{Namespace: held.Namespace, Name: held.Pod})
		if pod != nil && held.Outcome == "" && !slices.Contains(nodes, pod.Node) {
			nodes = append(nodes, pod.Node)
		}
	}
	return nodes
}
