package eviction

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestWhatAReplacementIsWaitingFor(t *testing.T) {
	bound := corev1.PodSpec{NodeName: "n2"}
	withGate := corev1.PodSpec{NodeName: "n2", ReadinessGates: []corev1.PodReadinessGate{{ConditionType: "example.com/registered"}}}
	running := func(ready bool) []corev1.ContainerStatus {
		return []corev1.ContainerStatus{{Name: "web", Ready: ready}}
	}
	noSecret := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: `secret "tls" not found`}}
	set := &appsv1.ReplicaSet{Status: appsv1.ReplicaSetStatus{Conditions: []appsv1.ReplicaSetCondition{
		{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: "denied"},
	}}}
	for want, pod := range map[string]*corev1.Pod{
		"its ReplicaSet to create it (denied)":  nil,
		"the scheduling gate example.com/queue": {Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: "example.com/queue"}}}},
		"a node (0/3 nodes are available)": {
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Message: "0/3 nodes are available"}}},
		},
		`container setup to start (CreateContainerConfigError: secret "tls" not found)`: {
			Spec: bound, Status: corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{Name: "setup", State: noSecret}}, ContainerStatuses: running(false)},
		},
		"container web to become ready":                                               {Spec: bound, Status: corev1.PodStatus{ContainerStatuses: running(false)}},
		"the readiness gate example.com/registered":                                   {Spec: withGate, Status: corev1.PodStatus{ContainerStatuses: running(true)}},
		"container web to become ready and the readiness gate example.com/registered": {Spec: withGate, Status: corev1.PodStatus{ContainerStatuses: running(false)}},
		"the kubelet of node n2":                                                      {Spec: bound},
	} {
		if got := (&view{replacement: pod, set: set}).waitingFor(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
