// Package podspec answers questions about a pod's spec that need nothing else of the cluster.
package podspec

import (
	"iter"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
)

// Containers yields a spec's init containers and then its others.
func Containers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// ContainerNamed returns a spec's container or init container, or nil.
func ContainerNamed(spec *corev1.PodSpec, name string) *corev1.Container {
	for container := range Containers(spec) {
		if container.Name == name {
			return container
		}
	}
	return nil
}

// MainImage returns the image of the container that kubectl takes by default.
func MainImage(annotations map[string]string, spec *corev1.PodSpec) string {
	if container := ContainerNamed(spec, annotations[mark.DefaultContainerKey]); container != nil {
		return container.Image
	}
	if len(spec.Containers) == 0 {
		return ""
	}
	return spec.Containers[0].Image
}

// Repository returns an image's name without its tag or digest.
func Repository(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		return image[:colon]
	}
	return image
}

// LastingContainers yields those that run for as long as the pod does: its sidecars, and then its main containers.
func LastingContainers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for i := range spec.InitContainers {
			container := &spec.InitContainers[i]
			isSidecar := ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
			if isSidecar && !yield(container) {
				return
			}
		}
		for i := range spec.Containers {
			if !yield(&spec.Containers[i]) {
				return
			}
		}
	}
}

// HostPorts returns the host ports that a pod holds for as long as it runs.
func HostPorts(spec *corev1.PodSpec) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for container := range LastingContainers(spec) {
		for _, port := range container.Ports {
			if port.HostPort > 0 {
				ports = append(ports, port)
			}
		}
	}
	return ports
}
