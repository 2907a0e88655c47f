package cluster

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/utils/ptr"
)

// These are the records of the objects that admission consults when a pod is created.

// Presence is the record of an object of which only the name matters.
type Presence struct{}

func exists[P Object](P) *Presence { return &Presence{} }

// Quota is the record of a ResourceQuota.
type Quota struct {
	Name       string
	Hard, Used corev1.ResourceList
	// Scopes must all match a pod for the quota to count it.
	Scopes []corev1.ScopedResourceSelectorRequirement
}

func newQuota(quota *corev1.ResourceQuota) *Quota {
	q := &Quota{Name: quota.Name, Hard: quota.Spec.Hard, Used: quota.Status.Used}
	for _, scope := range quota.Spec.Scopes {
		q.Scopes = append(q.Scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.Spec.ScopeSelector != nil {
		q.Scopes = append(q.Scopes, quota.Spec.ScopeSelector.MatchExpressions...)
	}
	return q
}

// LimitRange is the record of a LimitRange.
type LimitRange struct {
	Name  string
	Items []corev1.LimitRangeItem
}

func newLimitRange(limits *corev1.LimitRange) *LimitRange {
	return &LimitRange{Name: limits.Name, Items: limits.Spec.Limits}
}

// RuntimeClass is what a RuntimeClass adds to a new pod.
type RuntimeClass struct {
	Handler    string
	Overhead   nodev1.Overhead
	Scheduling nodev1.Scheduling
}

func newRuntimeClass(class *nodev1.RuntimeClass) *RuntimeClass {
	return &RuntimeClass{
		Handler:    class.Handler,
		Overhead:   ptr.Deref(class.Overhead, nodev1.Overhead{}),
		Scheduling: ptr.Deref(class.Scheduling, nodev1.Scheduling{}),
	}
}
