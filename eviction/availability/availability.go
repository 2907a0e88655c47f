// Package availability is the one rule for whether a pod serves, and whether its controller counts it as available.
package availability

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Health is all that the rule needs to know of a pod.
type Health struct {
	Ready bool
	// ReadySince is zero if the pod is not Ready, or does not say since when.
	ReadySince  time.Time
	Terminating bool
	// NodeDown is true if the pod's node is gone or not Ready. A pod goes on
	// looking Ready for a while after its node has died.
	NodeDown bool
}

// Of returns what a pod says of itself. A caller that knows the node sets NodeDown.
func Of(pod *corev1.Pod) Health {
	health := Health{Terminating: pod.DeletionTimestamp != nil}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			health.Ready = true
			health.ReadySince = condition.LastTransitionTime.UTC()
		}
	}
	return health
}

// Status says that a pod is available, or why it is not.
type Status int

// The statuses. Where several apply, a pod has the first.
const (
	Terminating Status = iota + 1
	NotReady
	NodeDown
	// NewlyReady is a pod that serves, but has not yet done so for minReadySeconds.
	NewlyReady
	Available
)

// Serves reports whether the pod takes traffic. Neither a Service nor a PodDisruptionBudget waits for minReadySeconds.
func (h Health) Serves() bool { return h.Ready && !h.Terminating && !h.NodeDown }

// AvailableFrom returns when a pod that is Ready will have been so for minReadySeconds.
func (h Health) AvailableFrom(minReadySeconds int32) time.Time {
	return h.ReadySince.Add(time.Duration(minReadySeconds) * time.Second)
}

// Status judges the pod of a controller with that minReadySeconds.
func (h Health) Status(minReadySeconds int32, now time.Time) Status {
	switch {
	case h.Terminating:
		return Terminating
	case !h.Ready:
		return NotReady
	case h.NodeDown:
		return NodeDown
	case minReadySeconds == 0:
		// The node's clock may be ahead of ours, and that must not matter here.
		return Available
	case h.ReadySince.IsZero() || now.Before(h.AvailableFrom(minReadySeconds)):
		return NewlyReady
	}
	return Available
}

// IsAvailable reports whether the Status is Available.
func (h Health) IsAvailable(minReadySeconds int32, now time.Time) bool {
	return h.Status(minReadySeconds, now) == Available
}
