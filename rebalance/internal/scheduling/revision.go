package scheduling

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/reason"
)

// OtherRevision returns why the replacement would not be what the victim is. A
// Deployment's would be: its ReplicaSets never change their templates.
func (r *Replacement) OtherRevision() reason.Why {
	if r.template == nil {
		return reason.Why{}
	}
	if Outdated(r.workload, r.Victim) {
		return reason.OtherRevision.Because("pod %s would be replaced by one of the newer revision %s", r.Victim.Name, r.workload.Revision)
	}
	if r.workload.Kind.Unversioned {
		if change := r.templateChange(); change != "" {
			return reason.OtherRevision.Because("the template has changed since pod %s was made: %s", r.Victim.Name, change)
		}
	}
	return reason.Why{}
}

// Outdated reports whether a StatefulSet's pod is not of its newest revision.
func Outdated(set *cluster.Workload, pod *cluster.Pod) bool {
	revision := pod.Labels.Get(appsv1.StatefulSetRevisionLabel)
	return set.KeepsNames() && set.Revision != "" && revision != "" && revision != set.Revision
}

// templateChange names something in the template that the victim lacks. What only
// the victim has may have been injected, and proves nothing.
func (r *Replacement) templateChange() string {
	// The spec was never edited, and a pod that the controller made can only be of it.
	if r.workload.Generation == 1 && strings.HasPrefix(r.Victim.Name, r.workload.Ref.Name+"-") {
		return ""
	}
	want, got := &r.template.Spec, &r.Pod.Spec
	switch {
	case !labels.SelectorFromValidatedSet(r.template.Labels).Matches(r.Victim.Labels.Set):
		return "its labels"
	case !labels.SelectorFromValidatedSet(want.NodeSelector).Matches(labels.Set(got.NodeSelector)),
		!equality.Semantic.DeepDerivative(want.Affinity, got.Affinity),
		!includes(got.TopologySpreadConstraints, want.TopologySpreadConstraints),
		!includes(got.Tolerations, want.Tolerations),
		want.PriorityClassName != "" && want.PriorityClassName != got.PriorityClassName:
		return "its placement rules"
	case !includes(got.Volumes, want.Volumes):
		return "its volumes"
	case want.ServiceAccountName != "" && want.ServiceAccountName != got.ServiceAccountName:
		return "its service account"
	}
	for container := range podspec.Containers(want) {
		if !sameProgram(podspec.ContainerNamed(got, container.Name), container) {
			return "container " + container.Name
		}
	}
	return ""
}

func sameProgram(got, want *corev1.Container) bool {
	return got != nil && got.Image == want.Image && slices.Equal(got.Command, want.Command) && slices.Equal(got.Args, want.Args) &&
		includes(got.Env, want.Env) && includes(got.EnvFrom, want.EnvFrom) && includes(got.Ports, want.Ports)
}

// includes reports whether each wanted item is among those got, but for fields that it leaves unset.
func includes[T any](got, want []T) bool {
	for _, item := range want {
		if !slices.ContainsFunc(got, func(other T) bool { return equality.Semantic.DeepDerivative(item, other) }) {
			return false
		}
	}
	return true
}
