package planner

import (
	"cmp"
	"fmt"
	"slices"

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
	for _, pod := range snapshot.Ownerless {
		if pod.Labels.Get(state.ReleasedLabel) == "" {
			continue
		}
		w := snapshot.Workload(state.Workload{Kind: pod.ReleasedBy.Kind, Namespace: pod.Namespace, Name: pod.ReleasedBy.Name})
		if w != nil && w.UID == pod.ReleasedBy.UID && pod.Labels.Get(hashLabel) == "" && cluster.Selector(w.Selector).Matches(pod.Labels.Set) {
			pods = append(pods, ReleasedPod{pod.Key, w.Ref})
		} else {
			warnings = append(warnings, fmt.Sprintf("pod %s has the label %s, but no Deployment that it was released from; it is left alone", pod.Key, state.ReleasedLabel))
		}
	}
	slices.SortFunc(pods, func(a, b ReleasedPod) int { return cmp.Compare(a.String(), b.String()) })
	slices.Sort(warnings)
	return pods, warnings
}

func (p *planner) hasReleased(workload state.Workload) bool {
	pods, _ := Released(p.Cluster)
	return slices.ContainsFunc(pods, func(pod ReleasedPod) bool { return pod.Workload == workload })
}

// inFlight leaves a pod whose surge has stalled to the halt.
func (p *planner) inFlight() reason.Why {
	pods, _ := Released(p.Cluster)
	for _, pod := range pods {
		if !slices.ContainsFunc(p.halts, func(halt state.Halt) bool { return halt.Workload == pod.Workload }) {
			return reason.MoveInFlight.Because("pod %s was released by a surge that has not ended", pod.Key)
		}
	}
	return reason.Why{}
}
