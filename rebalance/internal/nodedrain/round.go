package nodedrain

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/drainer"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

const (
	// The rest between two rounds lets changes gather, and ends by itself since the rules have timers.
	shortestRest, longestRest = 100 * time.Millisecond, time.Second
	requestsAtOnce            = 20
)

// empty makes rounds until each pod is gone or has failed.
func (d *drain) empty(ctx context.Context) error {
	for {
		if err := d.round(ctx); err != nil {
			return err
		}
		d.Progress(d.currentReport())
		isUnfinished := func(pod *departure) bool { return !pod.Phase.IsFinal() }
		if !slices.ContainsFunc(d.departures, isUnfinished) {
			return nil
		}
		if err := d.awaitChange(ctx); err != nil {
			return err
		}
	}
}

func (d *drain) awaitChange(ctx context.Context) error {
	retry.Sleep(ctx, shortestRest)
	select {
	case <-d.changed:
	case <-ctx.Done():
	case <-time.After(longestRest):
	}
	return ctx.Err()
}

func (d *drain) round(ctx context.Context) error {
	// 1. Take in what the moves have done. They are filed last, so that the next ones need not wait for that.
	d.follow(d.moves.InFlight())
	ended := d.takeEndedMoves()
	defer d.records.file(ctx, ended)

	// 2. Look at the cluster.
	in, err := d.look(ctx)
	if err != nil {
		return err
	}
	round := d.moves.NewRound(in, d.Nodes)
	d.follow(d.leftovers.takeOverPods(ctx, in))

	// 3. Start the moves that can start, and then evict what no move is for.
	toEvict := d.startMoves(ctx, round, in)
	atOnce(toEvict, func(pod *departure) { d.evict(ctx, pod) })

	// 4. See which pods are gone.
	atOnce(d.missingFrom(in.Cluster), func(pod *departure) { d.lookForMissing(ctx, pod) })
	return nil
}

func (d *drain) follow(inFlight []state.Move) {
	for _, move := range inFlight {
		if pod := d.departureOf(move); pod != nil {
			pod.follow(move)
		}
	}
}

// departureOf returns nil if the drain has no business with the move's pod, or no more.
func (d *drain) departureOf(move state.Move) *departure {
	for _, pod := range d.departures {
		if pod.listed.UID == move.PodUID && !pod.Phase.IsFinal() {
			return pod
		}
	}
	return nil
}

// takeEndedMoves returns the moves that have ended since the last call, for the caller to file.
func (d *drain) takeEndedMoves() []state.Move {
	ended := d.moves.TakeEnded()
	for _, move := range ended {
		d.Log.Debug("move ended", "workload", move.Workload.String(), "pod", move.Pod, "outcome", move.Outcome, "detail", move.Detail)
		d.leftovers.noteEnded(move)
		if pod := d.departureOf(move); pod != nil {
			pod.conclude(move, time.Now())
		}
		if failsWorkload(move) {
			d.keepSiblingsOf(move)
		}
	}
	d.report.Moves = append(d.report.Moves, withoutBaselines(ended)...)
	return ended
}

// keepSiblingsOf fails the pods that are still waiting in a move's workload, and in that workload's group.
func (d *drain) keepSiblingsOf(failed state.Move) {
	unit := failed.Workload
	for _, pod := range d.departures {
		if pod.Workload == failed.Workload && pod.unit != (state.Workload{}) {
			unit = pod.unit
		}
	}
	for _, pod := range d.departures {
		isSibling := pod.Workload == failed.Workload || pod.unit == unit
		if isSibling && pod.Phase == Waiting {
			pod.enter(Failed, "it stays, since the move of pod "+failed.Pod+" has failed")
		}
	}
}

// startMoves decides on each pod that is waiting. It returns those to evict as kubectl would.
func (d *drain) startMoves(ctx context.Context, round *drainer.Round, in planner.Input) (toEvict []*departure) {
	due, steps := d.plan(round, in)
	isMove := func(step planner.DrainStep) bool { return step.Action == planner.DrainMove }
	c := circumstances{
		now:             in.Now,
		anyway:          d.Anyway,
		moveTimeout:     d.MoveTimeout,
		othersAreMoving: len(d.moves.InFlight()) > 0 || slices.ContainsFunc(steps, isMove),
	}
	for i, pod := range due {
		step := steps[i]
		switch pod.choose(step, c) {
		case startMove:
			startMoveOf(ctx, round, pod, step.Order)
		case evictAsKubectl:
			pod.Detail = whyAsKubectl(step)
			toEvict = append(toEvict, pod)
			d.renewPatienceWithSiblings(pod, in.Now)
		case keepWaiting:
			pod.enter(Waiting, step.Why.Message)
		case giveUp:
			pod.enter(Failed, step.Why.Message)
		}
	}
	return toEvict
}

