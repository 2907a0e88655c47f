package cluster

import (
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/respread/respread/eviction/availability"
	"github.com/respread/respread/eviction/deletioncost"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
)

// Pod is the record of a pod that has not finished. These take much of respread's memory, so only what differs between replicas is here.
type Pod struct {
	Key
	*Common
	UID types.UID
	// Node is empty until the pod is bound.
	Node string
	// These are in Unix microseconds, which take a third of the room of a time.Time.
	created, readySince int64
	// Started is how long after Created the kubelet took the pod on.
	Started            time.Duration
	DeletionCost       deletioncost.Cost
	Ready, Terminating bool
	// Starting is true in the phase Pending, in which no budget protects a pod.
	Starting bool
	// Failing is true for a pod that is not Ready, and has a container that cannot be started or has been restarted.
	Failing bool
}

// Created returns the pod's creationTimestamp.
func (p *Pod) Created() time.Time { return time.UnixMicro(p.created).UTC() }

// ReadySince returns when the pod last became Ready.
func (p *Pod) ReadySince() time.Time { return time.UnixMicro(p.readySince).UTC() }

// Common is the part of a record that replicas share when a watch or a list finds it the same in them.
type Common struct {
	// Shape is shared by all siblings that have the same spec, however they were read.
	*Shape
	Labels *Labels
	// Requests is the room that the pod takes now, which a resize may have changed.
	Requests Resources
	// DefaultRequests counts only when the scheduler scores the node.
	DefaultRequests DefaultRequests
	// Claims names the PersistentVolumeClaims that it uses.
	Claims []string
	// Nominated is the node that the pod is nominated for, or "". It means nothing once the pod is bound.
	Nominated string
}

var podKind = &Kind{
	GroupVersionResource: corev1.SchemeGroupVersion.WithResource("pods"),
	Name:                 "Pod",
	New:                  func() Object { return &corev1.Pod{} },
	newTable:             func() table { return newPodTable(false) },
}

// newPodTable returns one that takes split pods too, and makes the common part of their records once.
func newPodTable(keepJobs bool) table {
	return newTable(func(object Object) *Pod {
		if pod, whole := object.(*corev1.Pod); whole {
			return commonRecord(pod, keepJobs).withOwnPart(pod)
		}
		split := object.(*splitPod)
		common := split.common
		if common.record == nil {
			common.record = commonRecord(common.decoded, keepJobs)
			common.decoded = nil
		}
		return common.record.withOwnPart(&split.Pod)
	})
}

// withOwnPart returns a copy of the common part with what is a pod's own, or nil if that has finished.
func (p Pod) withOwnPart(pod *corev1.Pod) *Pod {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	p.Key = KeyOf(pod)
	p.UID = pod.UID
	p.Node = pod.Spec.NodeName
	p.DeletionCost = deletioncost.Read(pod.Annotations)
	p.created = pod.CreationTimestamp.UnixMicro()
	p.Starting = pod.Status.Phase == corev1.PodPending
	if pod.Status.StartTime != nil {
		p.Started = pod.Status.StartTime.Sub(pod.CreationTimestamp.Time)
	}
	health := availability.Of(pod)
	p.Ready = health.Ready
	p.readySince = health.ReadySince.UnixMicro()
	p.Terminating = health.Terminating
	if p.Ready {
		p.Failing = false
	}
	return &p
}

// commonRecord returns the part of a record that replicas can have in common.
func commonRecord(pod *corev1.Pod, keepJobs bool) *Pod {
	// The masks keep no others, so nothing may come to rely on them.
	pod.Annotations = keepIf(pod.Annotations, isReadAnnotation)
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{
		UseStatusResources: resizing(pod),
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	})
	common := &Common{
		Labels:          internLabels(pod.Labels),
		Requests:        NewResources(requests),
		DefaultRequests: DefaultRequestsOf(pod),
		Claims:          claimsOf(pod),
		Nominated:       pod.Status.NominatedNodeName,
	}
	failing := slices.ContainsFunc(pod.Status.InitContainerStatuses, hasFailed) || slices.ContainsFunc(pod.Status.ContainerStatuses, hasFailed)
	// This comes last, since it takes the spec apart.
	owner := ownerOf(pod)
	mayBeReplaced := owner.hasReplicas() || keepJobs && owner.IsJob()
	common.Shape = shapeOf(pod, owner, mayBeReplaced)
	return &Pod{Common: common, Failing: failing}
}

func claimsOf(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		switch {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			names = append(names, ephemeral.VolumeClaimName(pod, volume))
		}
	}
	return names
}

func hasFailed(status corev1.ContainerStatus) bool {
	if status.LastTerminationState.Terminated != nil {
		return true
	}
	waiting := status.State.Waiting
	return waiting != nil && waiting.Reason != "" && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
}

// resizing reports whether the kubelet may have given a pod other resources than its
// spec asks for. Where it has not, the requests take a third of the work to add up.
func resizing(pod *corev1.Pod) bool {
	if pod.Spec.Resources != nil || resource.IsPodResizeInfeasible(pod) {
		return true
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			container := podspec.ContainerNamed(&pod.Spec, statuses[i].Name)
			if container != nil && wasGivenOtherResources(container, &statuses[i]) {
				return true
			}
		}
	}
	return false
}

func wasGivenOtherResources(container *corev1.Container, status *corev1.ContainerStatus) bool {
	differs := func(given corev1.ResourceList) bool {
		return given != nil && !maps.EqualFunc(given, container.Resources.Requests, apiresource.Quantity.Equal)
	}
	return differs(status.AllocatedResources) || status.Resources != nil && differs(status.Resources.Requests)
}

// tracksNoRevision reports whether only a comparison with its controller's template
// can tell if a pod is up to date, for which more of both has to be kept.
func tracksNoRevision(pod *corev1.Pod, owner Owner) bool {
	_, hashed := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	return owner.Is(ReplicationControllers) || owner.Is(ReplicaSets) && !hashed
}
