// Package scaledown ranks a workload's pods, so that whatever number a scale-down leaves is as well
// spread as those pods allow. The ranks become deletion costs. It has no client and no clock.
//
//	scaledown.go  which workloads are ranked, and when
//	replica.go    what is known of each pod
//	rank.go       the order in which pods are kept
//	costs.go      the fewest changes that make the costs say that order
//	forecast.go   what the controller would leave, with the costs as they are
//	worst.go      the worst that it could leave where its order is not fixed
package scaledown

import (
	"slices"
	"time"

	"github.com/respread/respread/eviction/deletioncost"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/compare"
	"github.com/respread/respread/rebalance/internal/kept"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/internal/topology"
	"github.com/respread/respread/state"
)

// growthPatience is how long a workload that grows is given to start all its new pods. Ranking them together takes fewer writes.
const growthPatience = 30 * time.Second

// Change is a new deletion cost for a pod. With 0, respread's cost and mark are removed.
type Change struct {
	Pod  *cluster.Pod
	Cost int32
}

// Update is the changes to one workload, in the order in which to make them.
type Update struct {
	Workload state.Workload
	Changes  []Change
}

// Plan is all that is to be written.
type Plan struct {
	Updates []Update
	// Wake is when the passing of time may change the plan, or zero.
	Wake time.Time
}

// ranker holds what is worked out once for an input.
type ranker struct {
	planner.Input
	cluster *scheduling.Cluster
	wake    time.Time
	// These are used again for each workload.
	layout  *topology.Layout
	indexes map[nodeset.Domain]int
}

func newRanker(in planner.Input) *ranker {
	c := scheduling.New(in.Cluster)
	return &ranker{Input: in, cluster: c, layout: topology.Empty(c, in.Policy.TopologyKeys), indexes: map[nodeset.Domain]int{}}
}

// Keeper plans for one input after another, and ranks again only the workloads that have
// changed in between. The inputs must have the same settings. Its zero value has nothing kept.
type Keeper struct{ answers kept.Answers[answer] }

// answer is one workload's part of a plan.
type answer struct {
	changes []Change
	wake    time.Time
}

// Next returns the changes that bring every workload's deletion costs up to date.
func (k *Keeper) Next(in planner.Input) Plan {
	if suspension := in.Journal.LongestSuspension(in.Now); suspension != nil {
		return Plan{Wake: suspension.Until}
	}
	// A limit of no moves is a way to watch only.
	if in.Policy.MovesPerHour == 0 {
		return Plan{}
	}
	k.answers.MoveTo(in.Cluster, in.Now)
	r := newRanker(in)
	var plan Plan
	for _, w := range in.Cluster.Workloads {
		if r.isBeingMoved(w) {
			continue
		}
		a, isKept := k.answers.Get(w)
		if !isKept {
			a = r.answer(w)
			k.answers.Put(w, a, kept.Basis{Until: a.wake})
		}
		if len(a.changes) > 0 {
			plan.Updates = append(plan.Updates, Update{Workload: w.Ref, Changes: a.changes})
		}
		plan.Wake = compare.Sooner(plan.Wake, a.wake)
	}
	return plan
}

func (r *ranker) answer(w *cluster.Workload) answer {
	r.wake = time.Time{}
	changes := r.changes(w)
	return answer{changes: changes, wake: r.wake}
}

func (r *ranker) changes(w *cluster.Workload) []Change {
	switch {
	case !w.Kind.ReadsDeletionCosts || w.Inferred || w.Deleting:
		return nil
	case r.Exclusion(w).Blocks():
		return nil
	case !IsTurnedOn(r.Input, w):
		return append(removeCosts(w.Replicas), removeStaleMarks(w.Replicas)...)
	case r.optsOut(w):
		return nil
	case !r.Critical(w):
		return removeCosts(w.Replicas)
	case PodWithForeignCost(w) != nil:
		// respread's costs would outweigh that wish.
		return removeCosts(w.Replicas)
	}

	available, unavailable := r.splitByAvailability(w)
	var changes []Change
	if w.MinReadySeconds > 0 {
		// A rollout counts on a pod that is Ready, but not yet available, going first. The controller
		// looks at costs before it looks at how long a pod has been Ready.
		changes = removeCosts(unavailable)
	}
	if !hasOneRevision(w) || r.isBeingScaled(w, len(available)) {
		return changes
	}
	return append(changes, r.rankingChanges(w, available)...)
}

