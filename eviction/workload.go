package eviction

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/state"
)

// workload is what all kinds of controller have in common.
type workload struct {
	metav1.ObjectMeta
	kind *owner.Kind
	// selector is "" where it is not known, and then only their owners tell its pods.
	selector        string
	minReadySeconds int32
	// desired is from the spec, and reported the available replicas in the status.
	desired, reported int
}

func isKnown(ref state.Workload) bool { return owner.Named(ref.Kind) != nil }

// readWorkload returns nil if there is no such workload. Its kind must have an adapter.
func readWorkload(ctx context.Context, client kubernetes.Interface, ref state.Workload) (*workload, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	kind := owner.Named(ref.Kind)
	for _, version := range kind.Versions {
		request := client.CoreV1().RESTClient().Get().SetHeader("Accept", runtime.ContentTypeJSON).
			AbsPath(kind.Path(version)).Namespace(ref.Namespace).Resource(kind.Resource).Name(ref.Name)
		text, err := request.Do(ctx).Raw()
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("get %s: %w", kind.Resource, err)
		}
		return decodeWorkload(kind, text)
	}
	return nil, nil
}

func decodeWorkload(kind *owner.Kind, text []byte) (*workload, error) {
	object := kind.New()
	if err := json.Unmarshal(text, object); err != nil {
		return nil, fmt.Errorf("get %s: %w", kind.Resource, err)
	}
	read := kind.Read(object)
	w := &workload{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: object.GetNamespace(), UID: object.GetUID(), Generation: object.GetGeneration(), DeletionTimestamp: object.GetDeletionTimestamp(),
		},
		kind: kind, minReadySeconds: read.MinReadySeconds, desired: read.Desired, reported: read.Available,
	}
	if selector, err := metav1.LabelSelectorAsSelector(read.Selector); err == nil {
		w.selector = selector.String()
	}
	return w, nil
}

// unknownWorkload stands for a controller that has no adapter. It is taken to want as many pods as it had.
func unknownWorkload(move *state.Move) *workload {
	return &workload{
		ObjectMeta: metav1.ObjectMeta{Namespace: move.Workload.Namespace, UID: move.Before.WorkloadUID},
		kind:       &owner.Kind{}, desired: move.Before.Replicas, reported: move.Before.Replicas,
	}
}

// recordedWorkload stands for a controller that cannot be read now. It is taken to be as it was before the move.
func recordedWorkload(move *state.Move) *workload {
	before := move.Before
	return &workload{
		ObjectMeta: metav1.ObjectMeta{Namespace: move.Workload.Namespace, UID: before.WorkloadUID},
		kind:       owner.Named(move.Workload.Kind), selector: before.Selector, minReadySeconds: before.MinReadySeconds,
		desired: before.Desired, reported: before.Desired,
	}
}

// selects reports whether a pod has the labels of the workload's pods. Where those are not known, any pod has.
func (w *workload) selects(pod *corev1.Pod) bool {
	selector, err := labels.Parse(w.selector)
	return err == nil && selector.Matches(labels.Set(pod.Labels))
}

// replicas returns the workload's pods that are neither finished nor terminating, and its ReplicaSets.
// Its selector may match those of others too, so their owners decide.
func (w *workload) replicas(ctx context.Context, client kubernetes.Interface) ([]*corev1.Pod, []*appsv1.ReplicaSet, error) {
	list, err := client.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: w.selector})
	if err != nil {
		return nil, nil, fmt.Errorf("list pods: %w", err)
	}
	sets, err := w.replicaSets(ctx, client)
	if err != nil {
		return nil, nil, err
	}
	// A pod that a Deployment controls itself is a released one, and no replica.
	controllers := map[types.UID]bool{w.UID: !w.kind.ViaReplicaSets}
	for _, set := range sets {
		controllers[set.UID] = true
	}
	var replicas []*corev1.Pod
	for i := range list.Items {
		pod := &list.Items[i]
		controller := metav1.GetControllerOfNoCopy(pod)
		if controller != nil && controllers[controller.UID] && pod.DeletionTimestamp == nil && !hasFinished(pod) {
			replicas = append(replicas, pod)
		}
	}
	return replicas, sets, nil
}

func (w *workload) replicaSets(ctx context.Context, client kubernetes.Interface) ([]*appsv1.ReplicaSet, error) {
	if !w.kind.ViaReplicaSets {
		return nil, nil
	}
	list, err := client.AppsV1().ReplicaSets(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: w.selector})
	if err != nil {
		return nil, fmt.Errorf("list replicasets: %w", err)
	}
	var sets []*appsv1.ReplicaSet
	for i := range list.Items {
		if set := &list.Items[i]; metav1.IsControlledBy(set, w) && set.DeletionTimestamp == nil {
			sets = append(sets, set)
		}
	}
	return sets, nil
}