// plan returns the pods that are due for a decision, each with the planner's step.
func (d *drain) plan(round *drainer.Round, in planner.Input) (due []*departure, steps []planner.DrainStep) {
	for _, pod := range d.departures {
		record := recordOf(pod, in.Cluster)
		switch {
		case pod.Phase != Waiting || record == nil:
		case record.Terminating:
			pod.enter(Stopping, "it was deleted by something else")
		case !in.Now.Before(pod.notBefore):
			step := round.Plan(record)
			pod.Workload = step.Workload
			pod.unit = unitOf(in.Cluster, step.Workload)
			due = append(due, pod)
			steps = append(steps, step)
		}
	}
	return due, steps
}

// unitOf returns the first member of a workload's group, or the workload itself if it is in none.
func unitOf(snapshot *cluster.Snapshot, workload state.Workload) state.Workload {
	if w := snapshot.Workload(workload); w != nil {
		return w.Members()[0].Ref
	}
	return workload
}

func startMoveOf(ctx context.Context, round *drainer.Round, pod *departure, order *planner.Order) {
	if pod.unsteered {
		order.Steer = nil
		order.Gate = false
	}
	if wait := round.Start(ctx, order); wait != "" {
		pod.enter(Waiting, string(wait))
		return
	}
	var move state.Move
	order.Fill(&move)
	pod.follow(move)
}

func whyAsKubectl(step planner.DrainStep) string {
	if step.Action == planner.DrainMove {
		return "its earlier evictions were refused"
	}
	return step.Why.Message
}

// renewPatienceWithSiblings is for a pod whose wait has run out. Its siblings were judged with it
// still there, so that together they might be all that their workload or group has.
func (d *drain) renewPatienceWithSiblings(evicted *departure, now time.Time) {
	if evicted.hold != unrest {
		return
	}
	for _, pod := range d.departures {
		if pod != evicted && pod.hold == unrest && pod.unit == evicted.unit {
			pod.heldSince = now
		}
	}
}

func (d *drain) evict(ctx context.Context, pod *departure) {
	answer := d.moves.Mover.EvictPod(ctx, pod.listed)
	if answer == nil || ctx.Err() == nil {
		pod.noteEviction(answer, time.Now())
	}
}

// recordOf returns nil for a pod that is gone or has finished, or that the watch has yet to bring.
func recordOf(pod *departure, snapshot *cluster.Snapshot) *cluster.Pod {
	record := snapshot.Pods.Get(pod.key())
	if record == nil || record.UID != pod.listed.UID {
		return nil
	}
	return record
}

func (d *drain) missingFrom(snapshot *cluster.Snapshot) []*departure {
	var missing []*departure
	for _, pod := range d.departures {
		if (pod.Phase == Waiting || pod.Phase == Stopping) && recordOf(pod, snapshot) == nil {
			missing = append(missing, pod)
		}
	}
	return missing
}

// lookForMissing asks the API server about a pod that the snapshot lacks. After an error, the next round asks again.
func (d *drain) lookForMissing(ctx context.Context, pod *departure) {
	current, err := d.readPod(ctx, pod)
	switch {
	case err != nil:
		d.Log.Debug("could not look at a pod", "pod", pod.key().String(), "error", err)
	case current == nil && pod.Phase == Waiting:
		pod.enter(Gone, "it was deleted by something else")
	case current == nil:
		pod.Phase = Gone
	case pod.Phase == Waiting && hasFinished(current) && !time.Now().Before(pod.notBefore):
		pod.Detail = "it has finished"
		d.evict(ctx, pod)
	}
}

// readPod returns nil if the pod is gone, though another may have its name.
func (d *drain) readPod(ctx context.Context, pod *departure) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	current, err := d.client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && current.UID != pod.listed.UID {
		return nil, nil
	}
	return current, err
}

func hasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// closeAccounts is for when every move has ended. Each pod that is not known to be gone fails, with what became of it.
func (d *drain) closeAccounts(ctx context.Context) {
	d.records.file(ctx, d.takeEndedMoves())
	atOnce(d.departures, func(pod *departure) {
		if pod.Phase == Gone {
			return
		}
		current, err := d.readPod(ctx, pod)
		switch {
		case err == nil && current == nil && pod.Phase != Failed:
			pod.Phase = Gone
		case err == nil && current != nil && isReleased(current):
			pod.enter(Failed, pod.Detail+"; it is still released, so run `respread cleanup`")
		case pod.Phase == Stopping:
			pod.enter(Failed, fmt.Sprintf("it has not stopped yet (%s)", pod.Detail))
		case pod.Detail == "":
			pod.enter(Failed, "its turn had not come")
		default:
			pod.Phase = Failed
		}
	})
}

// atOnce calls a function for several pods side by side, and waits for them all.
func atOnce(pods []*departure, do func(*departure)) {
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for _, pod := range pods {
		group.Go(func() error {
			do(pod)
			return nil
		})
	}
	_ = group.Wait() // none of them returns an error
}
