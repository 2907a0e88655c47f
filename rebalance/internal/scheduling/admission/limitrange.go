package admission

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/reason"
)

// CheckLimitRanges returns why one of a namespace's LimitRanges forbids a pod, whose defaults must be filled in.
func CheckLimitRanges(namespace *cluster.Namespace, pod *corev1.Pod) reason.Why {
	for _, limitRange := range namespace.LimitRanges {
		for _, item := range limitRange.Items {
			if problem := breach(pod, item); problem != "" {
				return Refused("LimitRange " + limitRange.Name + ": " + problem)
			}
		}
	}
	return reason.Why{}
}

func breach(pod *corev1.Pod, item corev1.LimitRangeItem) string {
	if item.Type == corev1.LimitTypeContainer {
		for container := range podspec.Containers(&pod.Spec) {
			if problem := outOfRange(container.Resources, item); problem != "" {
				return "container " + container.Name + " " + problem
			}
		}
	}
	if item.Type == corev1.LimitTypePod {
		options := resource.PodResourcesOptions{ExcludeOverhead: true}
		total := corev1.ResourceRequirements{Requests: resource.PodRequests(pod, options), Limits: resource.PodLimits(pod, options)}
		if problem := outOfRange(total, item); problem != "" {
			return "the pod " + problem
		}
	}
	return ""
}

func outOfRange(resources corev1.ResourceRequirements, item corev1.LimitRangeItem) string {
	for _, name := range sortedNames(item.Min) {
		request, requested := resources.Requests[name]
		limit, limited := resources.Limits[name]
		least := item.Min[name]
		if !requested || request.Cmp(least) < 0 || limited && limit.Cmp(least) < 0 {
			return fmt.Sprintf("must request at least %s of %s", &least, name)
		}
	}
	for _, name := range sortedNames(item.Max) {
		request := resources.Requests[name]
		limit, limited := resources.Limits[name]
		most := item.Max[name]
		if !limited || limit.Cmp(most) > 0 || request.Cmp(most) > 0 {
			return fmt.Sprintf("must be limited to at most %s of %s", &most, name)
		}
	}
	for _, name := range sortedNames(item.MaxLimitRequestRatio) {
		request, limit := resources.Requests[name], resources.Limits[name]
		most := item.MaxLimitRequestRatio[name]
		milliRatio := float64(limit.MilliValue()) / float64(request.MilliValue()) * 1000
		if request.IsZero() || limit.IsZero() || milliRatio > float64(most.MilliValue()) {
			return fmt.Sprintf("must have a %s limit of at most %s times its request", name, &most)
		}
	}
	for _, name := range sortedNames(item.Default) {
		request, limit := resources.Requests[name], resources.Limits[name]
		if request.Cmp(limit) > 0 {
			return fmt.Sprintf("requests more %s than its limit of %s", name, &limit)
		}
	}
	return ""
}

func sortedNames(list corev1.ResourceList) []corev1.ResourceName {
	return slices.Sorted(maps.Keys(list))
}
