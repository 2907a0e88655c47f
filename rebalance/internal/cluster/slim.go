package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster/podspec"
)

// scratchMatters reports whether an emptyDir may hold the only copy of a pod's
// data: the pod has an identity, and no claim.
func scratchMatters(spec *corev1.PodSpec, owner Owner) bool {
	return owner.Kind == StatefulSets.Name &&
		slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }) &&
		!slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// slim drops what cannot affect a move, and with it all that differs between replicas, such as the token
// volume's name. keepConfig spares what tells one revision's configuration from another's. It keeps the mounts
// of hostPath volumes, and of emptyDirs with keepScratch; of any other, only the options that not every node supports.
func slim(spec *corev1.PodSpec, keepConfig, keepScratch bool) {
	for container := range podspec.Containers(spec) {
		kept := container.VolumeMounts[:0]
		for _, mount := range container.VolumeMounts {
			local := func(v corev1.Volume) bool {
				return v.Name == mount.Name && (v.HostPath != nil || keepScratch && v.EmptyDir != nil)
			}
			switch {
			case slices.ContainsFunc(spec.Volumes, local):
				kept = append(kept, mount)
			case ptr.Deref(mount.RecursiveReadOnly, "") != "" || len(mount.BindMountOptions) > 0:
				kept = append(kept, corev1.VolumeMount{RecursiveReadOnly: mount.RecursiveReadOnly, BindMountOptions: mount.BindMountOptions})
			}
		}
		if container.VolumeMounts = kept; !keepConfig {
			container.Env, container.EnvFrom = nil, nil
		}
	}
	spec.EphemeralContainers = nil
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool {
		config := v.ConfigMap != nil || v.Secret != nil || v.DownwardAPI != nil
		return v.Projected != nil || v.PersistentVolumeClaim != nil || config && !keepConfig
	})
}
