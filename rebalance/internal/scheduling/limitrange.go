package scheduling

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"

	"github.com/respread/respread/rebalance/internal/cluster/podspec"
)

func (m *model) limitRangeBreach() string {
	for _, limitRange := range m.namespace.LimitRanges {
		for _, item := range limitRange.Items {
			switch item.Type {
			case corev1.LimitTypeContainer:
				for container := range podspec.Containers(&m.Pod.Spec) {
					if problem := outOfRange(container.Resources, item); problem != "" {
						return fmt.Sprintf("LimitRange %s: container %s %s", limitRange.Name, container.Name, problem)
					}
				}
			case corev1.LimitTypePod:
				options := resource.PodResourcesOptions{ExcludeOverhead: true}
				total := corev1.ResourceRequirements{Requests: resource.PodRequests(m.Pod, options), Limits: resource.PodLimits(m.Pod, options)}
				if problem := outOfRange(total, item); problem != "" {
					return fmt.Sprintf("LimitRange %s: the pod %s", limitRange.Name, problem)
				}
			default:
			}
		}
	}
	return ""
}

func outOfRange(resources corev1.ResourceRequirements, item corev1.LimitRangeItem) string {
	for _, name := range names(item.Min) {
		request, requested := resources.Requests[name]
		limit, limited := resources.Limits[name]
		if bound := item.Min[name]; !requested || request.Cmp(bound) < 0 || limited && limit.Cmp(bound) < 0 {
			return fmt.Sprintf("must request at least %s of %s", &bound, name)
		}
	}
	for _, name := range names(item.Max) {
		request := resources.Requests[name]
		limit, limited := resources.Limits[name]
		if bound := item.Max[name]; !limited || limit.Cmp(bound) > 0 || request.Cmp(bound) > 0 {
			return fmt.Sprintf("must be limited to at most %s of %s", &bound, name)
		}
	}
	for _, name := range names(item.MaxLimitRequestRatio) {
		request, limit, ratio := resources.Requests[name], resources.Limits[name], item.MaxLimitRequestRatio[name]
		if request.IsZero() || limit.IsZero() || float64(limit.MilliValue())/float64(request.MilliValue())*1000 > float64(ratio.MilliValue()) {
			return fmt.Sprintf("must have a %s limit of at most %s times its request", name, &ratio)
		}
	}
	for _, name := range names(item.Default) {
		if request, limit := resources.Requests[name], resources.Limits[name]; request.Cmp(limit) > 0 {
			return fmt.Sprintf("requests more %s than its limit of %s", name, &limit)
		}
	}
	return ""
}

func names(list corev1.ResourceList) []corev1.ResourceName { return slices.Sorted(maps.Keys(list)) }
