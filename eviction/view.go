package eviction

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubectl/pkg/util/podutils"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/state"
)

// view is a move's objects as the API server has them now. No cache is involved.
type view struct {
	taken time.Time
	// workload is nil if it is gone or going.
	workload *workload
	// victim is nil if it is gone or terminating, and replacement until there is one.
	victim, replacement *corev1.Pod
	// stopping is true while the victim is terminating.
	stopping bool
	// others are the replicas but the victim.
	others []*corev1.Pod
	// budget is nil if there is none.
	budget *policyv1.PodDisruptionBudget
	// set is the ReplicaSet of a released victim, or nil.
	set *appsv1.ReplicaSet
	// helped is whether a bound replacement is on a better node, unless unjudged says why that is not known.
	helped   bool
	unjudged error
}

// takeBaseline notes what is there before the move.
func (f *Flight) takeBaseline(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	if !isKnown(f.move.Workload) {
		if err := f.countReplicas(ctx); err != nil {
			return err
		}
	}
	w, err := f.readWorkload(ctx)
	if err != nil {
		return err
	}
	if w == nil {
		return CalledOff(f.move.Workload.String() + " is gone")
	}
	f.move.Before.WorkloadUID, f.move.Before.Generation, f.move.Before.Selector = w.UID, w.Generation, w.selector
	v, err := f.look(ctx)
	if err != nil {
		return err
	}
	if v.victim == nil || v.workload == nil || v.available(append(v.others, v.victim)) < v.workload.desired {
		return CalledOff(f.move.Workload.String() + " changed while its move was planned")
	}
	f.move.Before.GraceSeconds = ptr.Deref(v.victim.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	for _, pod := range v.others {
		if created := pod.CreationTimestamp.UTC(); created.After(f.move.Before.Newest) {
			f.move.Before.Newest, f.move.Before.NewestUIDs = created, nil
		}
		if pod.CreationTimestamp.UTC().Equal(f.move.Before.Newest) {
			f.move.Before.NewestUIDs = append(f.move.Before.NewestUIDs, pod.UID)
		}
	}
	return nil
}

// countReplicas learns from the victim who controls it, and how many pods that has.
func (f *Flight) countReplicas(ctx context.Context) error {
	victim, err := readPod(ctx, f.mover.Client, f.move.Workload.Namespace, f.move.Pod)
	if err != nil || victim == nil || metav1.GetControllerOfNoCopy(victim) == nil {
		return cmp.Or(err, error(CalledOff("pod "+f.move.Pod+" is gone, or has no controller")))
	}
	f.move.Before.WorkloadUID = metav1.GetControllerOfNoCopy(victim).UID
	pods, err := unknownWorkload(f.move).replicas(ctx, f.mover.Client)
	f.move.Before.Replicas = len(pods)
	return err
}

func (f *Flight) readWorkload(ctx context.Context) (*workload, error) {
	if !isKnown(f.move.Workload) {
		return unknownWorkload(f.move), nil
	}
	return readWorkload(ctx, f.mover.Client, f.move.Workload)
}

func (f *Flight) look(ctx context.Context) (*view, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	v, namespace := &view{taken: time.Now()}, f.move.Workload.Namespace
	w, err := f.readWorkload(ctx)
	if err != nil {
		return nil, err
	}
	if w != nil && w.UID == f.move.Before.WorkloadUID && w.DeletionTimestamp == nil {
		v.workload = w
		pods, err := w.replicas(ctx, f.mover.Client)
		if err != nil {
			return nil, err
		}
		for _, pod := range pods {
			if pod.UID != f.move.PodUID {
				f.addReplica(v, pod)
			}
		}
	}
	// By name, since a victim that has lost its labels has not left.
	victim, err := readPod(ctx, f.mover.Client, namespace, f.move.Pod)
	if err != nil {
		return nil, err
	}
	if victim != nil && victim.UID == f.move.PodUID {
		if v.stopping = victim.DeletionTimestamp != nil; !v.stopping {
			v.victim = victim
		}
	}
	if v.released() || v.victim != nil && f.move.Strategy == state.Surge && !v.adopted() {
		if v.set, err = findSet(ctx, f.mover.Client, victim, cmp.Or(victim.Labels[state.ReleasedLabel], victim.Labels[hashLabel])); err != nil {
			return nil, err
		}
	}
	if f.move.Before.Budget != "" {
		if v.budget, err = orNil(f.mover.Client.PolicyV1().PodDisruptionBudgets(namespace).Get(ctx, f.move.Before.Budget, metav1.GetOptions{})); err != nil {
			return nil, fmt.Errorf("get poddisruptionbudgets: %w", err)
		}
	}
	return v, nil
}

func (f *Flight) addReplica(v *view, pod *corev1.Pod) {
	v.others = append(v.others, pod)
	created := pod.CreationTimestamp.Time
	fresh := created.After(f.move.Before.Newest) || created.Equal(f.move.Before.Newest) && !slices.Contains(f.move.Before.NewestUIDs, pod.UID)
	if v.workload.kind.KeepsNames {
		fresh = pod.Name == f.move.Pod
	}
	// Of several new pods, as after a scale-up, keep to the one first seen.
	if fresh && (v.replacement == nil || pod.UID == f.move.ReplacementUID ||
		v.replacement.UID != f.move.ReplacementUID && created.After(v.replacement.CreationTimestamp.Time)) {
		v.replacement = pod
	}
}

// track notes what a view shows of the move's progress, and has the replacement's node judged.
func (f *Flight) track(v *view) {
	if v == nil {
		return
	}
	f.seenReleased = f.seenReleased || v.released()
	if v.stopping && (v.replacement == nil || v.replacement.Status.Phase == corev1.PodPending) {
		f.blockedAt = v.taken
	}
	// Until the victim has left or was released, a new pod has another cause.
	if pod := v.replacement; pod != nil && (v.victim == nil || f.seenReleased) {
		f.move.Replacement, f.move.ReplacementUID, f.move.To = pod.Name, pod.UID, pod.Spec.NodeName
	}
	if f.move.To != "" {
		v.helped, v.unjudged = f.advisor.Helped(*f.move)
	}
}

func (v *view) isAvailable(pod *corev1.Pod) bool {
	return pod != nil && v.workload != nil && podutils.IsPodAvailable(pod, v.workload.minReadySeconds, metav1.NewTime(v.taken))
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

func (v *view) adopted() bool { return metav1.GetControllerOfNoCopy(v.victim) != nil }

// setIsFull reports whether the victim's ReplicaSet has no more use for it.
func (v *view) setIsFull() bool {
	return v.set == nil || v.available(v.podsOfSet()) >= int(ptr.Deref(v.set.Spec.Replicas, 1))
}

// setHasRoom reports whether the ReplicaSet could take the victim back and delete no serving pod.
func (v *view) setHasRoom() bool {
	unready := func(pod *corev1.Pod) bool { return !podutils.IsPodReady(pod) }
	return v.set != nil && len(slices.DeleteFunc(v.podsOfSet(), unready)) < int(ptr.Deref(v.set.Spec.Replicas, 1))
}

func (v *view) podsOfSet() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(v.others), func(pod *corev1.Pod) bool { return !metav1.IsControlledBy(pod, v.set) })
}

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

func readPod(ctx context.Context, client kubernetes.Interface, namespace, name string) (*corev1.Pod, error) {
	pod, err := orNil(client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{}))
	if err != nil {
		return nil, fmt.Errorf("get pods: %w", err)
	}
	return pod, nil
}

// orNil turns the error of an object that does not exist into nil.
func orNil[T any](object *T, err error) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}
