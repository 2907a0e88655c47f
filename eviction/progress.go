package eviction

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// progress says how far a replacement that is not available has come.
func (v *view) progress() string {
	switch {
	case v.replacement == nil:
		return "there is no replacement"
	case v.replacement.Spec.NodeName == "":
		return "replacement " + v.replacement.Name + " is not scheduled"
	default:
		return "replacement " + v.replacement.Name + " on node " + v.replacement.Spec.NodeName + " is not available"
	}
}

// waitingFor names what keeps the replacement from being Ready. It reads on from "it was waiting for".
func (v *view) waitingFor() string {
	pod := v.replacement
	switch {
	case pod == nil:
		return withDetail("its ReplicaSet to create it", creationFailure(v.set))
	case len(pod.Spec.SchedulingGates) > 0:
		return "the scheduling gate " + pod.Spec.SchedulingGates[0].Name
	case pod.Spec.NodeName == "":
		return withDetail("a node", conditionOf(pod, corev1.PodScheduled).Message)
	}
	var lacks []string
	if container := unreadyContainer(pod); container != "" {
		lacks = append(lacks, container)
	}
	for _, gate := range pod.Spec.ReadinessGates {
		if conditionOf(pod, gate.ConditionType).Status != corev1.ConditionTrue {
			lacks = append(lacks, "the readiness gate "+string(gate.ConditionType))
		}
	}
	if len(lacks) == 0 {
		return "the kubelet of node " + pod.Spec.NodeName
	}
	return strings.Join(lacks, " and ")
}

// unreadyContainer describes the first container that is not ready, or is "".
func unreadyContainer(pod *corev1.Pod) string {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := status.State.Waiting
		switch {
		case status.Ready:
		case waiting != nil && waiting.Message != "":
			return withDetail("container "+status.Name+" to start", waiting.Reason+": "+waiting.Message)
		case waiting != nil:
			return withDetail("container "+status.Name+" to start", waiting.Reason)
		default:
			return "container " + status.Name + " to become ready"
		}
	}
	return ""
}

// conditionOf returns the zero condition for one that the pod lacks.
func conditionOf(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func creationFailure(set *appsv1.ReplicaSet) string {
	for _, condition := range set.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue {
			return condition.Message
		}
	}
	return ""
}

func withDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + " (" + detail + ")"
}
