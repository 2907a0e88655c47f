package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster/podspec"
)

// slim drops what cannot affect a move, and with it all that differs between replicas, such as the
// token volume's name. keepConfig spares what tells one revision's configuration from another's.
func slim(spec *corev1.PodSpec, keepConfig bool) {
	for container := range podspec.Containers(spec) {
		container.VolumeMounts = mountOptions(container.VolumeMounts)
		if !keepConfig {
			container.Env, container.EnvFrom = nil, nil
		}
	}
	spec.EphemeralContainers = nil
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool {
		if v.Projected != nil || v.PersistentVolumeClaim != nil {
			return true
		}
		isConfig := v.ConfigMap != nil || v.Secret != nil || v.DownwardAPI != nil
		return isConfig && !keepConfig
	})
}

// mountOptions keeps of the mounts only the options that not every node supports.
func mountOptions(mounts []corev1.VolumeMount) []corev1.VolumeMount {
	var kept []corev1.VolumeMount
	for _, mount := range mounts {
		if ptr.Deref(mount.RecursiveReadOnly, "") != "" || len(mount.BindMountOptions) > 0 {
			kept = append(kept, corev1.VolumeMount{RecursiveReadOnly: mount.RecursiveReadOnly, BindMountOptions: mount.BindMountOptions})
		}
	}
	return kept
}
