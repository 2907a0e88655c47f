package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// releasedPods finds the pods that a surge has released and that no move in flight looks after.
type releasedPods struct {
	*process
	mover      *eviction.Mover
	retryAfter time.Duration
	warnings   *warningLog
	// stuck has the pods that are still released after a try to settle them.
	stuck map[cluster.Key]stuckPod
}

func newReleasedPods(p *process, mover *eviction.Mover, retryAfter time.Duration) *releasedPods {
	return &releasedPods{process: p, mover: mover, retryAfter: retryAfter, warnings: newWarningLog(p.Log), stuck: map[cluster.Key]stuckPod{}}
}

type stuckPod struct {
	nextTry time.Time
	// surroundings are those of the last try. Any change in them is worth another at once.
	surroundings surroundings
}

// surroundings are the records that decide whether a released pod can be settled.
// A record is replaced when its object changes, so equal pointers mean no change.
type surroundings struct {
	controllers []*cluster.Controller
	pods        []*cluster.Pod
	budgets     []*cluster.Budget
}

func surroundingsOf(snapshot *cluster.Snapshot, pod planner.ReleasedPod) surroundings {
	w := snapshot.Workload(pod.Workload)
	return surroundings{
		controllers: append([]*cluster.Controller{w.Controller}, w.Sets...),
		pods:        slices.Concat(w.Replicas, w.Released),
		budgets:     snapshot.Namespaces[pod.Namespace].BudgetsOf(snapshot.Pods.Get(pod.Key).Labels.Set),
	}
}

func (s surroundings) equal(other surroundings) bool {
	// ReplicaSets come in no order.
	sameControllers := sets.New(s.controllers...).Equal(sets.New(other.controllers...))
	return sameControllers && slices.Equal(s.pods, other.pods) && slices.Equal(s.budgets, other.budgets)
}

// resumeSurge puts the surge of one released pod in the journal as the move in flight, for the next pass to take over.
// It reports whether the pass must start over.
func (r *releasedPods) resumeSurge(ctx context.Context, snapshot *cluster.Snapshot, drainMoves []state.Move) (startOver bool, err error) {
	pods, warnings := planner.Released(snapshot)
	r.warnings.note(warnings)
	maps.DeleteFunc(r.stuck, func(key cluster.Key, _ stuckPod) bool {
		return !slices.ContainsFunc(pods, func(pod planner.ReleasedPod) bool { return pod.Key == key })
	})

	for _, pod := range pods {
		record := snapshot.Pods.Get(pod.Key)
		hasDrainMove := slices.ContainsFunc(drainMoves, func(move state.Move) bool { return move.PodUID == record.UID })
		if hasDrainMove || snapshot.IsUnderLiveDrain(record, time.Now()) {
			continue
		}
		now := surroundingsOf(snapshot, pod)
		if !r.isWorthATry(pod, now) {
			continue
		}
		move := journal.NewMove(r.lease.Identity())
		err := r.mover.Recover(ctx, move, pod.Namespace, pod.Name)
		if errors.As(err, new(eviction.CalledOff)) {
			// The pod is released no longer, and the cache has yet to show that.
			return true, nil
		}
		// A run with Once has no later try to leave it to.
		if err != nil && (r.Once || ctx.Err() != nil) {
			return false, err
		}
		if err != nil {
			r.Log.Warn("could not look at a released pod; trying again later", "pod", pod.String(), "error", err)
		} else if r.maySettle(ctx, move) {
			delete(r.stuck, pod.Key)
			r.Log.Warn("found a released pod", "pod", pod.String())
			return true, r.journal.recordInFlight(ctx, *move)
		}
		r.stuck[pod.Key] = stuckPod{nextTry: time.Now().Add(r.retryAfter), surroundings: now}
	}
	return false, nil
}

// maySettle asks a dry run about a surge that has stalled before, so that one cause makes one stall.
func (r *releasedPods) maySettle(ctx context.Context, move *state.Move) bool {
	memory := r.journal.latest.Memory(move.Workload)
	if memory == nil || memory.Outcome != state.Stalled {
		return true
	}
	return r.mover.TakeOver(move, eviction.AnyOtherNode{}).CanSettle(ctx)
}

func (r *releasedPods) isWorthATry(pod planner.ReleasedPod, now surroundings) bool {
	last, tried := r.stuck[pod.Key]
	return !tried || !time.Now().Before(last.nextTry) || !last.surroundings.equal(now)
}

func (r *releasedPods) nextTryAfter(now time.Time) time.Time {
	var soonest time.Time
	for _, pod := range r.stuck {
		soonest = soonestAfter(now, soonest, pod.nextTry)
	}
	return soonest
}
