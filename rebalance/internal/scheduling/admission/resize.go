package admission

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
)

// Resize gives a copy of a running pod the resources that a new pod from the template may get. The running pod may
// have been resized, and the defaults of the namespace's LimitRanges may be newer than it. The template may be nil.
func Resize(namespace *cluster.Namespace, pod, template *corev1.Pod) {
	for container := range podspec.Containers(&pod.Spec) {
		asked := container.Resources
		if original := containerIn(template, container.Name); original != nil {
			asked = original.Resources
			raiseTo(&container.Resources, asked)
		}
		for _, limitRange := range namespace.LimitRanges {
			for _, item := range limitRange.Items {
				if item.Type == corev1.LimitTypeContainer {
					applyDefaults(&container.Resources, asked, item)
				}
			}
		}
	}
	if template != nil && template.Spec.Resources != nil && pod.Spec.Resources != nil {
		raise(&pod.Spec.Resources.Requests, template.Spec.Resources.Requests)
		raise(&pod.Spec.Resources.Limits, template.Spec.Resources.Limits)
	}
}

// ApplyRuntimeClass adds to a copy of a running pod what its RuntimeClass has gained since the pod was admitted.
func ApplyRuntimeClass(snapshot *cluster.Snapshot, spec *corev1.PodSpec) {
	if spec.RuntimeClassName == nil {
		return
	}
	class := snapshot.RuntimeClasses.Get(cluster.Key{Name: *spec.RuntimeClassName})
	if class == nil {
		return
	}
	raise(&spec.Overhead, class.Overhead.PodFixed)
	spec.Tolerations = append(spec.Tolerations, class.Scheduling.Tolerations...)
	if spec.NodeSelector == nil {
		spec.NodeSelector = map[string]string{}
	}
	maps.Copy(spec.NodeSelector, class.Scheduling.NodeSelector)
}

func containerIn(template *corev1.Pod, name string) *corev1.Container {
	if template == nil {
		return nil
	}
	return podspec.ContainerNamed(&template.Spec, name)
}

func raiseTo(resources *corev1.ResourceRequirements, asked corev1.ResourceRequirements) {
	// The API server takes a limit as the request where none is given.
	requests := corev1.ResourceList{}
	maps.Copy(requests, asked.Limits)
	maps.Copy(requests, asked.Requests)
	raise(&resources.Requests, requests)
	raise(&resources.Limits, asked.Limits)
}

func applyDefaults(resources *corev1.ResourceRequirements, asked corev1.ResourceRequirements, item corev1.LimitRangeItem) {
	for name, quantity := range item.DefaultRequest {
		if !has(asked.Requests, name) && !has(asked.Limits, name) {
			raise(&resources.Requests, corev1.ResourceList{name: quantity})
		}
	}
	for name, quantity := range item.Default {
		if has(asked.Limits, name) {
			continue
		}
		// The running pod's limit is an older default, unless something that runs after the
		// defaults, such as a vertical autoscaler, has raised both it and the request.
		request := resources.Requests[name]
		raisedLater := request.Cmp(asked.Requests[name]) > 0 && request.Cmp(item.DefaultRequest[name]) > 0
		if !raisedLater {
			delete(resources.Limits, name)
		}
		raise(&resources.Limits, corev1.ResourceList{name: quantity})
	}
}

func has(list corev1.ResourceList, name corev1.ResourceName) bool {
	_, ok := list[name]
	return ok
}

// raise makes each quantity of a list at least that of the floor.
func raise(list *corev1.ResourceList, floor corev1.ResourceList) {
	for name, quantity := range floor {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		current, ok := (*list)[name]
		if !ok || current.Cmp(quantity) < 0 {
			(*list)[name] = quantity
		}
	}
}
