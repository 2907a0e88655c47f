package nodedrain

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// The rules in this file have no client and no clock.

const (
	// maxTries is how many of a pod's moves may come to nothing.
	maxTries   = 4
	retryDelay = 2 * time.Second
	// evictionRetryDelay is that of kubectl drain.
	evictionRetryDelay = 5 * time.Second
	// unrestPatience is how long a rollout, a change of scale or an unready replica is waited for.
	unrestPatience = time.Minute
	// blockedPatience lets a quota or a budget catch up with the moves that have just ended.
	blockedPatience = 10 * time.Second
)

// departure is one pod's way off its node.
type departure struct {
	PodReport
	// listed is the pod as it was just after the cordon.
	listed *corev1.Pod
	// unit is the same for the pods that stand in for each other: those of one workload, or of one group.
	unit state.Workload

	// failedMoves counts the moves that ended with the pod still there.
	failedMoves int
	// unsteered is true once its steering could not be set up.
	unsteered bool
	// evictionsRefused is true once its moves have run out because the Eviction API refused them.
	evictionsRefused bool
	// releaseRefused is true if the last of those began as a surge. Another surge would end the same way.
	releaseRefused bool
	notBefore      time.Time

	// hold is what has kept the pod waiting since heldSince.
	hold      hold
	heldSince time.Time
}

func newDeparture(pod *corev1.Pod) *departure {
	report := PodReport{Namespace: pod.Namespace, Name: pod.Name, Node: pod.Spec.NodeName, Phase: Waiting}
	return &departure{PodReport: report, listed: pod}
}

func (d *departure) key() cluster.Key { return cluster.Key{Namespace: d.Namespace, Name: d.Name} }

func (d *departure) enter(phase Phase, detail string) {
	d.Phase = phase
	d.Detail = detail
}

// hold sorts the reasons to wait by how long they are waited for.
type hold int

const (
	// passing is waited out, as kubectl waits out a budget.
	passing hold = iota
	// unrest is a rollout, a change of scale or an unready replica. It may last for ever.
	unrest
	// foreignMove is a move of the workload that this drain does not make.
	foreignMove
	blocked
)

// circumstances are what a choice depends on, besides the planner's step.
type circumstances struct {
	now         time.Time
	anyway      bool
	moveTimeout time.Duration
	// othersAreMoving is true while this drain has moves in flight, or about to start.
	othersAreMoving bool
}

func holdOf(step planner.DrainStep, c circumstances) hold {
	if step.Action == planner.DrainBlocked && !c.othersAreMoving {
		return blocked
	}
	if step.Action != planner.DrainWait {
		return passing
	}
	switch step.Why.Code {
	case reason.Rollout, reason.Scaling, reason.Unavailable:
		return unrest
	case reason.MoveInFlight:
		if !c.othersAreMoving {
			return foreignMove
		}
	}
	return passing
}

// choice is what a drain does with a pod now.
type choice string

const (
	startMove      choice = "start a move"
	evictAsKubectl choice = "evict as kubectl would"
	keepWaiting    choice = "keep waiting"
	giveUp         choice = "give up"
)

// choose also notes since when the pod has been waiting.
func (d *departure) choose(step planner.DrainStep, c circumstances) choice {
	if current := holdOf(step, c); current != d.hold {
		d.hold = current
		d.heldSince = c.now
	}
	waited := c.now.Sub(d.heldSince)

	switch {
	case step.Action == planner.DrainAsKubectl:
		return evictAsKubectl
	case step.Action == planner.DrainMove && d.wouldBeRefusedAgain(step.Order):
		return evictAsKubectl
	case step.Action == planner.DrainMove:
		return startMove
	case d.hold == passing:
		return keepWaiting
	case d.hold == blocked && c.anyway && !step.RestartsFail:
		return evictAsKubectl
	case d.hold == blocked && waited >= blockedPatience:
		return giveUp
	case d.hold == unrest && waited >= unrestPatience && !step.LastAvailable && !step.RestartsFail:
		return evictAsKubectl
	case d.hold != blocked && waited >= max(c.moveTimeout, unrestPatience):
		return giveUp
	default:
		return keepWaiting
	}
}

func (d *departure) wouldBeRefusedAgain(order *planner.Order) bool {
	return d.evictionsRefused && (order.Strategy == state.Evict || d.releaseRefused)
}

// noteEviction takes the answer to an eviction as kubectl drain does.
func (d *departure) noteEviction(answer error, now time.Time) {
	switch {
	case answer == nil, apierrors.IsNotFound(answer):
		d.enter(Stopping, "evicted as kubectl would: "+d.Detail)
	case isWorthRetrying(answer):
		d.enter(Waiting, fmt.Sprintf("its eviction is tried again every %s: %v", evictionRetryDelay, answer))
		d.notBefore = now.Add(evictionRetryDelay)
	default:
		d.enter(Failed, fmt.Sprintf("its eviction was refused: %v", answer))
	}
}

func isWorthRetrying(answer error) bool {
	return apierrors.IsTooManyRequests(answer) || apierrors.IsConflict(answer) ||
		apierrors.HasStatusCause(answer, corev1.NamespaceTerminatingCause)
}

// follow shows how far the pod's move has come.
func (d *departure) follow(move state.Move) {
	d.Workload = move.Workload
	_, available := move.Reached(state.StepAvailable)
	_, undoing := move.Reached(state.StepUndoing)
	switch {
	case undoing:
		d.enter(Moving, "it is being handed back to its ReplicaSet")
	case available:
		d.enter(Moving, fmt.Sprintf("replacement %s is available on node %s", move.Replacement, move.To))
	case move.Strategy == state.Surge && move.To != "":
		d.enter(Moving, fmt.Sprintf("it serves on while replacement %s starts on node %s", move.Replacement, move.To))
	case move.Strategy == state.Surge:
		d.enter(Moving, "it serves on while a replacement is created")
	case move.To != "":
		d.enter(Moving, fmt.Sprintf("evicted; replacement %s is starting on node %s", move.Replacement, move.To))
	default:
		d.enter(Moving, "it is evicted first, and then replaced"+state.NoSurgeNote(move.NoSurge))
	}
}

// conclude takes in the end of the pod's move.
func (d *departure) conclude(move state.Move, now time.Time) {
	d.Workload = move.Workload
	if failsWorkload(move) {
		d.enter(Failed, move.Detail)
		return
	}
	if move.Evicted {
		d.enter(Stopping, move.Detail)
		return
	}

	d.failedMoves++
	d.notBefore = now.Add(retryDelay)
	_, steered := move.Reached(state.StepSteered)
	if !steered && (move.Gated || len(move.Steered) > 0) {
		d.unsteered = true
	}
	switch {
	case d.failedMoves < maxTries:
		d.enter(Waiting, move.Detail)
	case move.Strategy == state.Evict && move.Outcome == state.Refused:
		// An operator's webhook may answer 429 until it has moved the pod itself.
		d.evictionsRefused = true
		d.releaseRefused = move.MayEvict
		d.enter(Waiting, move.Detail)
	default:
		d.enter(Failed, fmt.Sprintf("%d moves came to nothing; the last: %s", d.failedMoves, move.Detail))
	}
}

// failsWorkload reports whether a move has shown that its workload cannot spare another pod.
func failsWorkload(move state.Move) bool {
	return move.Cause == state.NeverReady || move.Outcome == state.Stalled
}
