package scaledown

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/compare"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// Forecast is what a scale-down would leave of one workload.
type Forecast struct {
	Workload state.Workload `json:"workload"`
	// From is how many pods it has, and Replicas how many it would have.
	From     int `json:"from"`
	Replicas int `json:"replicas"`
	// Safe is true if Left is as well spread as Best.
	Safe bool `json:"safe"`
	// OrderIsFixed is false if the controller would choose among pods by their age, or by chance. Left is then the worst case.
	OrderIsFixed bool `json:"orderIsFixed"`
	// Left are the pods that would stay, and Best the best spread that as many of its pods allow.
	Left []Place `json:"left"`
	Best []Place `json:"best"`
	// Assumptions say why the order is what it is.
	Assumptions []string `json:"assumptions,omitempty"`
}

// Place is where a pod is. Node is empty for a pod that has none.
type Place struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
	Zone string `json:"zone,omitempty"`
}

// Ask forecasts a scale-down to a number of replicas, with the deletion costs that the pods have now.
func Ask(in planner.Input, ref state.Workload, count int) (Forecast, error) {
	w := in.Cluster.Workload(ref)
	switch {
	case w == nil:
		return Forecast{}, fmt.Errorf("there is no %s", ref)
	case w.Unknown:
		return Forecast{}, fmt.Errorf("it is not known in which order %s removes its pods", ref)
	case count < 0 || count > len(w.Replicas):
		return Forecast{}, fmt.Errorf("%s has %d pods, so a scale-down leaves from 0 to %d", ref, len(w.Replicas), len(w.Replicas))
	case hasSeveralSets(w) || len(w.Released) > 0:
		return Forecast{}, fmt.Errorf("a rollout or a move of %s is under way; ask again when it is over", ref)
	}
	r := newRanker(in)
	f := Forecast{Workload: ref, From: len(w.Replicas), Replicas: count, Assumptions: r.assumptions(w)}

	certain, tied := splitAt(w.Replicas, count, controllersOrder(w))
	f.OrderIsFixed = len(tied) == 0
	left := r.worstChoice(w, certain, tied, count-len(certain))
	best := r.bestChoice(w, count)
	f.Left = r.places(left)
	f.Best = r.places(best)
	f.Safe = r.isAsGood(w, left, best)
	return f, nil
}

// controllersOrder puts first the pod that a workload's controller keeps longer. It leaves out the pods' ages: the controller
// rounds those to powers of two and settles ties by UID, so their order changes as time passes.
func controllersOrder(w *cluster.Workload) func(a, b *cluster.Pod) int {
	if !w.Kind.ReadsDeletionCosts {
		return func(a, b *cluster.Pod) int { return cmp.Compare(ordinal(a), ordinal(b)) }
	}
	onNode := map[string]int{}
	if removesCoLocatedFirst(w) {
		for _, pod := range w.Replicas {
			onNode[pod.Node]++
		}
	}
	return func(a, b *cluster.Pod) int {
		return cmp.Or(
			compare.TrueFirst(a.Node != "", b.Node != ""),
			compare.TrueFirst(!a.Starting, !b.Starting),
			compare.TrueFirst(a.Ready, b.Ready),
			cmp.Compare(b.DeletionCost.Value, a.DeletionCost.Value),
			cmp.Compare(onNode[a.Node], onNode[b.Node]),
		)
	}
}

// ordinal is the number at the end of the name of a StatefulSet's pod.
func ordinal(pod *cluster.Pod) int {
	number, _ := strconv.Atoi(pod.Name[strings.LastIndex(pod.Name, "-")+1:])
	return number
}

// splitAt returns the pods that are certain to be among the first count, and those that tie for the remaining places.
func splitAt(pods []*cluster.Pod, count int, order func(a, b *cluster.Pod) int) (certain, tied []*cluster.Pod) {
	sorted := slices.SortedStableFunc(slices.Values(pods), order)
	if count == 0 || count == len(sorted) || order(sorted[count-1], sorted[count]) != 0 {
		return sorted[:count], nil
	}
	for _, pod := range sorted {
		switch position := order(pod, sorted[count]); {
		case position < 0:
			certain = append(certain, pod)
		case position == 0:
			tied = append(tied, pod)
		}
	}
	return certain, tied
}

// bestChoice takes the pods that serve, in the order of their ranks, and others only if those are too few.
func (r *ranker) bestChoice(w *cluster.Workload, count int) []*cluster.Pod {
	serving, others := r.splitByServing(w.Replicas)
	var best []*cluster.Pod
	for _, each := range rank(r.describe(w, serving)) {
		best = append(best, each.Pod)
	}
	return append(best, others...)[:count]
}

func (r *ranker) splitByServing(pods []*cluster.Pod) (serving, others []*cluster.Pod) {
	for _, pod := range pods {
		if r.Cluster.Health(pod).Serves() {
			serving = append(serving, pod)
		} else {
			others = append(others, pod)
		}
	}
	return serving, others
}

// isAsGood compares the pods that serve: first their number, and then level by level how many share a domain.
func (r *ranker) isAsGood(w *cluster.Workload, left, best []*cluster.Pod) bool {
	left, _ = r.splitByServing(left)
	best, _ = r.splitByServing(best)
	if len(left) < len(best) {
		return false
	}
	return slices.Compare(sharing(r.describe(w, left)), sharing(r.describe(w, best))) <= 0
}

// sharing sums, for each level, how many replicas each one has in its domain.
func sharing(replicas []*replica) []int {
	if len(replicas) == 0 {
		return nil
	}
	sums := make([]int, len(replicas[0].domains))
	for _, each := range replicas {
		for level, domain := range each.domains {
			sums[level] += domain.replicas
		}
	}
	return sums
}

func (r *ranker) placeOf(pod *cluster.Pod) Place {
	place := Place{Pod: pod.Name, Node: pod.Node}
	if host := r.Cluster.Host(pod.Node); host != nil {
		place.Zone = host.Zone()
	}
	return place
}

func (r *ranker) places(pods []*cluster.Pod) []Place {
	places := make([]Place, len(pods))
	for i, pod := range pods {
		places[i] = r.placeOf(pod)
	}
	slices.SortFunc(places, func(a, b Place) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Pod, b.Pod))
	})
	return places
}

func (r *ranker) assumptions(w *cluster.Workload) []string {
	foreign := PodWithForeignCost(w)
	switch {
	case !w.Kind.ReadsDeletionCosts:
		return []string{"A StatefulSet removes the pods with the highest ordinals, and reads no deletion costs."}
	case foreign != nil:
		return []string{"Somebody else decided the deletion cost of pod " + foreign.Name + ", so respread does not rank these pods."}
	case !IsTurnedOn(r.Input, w):
		return []string{"order-scale-down is off for this workload, so respread does not rank its pods."}
	case !r.Critical(w) || r.optsOut(w):
		return []string{"respread does not look after this workload, so it does not rank its pods."}
	case len(r.changes(w)) > 0:
		return []string{"respread has not yet ranked these pods as they are now. `respread run` does that."}
	}
	return nil
}
