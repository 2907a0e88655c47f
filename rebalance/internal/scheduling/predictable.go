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
	uses := func(what string) reason.Why {
		return reason.Unpredictable.Because("pod %s %s, so the place of its replacement cannot be foreseen", r.Victim.Name, what)
	}
	// The victim's gates were removed before it was scheduled; the template's were not.
	for _, pod := range []*corev1.Pod{r.Pod, cmp.Or(r.template, r.Pod)} {
		switch spec := &pod.Spec; {
		case cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName) != corev1.DefaultSchedulerName && !slices.Contains(r.cluster.Schedulers, spec.SchedulerName):
			return uses("uses the scheduler " + spec.SchedulerName)
		case len(spec.SchedulingGates) > 0:
			return uses("starts behind the scheduling gate " + spec.SchedulingGates[0].Name)
		case len(spec.ResourceClaims) > 0:
			return uses("uses the resource claim " + spec.ResourceClaims[0].Name)
		case spec.SchedulingGroup != nil:
			return uses("is scheduled as part of a group")
		}
	}
	for _, v := range r.Pod.Spec.Volumes {
		switch {
		case v.Ephemeral != nil:
			return uses("gets a new PersistentVolumeClaim for the ephemeral volume " + v.Name)
		case v.AWSElasticBlockStore != nil, v.GCEPersistentDisk != nil, v.AzureDisk != nil, v.Cinder != nil,
			v.VsphereVolume != nil, v.PortworxVolume != nil, v.ISCSI != nil, v.RBD != nil, v.FC != nil:
			return uses("attaches the disk " + v.Name + " without a PersistentVolumeClaim")
		}
	}
	if r.cluster.Claims == nil {
		return reason.Why{}
	}
	for _, name := range r.Victim.Claims {
		switch claim := r.cluster.Claims[cluster.Key{Namespace: r.Victim.Namespace, Name: name}]; {
		case claim == nil || claim.Deleting:
			return uses("uses the PersistentVolumeClaim " + name + ", which is deleted")
		case claim.Volume == "" || r.cluster.Volumes != nil && r.cluster.Volumes[cluster.Key{Name: claim.Volume}] == nil:
			return uses("uses the PersistentVolumeClaim " + name + ", which has no volume")
		}
	}
	return reason.Why{}
}
