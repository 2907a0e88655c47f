package eviction

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/state"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// fields is an object within a patch, in which nil removes a field.
type fields map[string]any

// deploymentKind is the one kind whose pods can be released.
var deploymentKind = owner.Deployment.WithVersion(owner.Deployment.Versions[0])

func isReleased(pod *corev1.Pod) bool { return pod.Labels[state.ReleasedLabel] != "" }

// templateHash returns the pod-template-hash that a pod has, or had before it was released.
func templateHash(pod *corev1.Pod) string {
	if isReleased(pod) {
		return pod.Labels[state.ReleasedLabel]
	}
	return pod.Labels[hashLabel]
}

// release takes the victim from its ReplicaSet and marks it, in one patch. The Deployment becomes its
// controller, which drains and budgets accept. The ReplicaSet stays an owner, so that the garbage
// collector keeps the pod whatever the new reference says.
func (f *Flight) release(ctx context.Context, victim *corev1.Pod) error {
	return f.mover.patchPod(ctx, victim, forReal, "metadata", fields{
		"labels": fields{hashLabel: nil, state.ReleasedLabel: victim.Labels[hashLabel]},
		"ownerReferences": []fields{
			{"uid": metav1.GetControllerOfNoCopy(victim).UID, "controller": false},
			{
				"uid": f.move.Before.WorkloadUID, "controller": true,
				"apiVersion": deploymentKind.GroupVersion().String(), "kind": deploymentKind.Kind, "name": f.move.Workload.Name,
			},
		},
	})
}

// undo gives the victim its label back. Its ReplicaSet then adopts it, and deletes a pod that is not Ready if it has one.
func (f *Flight) undo(ctx context.Context, victim *corev1.Pod, mode mode) error {
	metadata := fields{"labels": fields{hashLabel: victim.Labels[state.ReleasedLabel], state.ReleasedLabel: nil}}
	if deployment := deploymentOwner(victim); deployment != nil {
		metadata["ownerReferences"] = []fields{{"$patch": "delete", "uid": deployment.UID}}
	}
	return f.mover.patchPod(ctx, victim, mode, "metadata", metadata)
}

// deploymentOwner returns the reference that a release adds to a pod, or nil.
func deploymentOwner(pod *corev1.Pod) *metav1.OwnerReference {
	for _, ref := range pod.OwnerReferences {
		if schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == deploymentKind.GroupKind() {
			return &ref
		}
	}
	return nil
}

// releasedFrom returns the Deployment from whose ReplicaSet a surge took a pod, or nil. Anyone can set a
// label, so the pod must be just as a release leaves it. One that an older respread released has no controller.
func releasedFrom(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (*workload, error) {
	deployment := deploymentOwner(pod)
	if deployment == nil || pod.Labels[hashLabel] != "" {
		return nil, nil
	}
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil && controller.UID != deployment.UID {
		return nil, nil
	}
	w, err := readWorkload(ctx, client, state.Workload{Kind: deployment.Kind, Namespace: pod.Namespace, Name: deployment.Name})
	if err != nil && !apierrors.IsForbidden(err) {
		w = deploymentByReplicaSet(ctx, client, pod)
	}
	if err != nil && w == nil {
		return nil, err
	}
	if w == nil || w.UID != deployment.UID || !w.selects(pod) {
		return nil, nil
	}
	return w, nil
}

// deploymentByReplicaSet stands for a released pod's Deployment that cannot be read, by what the
// pod's ReplicaSet says of it. It is nil unless that ReplicaSet can be read and is the Deployment's.
func deploymentByReplicaSet(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) *workload {
	i := slices.IndexFunc(pod.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == "ReplicaSet" })
	if i < 0 {
		return nil
	}
	set, err := client.AppsV1().ReplicaSets(pod.Namespace).Get(ctx, pod.OwnerReferences[i].Name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	deployment := metav1.ObjectMeta{Namespace: pod.Namespace, UID: deploymentOwner(pod).UID}
	if !metav1.IsControlledBy(set, &deployment) {
		return nil
	}
	// A ReplicaSet's selector is its Deployment's, with the hash added.
	labelSelector := ptr.Deref(set.Spec.Selector, metav1.LabelSelector{})
	delete(labelSelector.MatchLabels, hashLabel)
	selector, err := metav1.LabelSelectorAsSelector(&labelSelector)
	if err != nil {
		return nil
	}
	return &workload{ObjectMeta: deployment, selector: selector.String(), minReadySeconds: set.Spec.MinReadySeconds, desired: wantedBy(set)}
}

// patchPod sends a strategic merge patch of a pod's metadata, spec or status.
func (m *Mover) patchPod(ctx context.Context, pod *corev1.Pod, mode mode, part string, change fields) error {
	patch := map[string]fields{"metadata": {}}
	patch[part] = change
	// This makes it fail on another pod of the same name.
	patch["metadata"]["uid"] = pod.UID
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	request := m.Client.CoreV1().RESTClient().Patch(types.StrategicMergePatchType).Namespace(pod.Namespace).
		Resource("pods").Name(pod.Name).Param("fieldManager", state.Name).SetHeader("Accept", onlyMetadata).Timeout(requestTimeout).Body(body)
	if part == "status" {
		request.SubResource(part)
	}
	if mode == dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	if err := request.Do(ctx).Error(); err != nil {
		return fmt.Errorf("patch pods %s: %w", pod.Name, err)
	}
	return nil
}
