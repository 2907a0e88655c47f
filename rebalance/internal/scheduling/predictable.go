package scheduling

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
)

// Unpredictable returns what the replacement uses that the fit check cannot judge.
func (r *Replacement) Unpredictable() reason.Why {
	what := r.unpredictableFeature()
	if what == "" {
		return reason.Why{}
	}
	return reason.Unpredictable.Because("pod %s %s, so the place of its replacement cannot be foreseen", r.Victim.Name, what)
}

// unpredictableFeature returns words that go on from "the pod", or "". So do the functions that it calls.
func (r *Replacement) unpredictableFeature() string {
	if what := r.unusualScheduling(&r.Pod.Spec); what != "" {
		return what
	}
	// The victim's gates were removed before it was scheduled; the template's were not.
	if r.template != nil {
		if what := r.unusualScheduling(&r.template.Spec); what != "" {
			return what
		}
	}
	if what := unusualVolume(&r.Pod.Spec); what != "" {
		return what
	}
	return r.unusableClaim()
}

func (m *model) unusualScheduling(spec *corev1.PodSpec) string {
	scheduler := cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	switch {
	case scheduler != corev1.DefaultSchedulerName && !slices.Contains(m.cluster.Schedulers, scheduler):
		return "uses the scheduler " + scheduler
	case len(spec.SchedulingGates) > 0:
		return "starts behind the scheduling gate " + spec.SchedulingGates[0].Name
	case len(spec.ResourceClaims) > 0:
		return "uses the resource claim " + spec.ResourceClaims[0].Name
	case spec.SchedulingGroup != nil:
		return "is scheduled as part of a group"
	default:
		return ""
	}
}

func unusualVolume(spec *corev1.PodSpec) string {
	for _, v := range spec.Volumes {
		switch {
		case v.Ephemeral != nil:
			return "gets a new PersistentVolumeClaim for the ephemeral volume " + v.Name
		case v.AWSElasticBlockStore != nil, v.GCEPersistentDisk != nil, v.AzureDisk != nil, v.Cinder != nil,
			v.VsphereVolume != nil, v.PortworxVolume != nil, v.ISCSI != nil, v.RBD != nil, v.FC != nil:
			return "attaches the disk " + v.Name + " without a PersistentVolumeClaim"
		}
	}
	return ""
}

func (r *Replacement) unusableClaim() string {
	if !r.cluster.Has(cluster.Claims) {
		return ""
	}
	for _, name := range r.Victim.Claims {
		claim := r.cluster.Claims.Get(cluster.Key{Namespace: r.Victim.Namespace, Name: name})
		if claim == nil || claim.Deleting {
			return "uses the PersistentVolumeClaim " + name + ", which is deleted"
		}
		if claim.Volume == "" || r.cluster.IsMissing(cluster.Volumes, cluster.Key{Name: claim.Volume}) {
			return "uses the PersistentVolumeClaim " + name + ", which has no volume"
		}
	}
	return ""
}