func (r *ranker) rankingChanges(w *cluster.Workload, available []*cluster.Pod) []Change {
	if len(available) < 2 {
		return nil
	}
	replicas := r.describe(w, available)
	hasCosts := slices.ContainsFunc(available, func(pod *cluster.Pod) bool { return pod.DeletionCost.IsOwn() })
	if !hasCosts && ownOrderSuffices(w, replicas) {
		return nil
	}
	return assignCosts(rank(replicas))
}

// IsTurnedOn reports whether neither the setting nor a mark keeps respread from ordering a workload's scale-down.
func IsTurnedOn(in planner.Input, w *cluster.Workload) bool {
	if !in.Policy.OrderScaleDown || in.Cluster.MarksOf(w, nil).NoScaleDownOrder {
		return false
	}
	return !slices.ContainsFunc(w.Replicas, func(pod *cluster.Pod) bool { return pod.Marks.NoScaleDownOrder })
}

// PodWithForeignCost returns the first replica whose deletion cost somebody else has decided, or nil.
func PodWithForeignCost(w *cluster.Workload) *cluster.Pod {
	for _, pod := range w.Replicas {
		if pod.DeletionCost.IsForeign() {
			return pod
		}
	}
	return nil
}

func (r *ranker) optsOut(w *cluster.Workload) bool {
	if r.Cluster.MarksOf(w, nil).OptOut != "" {
		return true
	}
	return slices.ContainsFunc(w.Replicas, func(pod *cluster.Pod) bool { return pod.Marks.OptOut != "" })
}

func (r *ranker) isBeingMoved(w *cluster.Workload) bool {
	move := r.Journal.Move
	return len(w.Released) > 0 || move != nil && move.Workload == w.Ref
}

// hasOneRevision is false during a rollout. Costs only order the pods of one revision, and the old ones will all go.
func hasOneRevision(w *cluster.Workload) bool {
	return !hasSeveralSets(w) && (w.Busy == "" || w.Paused)
}

// hasSeveralSets asks the pods too, since a dump may lack the ReplicaSets.
func hasSeveralSets(w *cluster.Workload) bool {
	return len(w.Sets) > 1 || slices.ContainsFunc(w.Replicas, func(pod *cluster.Pod) bool { return pod.Owner.UID != w.Replicas[0].Owner.UID })
}

func (r *ranker) isBeingScaled(w *cluster.Workload, available int) bool {
	if len(w.Replicas) > w.Desired {
		return true
	}
	if available == w.Desired {
		return false
	}
	var newest time.Time
	for _, pod := range w.Replicas {
		if pod.Created().After(newest) {
			newest = pod.Created()
		}
	}
	return r.isStillToCome(newest.Add(growthPatience))
}

func (r *ranker) splitByAvailability(w *cluster.Workload) (available, unavailable []*cluster.Pod) {
	available = make([]*cluster.Pod, 0, len(w.Replicas))
	for _, pod := range w.Replicas {
		health := r.Cluster.Health(pod)
		if health.IsAvailable(w.MinReadySeconds, r.Now) {
			available = append(available, pod)
			continue
		}
		unavailable = append(unavailable, pod)
		if health.Serves() {
			r.wakeAt(health.AvailableFrom(w.MinReadySeconds))
		}
	}
	return available, unavailable
}

func (r *ranker) isStillToCome(at time.Time) bool {
	r.wakeAt(at)
	return r.Now.Before(at)
}

func (r *ranker) wakeAt(at time.Time) {
	if r.Now.Before(at) {
		r.wake = compare.Sooner(r.wake, at)
	}
}

func removeCosts(pods []*cluster.Pod) []Change {
	var changes []Change
	for _, pod := range pods {
		if pod.DeletionCost.IsOwn() {
			changes = append(changes, Change{Pod: pod})
		}
	}
	return changes
}

// removeStaleMarks is for the pods whose cost somebody has overwritten. That cost stays.
func removeStaleMarks(pods []*cluster.Pod) []Change {
	var changes []Change
	for _, pod := range pods {
		if pod.DeletionCost.SetBy == deletioncost.Overwriter {
			changes = append(changes, Change{Pod: pod})
		}
	}
	return changes
}
