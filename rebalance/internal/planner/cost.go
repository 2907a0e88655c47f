package planner

import (
	"github.com/respread/respread/rebalance/internal/cluster"
)

// EvictionCost is what a workload would lose if one pod were evicted now.
type EvictionCost struct {
	// Workload is nil for a pod that belongs to none.
	Workload *cluster.Workload
	// LeavesShort is true if the pod serves, and without it the workload has fewer available replicas than it wants.
	// For a pod that a surge has released, it turns false once the replacement is available.
	LeavesShort bool
	// TakesLast is true if, besides, neither the workload nor its group has another available replica.
	TakesLast bool
}

// EvictionCost simulates nothing, so it is cheap enough to answer an admission request.
func (in Input) EvictionCost(pod *cluster.Pod) EvictionCost {
	w := in.Cluster.ReleasedFrom(pod)
	if w == nil {
		w = in.Cluster.WorkloadOf(pod)
	}
	cost := EvictionCost{Workload: w}
	if w == nil || !in.Cluster.Health(pod).Serves() {
		return cost
	}
	inWorkload, inGroup := 0, 0
	for _, member := range w.Unit().Members {
		others := in.availableBeside(pod, member)
		inGroup += others
		if member == w {
			inWorkload = others
		}
	}
	cost.LeavesShort = inWorkload < w.Desired
	cost.TakesLast = cost.LeavesShort && inGroup == 0
	return cost
}

// availableBeside counts the replicas of a workload that users would still reach without a pod.
func (in Input) availableBeside(pod *cluster.Pod, w *cluster.Workload) int {
	count := 0
	for _, other := range in.Cluster.ActiveReplicas(w) {
		if other != pod && in.Cluster.Health(other).IsAvailable(w.MinReadySeconds, in.Now) {
			count++
		}
	}
	return count
}
