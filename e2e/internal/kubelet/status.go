package kubelet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ready reports whether the pod's Ready condition is true.
func Ready(pod *corev1.Pod) bool { return has(pod, corev1.PodReady) }

func has(pod *corev1.Pod, condition corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}

func passesReadinessGates(pod *corev1.Pod) bool {
	for _, gate := range pod.Spec.ReadinessGates {
		if !has(pod, gate.ConditionType) {
			return false
		}
	}
	return true
}

// Running returns a copy of the pod with the status that a kubelet reports once the containers have run since then.
func Running(pod *corev1.Pod, ready bool, since time.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	at, status := metav1.NewTime(since), &pod.Status
	status.Phase, status.StartTime = corev1.PodRunning, &at

	set := func(kind corev1.PodConditionType, holds bool) {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: at}
		if holds {
			condition.Status = corev1.ConditionTrue
		}
		others := slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		status.Conditions = slices.Concat(others, []corev1.PodCondition{condition})
	}
	set(corev1.PodScheduled, true)
	set(corev1.PodInitialized, true)
	set(corev1.ContainersReady, ready)
	set(corev1.PodReady, ready && passesReadinessGates(pod))

	running := func(c corev1.Container) corev1.ContainerStatus {
		return corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: ready, Started: new(true),
			State:     corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at}},
			Resources: &c.Resources, AllocatedResources: c.Resources.Requests,
		}
	}
	status.ContainerStatuses, status.InitContainerStatuses = nil, nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, running(container))
	}
	for _, container := range pod.Spec.InitContainers {
		report := running(container)
		if sidecar := container.RestartPolicy != nil; !sidecar {
			report.Ready, report.Started = true, new(false)
			report.State = corev1.ContainerState{
				Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: at, FinishedAt: at},
			}
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, report)
	}
	return pod
}
