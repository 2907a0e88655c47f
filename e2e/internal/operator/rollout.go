package operator

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/kubelet"
)

const rolloutHash = "rollouts-pod-template-hash"

// makeReplicaSets leaves the pods to Kubernetes' own controller, as Argo Rollouts does.
func (o *operator) makeReplicaSets(ctx context.Context, _ []corev1.Pod) error {
	for revision, replicas := range map[string]int{oldRevision: o.replicas - o.updated(), newRevision: o.updated()} {
		if replicas == 0 {
			continue
		}
		template := cluster.Template(o.Name, o.image, o.Pod, cluster.Labelled(rolloutHash, revision))
		err := cluster.Create(ctx, o.client, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: o.Meta().Namespace, Name: o.Name + "-" + revision, Labels: template.Labels, OwnerReferences: o.owned()},
			Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
		})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

func (o *operator) isBlueGreen() bool {
	_, blueGreen := o.Annotations[BlueGreen]
	return blueGreen
}

func (o *operator) activeService() *corev1.Service {
	return &corev1.Service{ObjectMeta: o.Meta(), Spec: corev1.ServiceSpec{
		Selector: map[string]string{cluster.AppLabel: o.Name, rolloutHash: oldRevision},
		Ports:    []corev1.ServicePort{{Port: 80}},
	}}
}

// IsPreview reports whether a pod of a BlueGreen Rollout is one that its Service does not select.
func IsPreview(pod *corev1.Pod) bool { return pod.Labels[rolloutHash] == newRevision }

func (o *operator) rolloutStatus(pods []corev1.Pod) fields {
	ready := count(pods, kubelet.Ready)
	status := fields{
		"observedGeneration": "1", "phase": "Healthy", "stableRS": oldRevision, "currentPodHash": oldRevision,
		"replicas": len(pods), "updatedReplicas": len(pods), "readyReplicas": ready, "availableReplicas": ready,
	}
	switch {
	case o.updated() > 0:
		status["phase"], status["currentPodHash"], status["updatedReplicas"] = "Paused", newRevision, o.updated()
	case ready < o.replicas:
		status["phase"] = "Progressing"
	}
	return status
}
