package scheduling

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster/podspec"
)

// HostData returns a volume through which the victim can write to its node's own disk, or "".
func (r *Replacement) HostData() string {
	for _, volume := range r.Pod.Spec.Volumes {
		if volume.HostPath != nil && holdsData(volume.HostPath) && r.writesTo(volume.Name) {
			return "hostPath volume " + volume.Name
		}
	}
	for _, claim := range r.claims() {
		// With a node affinity the volume holds the pod by itself, or is meant to be shared.
		if claim.volume != nil && claim.volume.HostPath && claim.volume.Affinity == nil {
			return "the hostPath volume of PersistentVolumeClaim " + claim.key.Name
		}
	}
	return ""
}

// ScratchData names the emptyDirs to which a StatefulSet's pod with no claim can
// write, as "emptyDir volume NAME", or is "". It is "" for every other pod.
func (r *Replacement) ScratchData() string {
	var names []string
	// What was injected, such as a proxy's directory, is not the workload's data.
	for _, volume := range cmp.Or(r.template, r.Pod).Spec.Volumes {
		if volume.EmptyDir != nil && r.writesTo(volume.Name) {
			names = append(names, "emptyDir volume "+volume.Name)
		}
	}
	return strings.Join(names, " and ")
}

func (m *model) writesTo(volume string) bool {
	for container := range podspec.Containers(&m.Pod.Spec) {
		if slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume && !mount.ReadOnly }) {
			return true
		}
	}
	return false
}

// kubeletPath matches the kubelet's root and the directories that it manages there.
// Distributions move the root, as to /var/lib/k0s/kubelet, but keep its name.
var kubeletPath = regexp.MustCompile(`/kubelet($|/(pods|plugins|plugins_registry|device-plugins|pod-resources)($|/))`)

func holdsData(source *corev1.HostPathVolumeSource) bool {
	name := path.Clean(strings.ReplaceAll(source.Path, `\`, "/"))
	socket := ptr.Deref(source.Type, "") == corev1.HostPathSocket || path.Ext(name) == ".sock" || path.Ext(name) == ".socket"
	return !socket && !kubeletPath.MatchString(name)
}
