package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/localdata"
)

func (o Owner) roleOfPods() localdata.Role {
	switch {
	case o.IsJob():
		return localdata.Task
	case o.Kind == StatefulSets.Name: // OpenKruise's too
		return localdata.Member
	}
	return localdata.Replica
}

// LocalVolume names the pod's first volume of a kind, or is "".
func (s *Shape) LocalVolume(kind localdata.Kind) string {
	for _, volume := range s.LocalVolumes {
		if volume.Kind == kind {
			return volume.Name
		}
	}
	return ""
}

// EmptyDirsWithData names the emptyDirs whose data is lost with one of the workload's pods.
func (w *Workload) EmptyDirsWithData(pod *Pod) []string {
	var names []string
	for _, volume := range pod.LocalVolumes {
		if volume.Kind == localdata.EmptyDir && !w.wasInjected(volume.Name) {
			names = append(names, volume.Name)
		}
	}
	return names
}

// wasInjected reports whether a pod's volume is known not to be in the template. What
// a webhook has added, such as a proxy's directory, is not the workload's data.
func (w *Workload) wasInjected(volume string) bool {
	if w.Template == "" {
		return false
	}
	return !slices.ContainsFunc(w.Template.Decode().Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume })
}

// HostPathClaim names a claim of the pod that is bound to a hostPath volume which would stay behind on its node, or is "".
func (s *Snapshot) HostPathClaim(pod *Pod) string {
	for _, name := range pod.Claims {
		claim := s.Claims.Get(Key{pod.Namespace, name})
		if claim == nil {
			continue
		}
		// With a node affinity the volume holds the pod by itself, or is meant to be shared.
		volume := s.Volumes.Get(Key{Name: claim.Volume})
		if volume != nil && volume.HostPath && volume.Affinity == nil {
			return name
		}
	}
	return ""
}
