package scheduling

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

func (r *Replacement) overQuota(moment Moment) reason.Why {
	if len(r.namespace.Quotas) == 0 {
		return reason.Why{}
	}
	victim := r.Victim.Admitted.Decode()
	needs, frees := charge(r.Pod), charge(victim)
	for _, quota := range r.namespace.Quotas {
		if !inScope(quota, r.Pod) {
			continue
		}
		for _, name := range names(quota.Hard) {
			if container := r.unstated(name); container != "" {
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
			after.Add(need)
			if moment != Released && inScope(quota, victim) {
				after.Sub(frees[name])
			}
			if hard := quota.Hard[name]; after.Cmp(hard) > 0 {
				return reason.QuotaExceeded.Because("a new pod would bring %s to %s, and ResourceQuota %s allows %s", name, &after, quota.Name, &hard)
			}
		}
	}
	return reason.Why{}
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

// unstated returns a container that lacks a value which a quota on CPU or memory makes compulsory.
func (m *model) unstated(quotaName corev1.ResourceName) string {
	bare, isLimit := strings.CutPrefix(string(quotaName), "limits.")
	name := corev1.ResourceName(strings.TrimPrefix(bare, corev1.DefaultResourceRequestsPrefix))
	if name != corev1.ResourceCPU && name != corev1.ResourceMemory || resource.IsPodLevelResourcesSet(m.Pod) {
		return ""
	}
	for container := range podspec.Containers(&m.Pod.Spec) {
		if isLimit && !has(container.Resources.Limits, name) || !isLimit && !has(container.Resources.Requests, name) {
			return container.Name
		}
	}
	return ""
}

func inScope(quota *cluster.Quota, pod *corev1.Pod) bool {
	return !slices.ContainsFunc(quota.Scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !matchesScope(scope, pod) })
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
		class := pod.Spec.PriorityClassName
		listed := class != "" && slices.Contains(scope.Values, class)
		return scope.Operator == corev1.ScopeSelectorOpIn && listed || scope.Operator == corev1.ScopeSelectorOpNotIn && !listed ||
			scope.Operator == corev1.ScopeSelectorOpExists && class != "" || scope.Operator == corev1.ScopeSelectorOpDoesNotExist && class == ""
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
