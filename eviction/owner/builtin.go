package owner

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

// The built-in kinds. Their pods show a rollout sooner than their statuses do, so the planner asks those too.
var (
	Deployment = adapt(Kind{
		GroupKind: schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}, Versions: []string{"v1"},
		Resource: "deployments", Short: "deploy", ViaReplicaSets: true, CanSurge: true, ReadsDeletionCosts: true,
	}, readDeployment)
	StatefulSet = adapt(Kind{
		GroupKind: schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}, Versions: []string{"v1"},
		Resource: "statefulsets", Short: "sts", KeepsNames: true,
	}, readStatefulSet)
	ReplicaSet = adapt(Kind{
		GroupKind: schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"}, Versions: []string{"v1"},
		Resource: "replicasets", Short: "rs", Unversioned: true, ReadsDeletionCosts: true,
	}, readReplicaSet)
	ReplicationController = adapt(Kind{
		GroupKind: schema.GroupKind{Kind: "ReplicationController"}, Versions: []string{"v1"},
		Resource: "replicationcontrollers", Short: "rc", Unversioned: true, ReadsDeletionCosts: true,
	}, readReplicationController)
)

func desired(replicas *int32) int { return int(ptr.Deref(replicas, 1)) }

func readDeployment(d *appsv1.Deployment) State {
	rolling := ptr.Deref(d.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	intent := Intent{
		Desired:         desired(d.Spec.Replicas),
		MinReadySeconds: d.Spec.MinReadySeconds,
		Busy:            unsettled(d, d.Status.ObservedGeneration, d.Spec.Paused),
		Paused:          d.Spec.Paused,
		Revision:        d.Annotations[revisionAnnotation],
		Recreate:        d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType,
		MaxSurge:        rolling.MaxSurge,
		MaxUnavailable:  rolling.MaxUnavailable,
	}
	return State{Intent: intent, Available: int(d.Status.AvailableReplicas), Selector: d.Spec.Selector, Template: &d.Spec.Template}
}

func readStatefulSet(set *appsv1.StatefulSet) State {
	rolling := ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	intent := Intent{
		Desired:         desired(set.Spec.Replicas),
		MinReadySeconds: set.Spec.MinReadySeconds,
		Busy:            unsettled(set, set.Status.ObservedGeneration, false),
		Revision:        set.Status.UpdateRevision,
		OnDelete:        set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType,
		Partitioned:     ptr.Deref(rolling.Partition, 0) > 0,
		InOrder:         set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
	}
	return State{Intent: intent, Available: int(set.Status.AvailableReplicas), Selector: set.Spec.Selector, Template: &set.Spec.Template}
}

func readReplicaSet(set *appsv1.ReplicaSet) State {
	intent := Intent{
		Desired:         desired(set.Spec.Replicas),
		MinReadySeconds: set.Spec.MinReadySeconds,
		Busy:            unsettled(set, set.Status.ObservedGeneration, false),
		Revision:        set.Annotations[revisionAnnotation],
	}
	state := State{Intent: intent, Available: int(set.Status.AvailableReplicas), Selector: set.Spec.Selector, Template: &set.Spec.Template}
	for _, condition := range set.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue {
			state.Failure = condition.Message
		}
	}
	return state
}

func readReplicationController(rc *corev1.ReplicationController) State {
	intent := Intent{
		Desired:         desired(rc.Spec.Replicas),
		MinReadySeconds: rc.Spec.MinReadySeconds,
		Busy:            unsettled(rc, rc.Status.ObservedGeneration, false),
	}
	selector := &metav1.LabelSelector{MatchLabels: rc.Spec.Selector}
	state := State{Intent: intent, Available: int(rc.Status.AvailableReplicas), Selector: selector, Template: rc.Spec.Template}
	for _, condition := range rc.Status.Conditions {
		if condition.Type == corev1.ReplicationControllerReplicaFailure && condition.Status == corev1.ConditionTrue {
			state.Failure = condition.Message
		}
	}
	return state
}
