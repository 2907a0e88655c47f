package cluster

import (
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-helpers/resource"

	"github.com/respread/respread/rebalance/internal/cluster/podspec"
)

// DefaultRequests is what the scheduler adds to a pod's requests when it scores how full a node is: a default
// for each container that states no request for CPU or for memory. It takes no room. The units keep a Pod small.
type DefaultRequests struct{ MilliCPU, MemoryMiB int32 }

// Plus returns the sum.
func (d DefaultRequests) Plus(other DefaultRequests) DefaultRequests {
	return DefaultRequests{d.MilliCPU + other.MilliCPU, d.MemoryMiB + other.MemoryMiB}
}

// Minus returns the difference.
func (d DefaultRequests) Minus(other DefaultRequests) DefaultRequests {
	return DefaultRequests{d.MilliCPU - other.MilliCPU, d.MemoryMiB - other.MemoryMiB}
}

var containerDefaults = corev1.ResourceList{
	corev1.ResourceCPU:    apiresource.MustParse("100m"),
	corev1.ResourceMemory: apiresource.MustParse("200Mi"),
}

// DefaultRequestsOf returns those of a pod. A container that requests 0 has stated a request.
func DefaultRequestsOf(pod *corev1.Pod) DefaultRequests {
	if statesAllRequests(&pod.Spec) {
		return DefaultRequests{}
	}
	stated := resource.PodRequests(pod, resource.PodResourcesOptions{})
	defaults := containerDefaults
	if resource.IsPodLevelRequestsSet(pod) {
		// Such a pod gets defaults only for a resource that it requests nowhere.
		defaults = corev1.ResourceList{}
		for name, quantity := range containerDefaults {
			if _, requested := stated[name]; !requested {
				defaults[name] = quantity
			}
		}
	}
	scored := resource.PodRequests(pod, resource.PodResourcesOptions{NonMissingContainerRequests: defaults})
	return DefaultRequests{
		MilliCPU:  int32(scored.Cpu().MilliValue() - stated.Cpu().MilliValue()),
		MemoryMiB: int32((scored.Memory().Value() - stated.Memory().Value()) >> 20),
	}
}

func statesAllRequests(spec *corev1.PodSpec) bool {
	for container := range podspec.Containers(spec) {
		_, cpu := container.Resources.Requests[corev1.ResourceCPU]
		_, memory := container.Resources.Requests[corev1.ResourceMemory]
		if !cpu || !memory {
			return false
		}
	}
	return true
}
