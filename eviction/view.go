package eviction

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/eviction/availability"
)

// view is a move's objects as the API server has them now. No cache is involved.
type view struct {
	taken time.Time
	// workload is nil if it is gone or going.
	workload *workload
	// budget is nil if there is none.
	budget *policyv1.PodDisruptionBudget
	// set is the ReplicaSet that the victim belongs or belonged to, or nil.
	set *appsv1.ReplicaSet
	// rollingOut is true while another ReplicaSet of the workload wants pods.
	rollingOut bool

	// victim is the pod to move. It is nil once that is gone, stopping or detached.
	victim *corev1.Pod
	// stopping is true while the victim is terminating.
	stopping bool
	// detached is true if the victim runs on without the workload's labels. Some webhooks answer an eviction so.
	detached bool
	// others are the replicas but the victim.
	others []*corev1.Pod
	// replacement is one of others, or nil until there is one.
	replacement *corev1.Pod
	// readyNewPod is any Ready pod that the victim's controller has made since the move began, or nil.
	readyNewPod *corev1.Pod

	// helped is whether a bound replacement is on a better node, unless judgingErr says why that is not known.
	helped     bool
	judgingErr error
}

func isReady(pod *corev1.Pod) bool { return pod != nil && availability.Of(pod).Serves() }

func countReady(pods []*corev1.Pod) int {
	count := 0
	for _, pod := range pods {
		if isReady(pod) {
			count++
		}
	}
	return count
}

func hasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func wantedBy(set *appsv1.ReplicaSet) int { return int(ptr.Deref(set.Spec.Replicas, 1)) }

func (v *view) isAvailable(pod *corev1.Pod) bool {
	return pod != nil && v.workload != nil && availability.Of(pod).IsAvailable(v.workload.minReadySeconds, v.taken)
}

func (v *view) available(pods []*corev1.Pod) int {
	count := 0
	for _, pod := range pods {
		if v.isAvailable(pod) {
			count++
		}
	}
	return count
}

// allAvailable reports whether the workload has all its replicas without the victim.
func (v *view) allAvailable() bool { return v.available(v.others) >= v.workload.desired }

func (v *view) released() bool { return v.victim != nil && isReleased(v.victim) }

// setIsFull reports whether the victim's ReplicaSet has all the available pods that it wants, without the victim.
// Among Ready pods that are too many, it may be about to delete an available one, so then all must be available.
func (v *view) setIsFull() bool {
	pods := v.podsOfSet()
	available := v.available(pods)
	return available >= wantedBy(v.set) && available == countReady(pods)
}

// setHasRoom reports whether the ReplicaSet could take the victim back and delete no serving pod.
func (v *view) setHasRoom() bool {
	return v.set != nil && countReady(v.podsOfSet()) < wantedBy(v.set)
}

// setLacksPods reports whether the ReplicaSet has yet to create a pod.
func (v *view) setLacksPods() bool { return v.set != nil && len(v.podsOfSet()) < wantedBy(v.set) }

func (v *view) podsOfSet() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range v.others {
		if metav1.IsControlledBy(pod, v.set) {
			pods = append(pods, pod)
		}
	}
	return pods
}
