// Package localdata finds the volumes in which a pod keeps data that does not follow it to another node.
package localdata

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/podspec"
)

// Kind says how a volume is bound to its node.
type Kind string

// The kinds.
const (
	// EmptyDir is data that is erased with the pod.
	EmptyDir Kind = "emptyDir"
	// HostPath is data that stays on the node.
	HostPath Kind = "hostPath"
	// Device holds no data, but is hardware that other nodes may lack.
	Device Kind = "device"
)

// Volume is one of a pod's volumes.
type Volume struct {
	Kind Kind
	Name string
}

// Role says what a pod is to its controller, which tells how much an emptyDir matters.
type Role int

// The roles.
const (
	// Replica is a pod that any other can replace.
	Replica Role = iota
	// Member is a StatefulSet's pod, which has an identity.
	Member
	// Task is a Job's pod. Its successor begins the work again, so an emptyDir is only its working space.
	Task
)

// Find returns a pod's volumes that hold data, or are devices, in the order of its spec.
func Find(annotations map[string]string, spec *corev1.PodSpec, role Role) []Volume {
	var found []Volume
	for i := range spec.Volumes {
		volume := &spec.Volumes[i]
		switch {
		case volume.HostPath != nil && isWritten(spec, volume.Name):
			if kind := kindOfHostPath(volume.HostPath); kind != "" {
				found = append(found, Volume{Kind: kind, Name: volume.Name})
			}
		case volume.EmptyDir != nil && emptyDirHoldsData(annotations, spec, volume, role):
			found = append(found, Volume{Kind: EmptyDir, Name: volume.Name})
		}
	}
	return found
}

func isWritten(spec *corev1.PodSpec, volume string) bool {
	for container := range podspec.Containers(spec) {
		if slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return writesTo(mount, volume) }) {
			return true
		}
	}
	return false
}

func writesTo(mount corev1.VolumeMount, volume string) bool {
	return mount.Name == volume && !mount.ReadOnly
}

// cleanPath also takes a Windows path.
func cleanPath(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }
