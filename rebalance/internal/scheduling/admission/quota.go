package admission

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-helpers/resource"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/reason"
)

// Uncounted is the pods that will change a quota's use before a new pod is admitted.
type Uncounted struct {
	// Leaving, which may be nil, is counted now and will not be then.
	Leaving *corev1.Pod
	// Coming will be counted then, and are not yet.
	Coming []*corev1.Pod
}

// CheckQuotas returns why one of a namespace's ResourceQuotas forbids a new pod.
func CheckQuotas(namespace *cluster.Namespace, pod *corev1.Pod, others Uncounted) reason.Why {
	needs := charge(pod)
	for _, quota := range namespace.Quotas {
		if !inScope(quota, pod) {
			continue
		}
		change := others.changeIn(quota)
		for _, name := range sortedNames(quota.Hard) {
			if container := containerWithout(pod, name); container != "" {
				return reason.QuotaExceeded.Because("ResourceQuota %s needs container %s of a new pod to state %s", quota.Name, container, name)
			}
			need := needs[name]
			if need.IsZero() {
				continue
			}
			used, counted := quota.Used[name]
			if !counted {
				return reason.QuotaExceeded.Because("ResourceQuota %s has not counted %s yet", quota.Name, name)
			}
			after := used.DeepCopy()
			after.Add(change[name])
			after.Add(need)
			hard := quota.Hard[name]
			if after.Cmp(hard) > 0 {
				return reason.QuotaExceeded.Because("a new pod would bring %s to %s, and ResourceQuota %s allows %s", name, &after, quota.Name, &hard)
			}
		}
	}
	return reason.Why{}
}

// changeIn returns how much the pods add to a quota's use, which may be less than nothing.
func (u Uncounted) changeIn(quota *cluster.Quota) corev1.ResourceList {
	change := corev1.ResourceList{}
	if u.Leaving != nil && inScope(quota, u.Leaving) {
		for name, quantity := range charge(u.Leaving) {
			freed := quantity.DeepCopy()
			freed.Neg()
			change[name] = freed
		}
	}
	for _, pod := range u.Coming {
		if !inScope(quota, pod) {
			continue
		}
		for name, quantity := range charge(pod) {
			sum := change[name]
			sum.Add(quantity)
			change[name] = sum
		}
	}
	return change
}

// charge returns what a pod costs, under every name by which a quota can limit it.
func charge(pod *corev1.Pod) corev1.ResourceList {
	one := *apiresource.NewQuantity(1, apiresource.DecimalSI)
	list := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, quantity := range resource.PodRequests(pod, resource.PodResourcesOptions{}) {
		list[corev1.DefaultResourceRequestsPrefix+name] = quantity
		if !strings.Contains(string(name), "/") {
			list[name] = quantity
		}
	}
	limits := resource.PodLimits(pod, resource.PodResourcesOptions{})
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		list["limits."+name] = limits[name]
	}
	return list
}

// containerWithout returns a container that lacks a value which a quota on CPU or memory makes compulsory.
func containerWithout(pod *corev1.Pod, quotaName corev1.ResourceName) string {
	bare, isLimit := strings.CutPrefix(string(quotaName), "limits.")
	name := corev1.ResourceName(strings.TrimPrefix(bare, corev1.DefaultResourceRequestsPrefix))
	compulsory := name == corev1.ResourceCPU || name == corev1.ResourceMemory
	if !compulsory || resource.IsPodLevelResourcesSet(pod) {
		return ""
	}
	for container := range podspec.Containers(&pod.Spec) {
		stated := container.Resources.Requests
		if isLimit {
			stated = container.Resources.Limits
		}
		if !has(stated, name) {
			return container.Name
		}
	}
	return ""
}

func inScope(quota *cluster.Quota, pod *corev1.Pod) bool {
	for _, scope := range quota.Scopes {
		if !matchesScope(scope, pod) {
			return false
		}
	}
	return true
}

func matchesScope(scope corev1.ScopedResourceSelectorRequirement, pod *corev1.Pod) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return bestEffort(pod)
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !bestEffort(pod)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(podspec.AffinityTerms(&pod.Spec), func(term podspec.WeightedTerm) bool {
			return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
		})
	case corev1.ResourceQuotaScopePriorityClass:
		return matchesPriorityClass(scope, pod.Spec.PriorityClassName)
	default:
		return false
	}
}

func matchesPriorityClass(scope corev1.ScopedResourceSelectorRequirement, class string) bool {
	listed := class != "" && slices.Contains(scope.Values, class)
	switch scope.Operator {
	case corev1.ScopeSelectorOpIn:
		return listed
	case corev1.ScopeSelectorOpNotIn:
		return !listed
	case corev1.ScopeSelectorOpExists:
		return class != ""
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	default:
		return false
	}
}

func bestEffort(pod *corev1.Pod) bool {
	options := resource.PodResourcesOptions{ExcludeOverhead: true}
	for _, list := range []corev1.ResourceList{resource.PodRequests(pod, options), resource.PodLimits(pod, options)} {
		if !list.Cpu().IsZero() || !list.Memory().IsZero() {
			return false
		}
	}
	return true
}
