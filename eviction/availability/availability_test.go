package availability

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

func TestStatus(t *testing.T) {
	minuteAgo := now.Add(-time.Minute)
	for name, test := range map[string]struct {
		health          Health
		minReadySeconds int32
		want            Status
		serves          bool
	}{
		"Ready":                       {Health{Ready: true, ReadySince: minuteAgo}, 0, Available, true},
		"not Ready":                   {Health{}, 0, NotReady, false},
		"terminating":                 {Health{Ready: true, Terminating: true}, 0, Terminating, false},
		"on a dead node":              {Health{Ready: true, NodeDown: true}, 0, NodeDown, false},
		"Ready for long enough":       {Health{Ready: true, ReadySince: minuteAgo}, 60, Available, true},
		"Ready for a second too few":  {Health{Ready: true, ReadySince: minuteAgo}, 61, NewlyReady, true},
		"Ready since no time is told": {Health{Ready: true}, 1, NewlyReady, true},
		"its node's clock is ahead":   {Health{Ready: true, ReadySince: now.Add(time.Minute)}, 0, Available, true},
	} {
		if got := test.health.Status(test.minReadySeconds, now); got != test.want {
			t.Errorf("%s: got status %d, want %d", name, got, test.want)
		}
		if got := test.health.Serves(); got != test.serves {
			t.Errorf("%s: serves is %t, want %t", name, got, test.serves)
		}
	}
}

func TestOfReadsOnlyATrueReadyCondition(t *testing.T) {
	since := metav1.NewTime(now)
	for condition, want := range map[corev1.PodCondition]Health{
		{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: since}:        {Ready: true, ReadySince: now},
		{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: since}:       {},
		{Type: corev1.ContainersReady, Status: corev1.ConditionTrue, LastTransitionTime: since}: {},
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{condition}}}
		if got := Of(pod); got != want {
			t.Errorf("%s=%s: got %+v, want %+v", condition.Type, condition.Status, got, want)
		}
	}
}
