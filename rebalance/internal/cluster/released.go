package cluster

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/respread/respread/rebalance/internal/cluster/selectors"
	"github.com/respread/respread/state"
)

// findReleased sorts out the running pods that have the label of a released one.
func (s *Snapshot) findReleased(namespace *Namespace) {
	var labelled []*Pod
	for shape, pods := range namespace.byShape {
		if shape.Owner.Kind != "" && !shape.Owner.Is(Deployments) {
			continue
		}
		for _, pod := range pods {
			if !pod.Terminating && pod.Labels.Get(state.ReleasedLabel) != "" {
				labelled = append(labelled, pod)
			}
		}
	}
	slices.SortFunc(labelled, compareByName)
	for _, pod := range labelled {
		w := s.ReleasedFrom(pod)
		if w == nil {
			namespace.falselyReleased = append(namespace.falselyReleased, pod)
			continue
		}
		w.Released = append(w.Released, pod)
		namespace.released = append(namespace.released, pod)
	}
}

// ReleasedFrom returns the Deployment from whose ReplicaSet a surge took a pod, or nil.
// Anyone can set a label, so the pod must be just as a release leaves it.
func (s *Snapshot) ReleasedFrom(pod *Pod) *Workload {
	if pod.Labels.Get(state.ReleasedLabel) == "" || pod.Labels.Get(appsv1.DefaultDeploymentUniqueLabelKey) != "" {
		return nil
	}
	w := s.Workload(state.Workload{Kind: pod.ReleasedBy.Kind, Namespace: pod.Namespace, Name: pod.ReleasedBy.Name})
	if w == nil || w.UID != pod.ReleasedBy.UID || !selectors.Parse(w.Selector()).Matches(pod.Labels.Set) {
		return nil
	}
	return w
}
