package planner

import (
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/state"
)

// ReleasedPod is a pod that a surge has taken from a workload.
type ReleasedPod struct {
	cluster.Key
	Workload state.Workload
}

// Released returns the pods that a surge provably released, sorted by name. Anyone can
// set the label, so it also returns a warning for each pod that has nothing more.
func Released(snapshot *cluster.Snapshot) (pods []ReleasedPod, warnings []string) {
	for _, pod := range snapshot.Released {
		pods = append(pods, ReleasedPod{pod.Key, snapshot.ReleasedFrom(pod).Ref})
	}
	for _, pod := range snapshot.FalselyReleased {
		warnings = append(warnings, fact.FalselyReleased{Pod: pod.Key}.String())
	}
	return pods, warnings
}
