package eviction

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// look reads a move's objects from the API server.
func (f *Flight) look(ctx context.Context) (*view, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	v := &view{taken: time.Now()}
	w, err := f.readWorkload(ctx)
	if err != nil {
		return nil, err
	}
	if w != nil && w.UID == f.move.Before.WorkloadUID && w.DeletionTimestamp == nil {
		v.workload = w
	}
	if err := f.lookAtVictim(ctx, v); err != nil {
		return nil, err
	}
	if v.workload != nil {
		if err := f.lookAtReplicas(ctx, v); err != nil {
			return nil, err
		}
	}
	if name := f.move.Before.Budget; name != "" {
		v.budget, err = orNil(f.mover.Client.PolicyV1().PodDisruptionBudgets(f.move.Workload.Namespace).Get(ctx, name, metav1.GetOptions{}))
		if err != nil {
			return nil, fmt.Errorf("get poddisruptionbudgets: %w", err)
		}
	}
	return v, nil
}

// readWorkload returns nil if the workload is gone. If reading it fails for long,
// as behind a broken conversion webhook, the move goes on by what it has recorded.
func (f *Flight) readWorkload(ctx context.Context) (*workload, error) {
	if !isKnown(f.move.Workload) {
		return unknownWorkload(f.move), nil
	}
	w, err := readWorkload(ctx, f.mover.Client, f.move.Workload)
	if err == nil {
		f.workloadUnreadSince = time.Time{}
		return w, nil
	}
	if f.workloadUnreadSince.IsZero() {
		f.workloadUnreadSince = time.Now()
	}
	lasting := time.Since(f.workloadUnreadSince) > min(statusLag, f.mover.Timeout/2)
	if lasting && f.move.Before.Desired > 0 && !apierrors.IsForbidden(err) {
		return recordedWorkload(f.move), nil
	}
	return nil, err
}

func (f *Flight) lookAtVictim(ctx context.Context, v *view) error {
	pod, err := readPod(ctx, f.mover.Client, f.move.Workload.Namespace, f.move.Pod)
	switch {
	case err != nil:
		return err
	case pod == nil || pod.UID != f.move.PodUID:
		// It is gone.
	case pod.DeletionTimestamp != nil:
		v.stopping = true
	case v.workload != nil && !v.workload.selects(pod):
		v.detached = true
	default:
		v.victim = pod
	}
	return nil
}

func (f *Flight) lookAtReplicas(ctx context.Context, v *view) error {
	pods, sets, err := v.workload.replicas(ctx, f.mover.Client)
	if err != nil {
		return err
	}
	for _, set := range sets {
		if f.isVictimsSet(set, v.victim) {
			v.set = set
			f.move.Before.ReplicaSet = set.Name
		} else if wantedBy(set) > 0 {
			v.rollingOut = true
		}
	}
	for _, pod := range pods {
		if pod.UID == f.move.PodUID {
			continue
		}
		v.others = append(v.others, pod)
	}
	f.findReplacement(v)
	return nil
}

func (f *Flight) findReplacement(v *view) {
	// With no record of the old replicas the youngest counts as new, which is right only once the ReplicaSet has made one.
	if isRecovered(*f.move) && v.setLacksPods() {
		return
	}
	for _, pod := range v.others {
		if !f.mayBeReplacement(v.workload, pod) {
			continue
		}
		if isReady(pod) {
			v.readyNewPod = pod
		}
		if f.isLikelierReplacement(pod, v.replacement) {
			v.replacement = pod
		}
	}
}

// isVictimsSet goes by the record. One that lacks the name is of a pod whose label tells its ReplicaSet.
func (f *Flight) isVictimsSet(set *appsv1.ReplicaSet, victim *corev1.Pod) bool {
	if f.move.Before.ReplicaSet != "" {
		return set.Name == f.move.Before.ReplicaSet
	}
	return victim != nil && templateHash(victim) != "" && set.Labels[hashLabel] == templateHash(victim)
}

// mayBeReplacement reports whether a pod is new, and comes from the victim's own controller. A rollout's pod does not.
func (f *Flight) mayBeReplacement(w *workload, pod *corev1.Pod) bool {
	before := f.move.Before
	if w.kind.KeepsNames {
		return pod.Name == f.move.Pod
	}
	if before.ReplicaSet != "" && metav1.GetControllerOfNoCopy(pod).Name != before.ReplicaSet {
		return false
	}
	created := pod.CreationTimestamp.Time
	return created.After(before.Newest) || created.Equal(before.Newest) && !slices.Contains(before.NewestUIDs, pod.UID)
}

// isLikelierReplacement chooses among several new pods, as after a scale-up: the one first seen, or else the youngest.
func (f *Flight) isLikelierReplacement(pod, other *corev1.Pod) bool {
	switch {
	case other == nil || pod.UID == f.move.ReplacementUID:
		return true
	case other.UID == f.move.ReplacementUID:
		return false
	default:
		return other.CreationTimestamp.Before(&pod.CreationTimestamp)
	}
}

// track notes what a view shows of the move's progress, and has the replacement's node judged.
func (f *Flight) track(v *view) {
	if v.released() {
		f.seenReleased = true
	}
	if v.stopping && (v.replacement == nil || v.replacement.Status.Phase == corev1.PodPending) {
		f.blockedAt = v.taken
	}
	// Until the victim has left or was released, a new pod has another cause.
	victimIsOut := v.victim == nil || f.seenReleased || f.move.Evicted
	if pod := v.replacement; pod != nil && victimIsOut {
		f.move.Replacement, f.move.ReplacementUID, f.move.To = pod.Name, pod.UID, pod.Spec.NodeName
	}
	if f.move.To != "" {
		v.helped, v.judgingErr = f.advisor.Helped(*f.move)
	}
}

// onlyMetadata is the Accept header for a reply without spec and status, which are most of a pod.
const onlyMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// readPodMetadata returns a pod that has nothing else.
func readPodMetadata(ctx context.Context, client kubernetes.Interface, namespace, name string) (*corev1.Pod, error) {
	reply := client.CoreV1().RESTClient().Get().Namespace(namespace).Resource("pods").Name(name).SetHeader("Accept", onlyMetadata).Do(ctx)
	if err := reply.Error(); err != nil {
		return nil, fmt.Errorf("get pods: %w", err)
	}
	text, _ := reply.Raw()
	pod := &corev1.Pod{}
	return pod, json.Unmarshal(text, pod)
}

// readPod returns nil if there is no such pod.
func readPod(ctx context.Context, client kubernetes.Interface, namespace, name string) (*corev1.Pod, error) {
	pod, err := orNil(client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{}))
	if err != nil {
		return nil, fmt.Errorf("get pods: %w", err)
	}
	return pod, nil
}
