package planner

import (
	"fmt"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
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
		warnings = append(warnings, fmt.Sprintf("pod %s has the label %s, but no Deployment that it was released from; it is left alone", pod.Key, state.ReleasedLabel))
	}
	return pods, warnings
}

// inFlight finds a surge that is under way. One that has stalled costs no replica, and holds only its own workload.
func (p *planner) inFlight() reason.Why {
	for _, pod := range p.Cluster.Released {
		memory := p.memories[p.Cluster.ReleasedFrom(pod).Ref]
		if memory == nil || memory.Outcome != state.Stalled {
			return surgeHasNotEnded(pod)
		}
	}
	return reason.Why{}
}

func stillReleased(w *cluster.Workload) reason.Why {
	if len(w.Released) == 0 {
		return reason.Why{}
	}
	return surgeHasNotEnded(w.Released[0])
}

func surgeHasNotEnded(pod *cluster.Pod) reason.Why {
	return reason.MoveInFlight.Because("pod %s was released by a surge that has not ended", pod.Key)
}
