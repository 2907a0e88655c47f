package owner

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const kruiseGroup = "apps.kruise.io"

var (
	cloneSet = adapt(Kind{
		GroupKind: schema.GroupKind{Group: kruiseGroup, Kind: "CloneSet"}, Versions: []string{"v1beta1", "v1alpha1"},
		Resource: "clonesets", Short: "clone", Custom: true, ReadsDeletionCosts: true,
	}, readCloneSet)
	kruiseStatefulSet = adapt(Kind{
		GroupKind: schema.GroupKind{Group: kruiseGroup, Kind: "StatefulSet"}, Versions: []string{"v1beta1", "v1alpha1"},
		Resource: "statefulsets", Short: "asts", Custom: true, KeepsNames: true,
	}, readKruiseStatefulSet)
)

type kruiseStatus struct {
	ObservedGeneration int64  `json:"observedGeneration"`
	CurrentRevision    string `json:"currentRevision"`
	UpdateRevision     string `json:"updateRevision"`
	UpdatedReplicas    int    `json:"updatedReplicas"`
	ReadyReplicas      int    `json:"readyReplicas"`
	AvailableReplicas  int    `json:"availableReplicas"`
}

// kruiseStrategy has the fields of both kinds, in both versions.
type kruiseStrategy struct {
	Type          appsv1.StatefulSetUpdateStrategyType `json:"type"`
	Paused        bool                                 `json:"paused"`
	RollingUpdate struct {
		Paused          bool  `json:"paused"`
		MinReadySeconds int32 `json:"minReadySeconds"`
	} `json:"rollingUpdate"`
}

func (s *kruiseStatus) state(meta metav1.Object, spec *replicated, strategy *kruiseStrategy) State {
	state := spec.state(s.AvailableReplicas)
	state.MinReadySeconds = max(state.MinReadySeconds, strategy.RollingUpdate.MinReadySeconds)
	state.Paused = strategy.Paused || strategy.RollingUpdate.Paused
	state.OnDelete = strategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	state.Busy = cmp.Or(unsettled(meta, s.ObservedGeneration, state.Paused), s.updating(state.Intent))
	return state
}

// updating says which update is under way, or returns "".
func (s *kruiseStatus) updating(intent Intent) string {
	// Under a partition a new pod may get either revision. Under OnDelete it gets the
	// latest, and a StatefulSet's current revision stays behind even when every pod has that.
	if s.CurrentRevision != s.UpdateRevision && !intent.OnDelete {
		return "revision " + s.UpdateRevision + " is being rolled out"
	}
	if min(s.UpdatedReplicas, s.ReadyReplicas) < intent.Desired {
		return fmt.Sprintf("of %d replicas, its status has %d updated and %d Ready", intent.Desired, s.UpdatedReplicas, s.ReadyReplicas)
	}
	return ""
}

type cloneSetSpec struct {
	replicated
	VolumeClaimTemplates []struct{} `json:"volumeClaimTemplates"`
	ScaleStrategy        struct {
		// The first is v1alpha1's, and the second v1beta1's, where the default is the opposite.
		DisablePVCReuse bool `json:"disablePVCReuse"`
		EnablePVCReuse  bool `json:"enablePVCReuse"`
	} `json:"scaleStrategy"`
	UpdateStrategy kruiseStrategy `json:"updateStrategy"`
}

func readCloneSet(set *custom[cloneSetSpec, kruiseStatus]) State {
	spec := &set.Spec
	state := set.Status.state(set, &spec.replicated, &spec.UpdateStrategy)
	reuses := spec.ScaleStrategy.EnablePVCReuse
	if set.APIVersion == kruiseGroup+"/v1alpha1" {
		reuses = !spec.ScaleStrategy.DisablePVCReuse
	}
	if len(spec.VolumeClaimTemplates) > 0 {
		state.ReusesClaims = reuses
		state.FreshClaims = !reuses
	}
	return state
}

type kruiseStatefulSetSpec struct {
	replicated
	PodManagementPolicy appsv1.PodManagementPolicyType `json:"podManagementPolicy"`
	UpdateStrategy      kruiseStrategy                 `json:"updateStrategy"`
}

func readKruiseStatefulSet(set *custom[kruiseStatefulSetSpec, kruiseStatus]) State {
	state := set.Status.state(set, &set.Spec.replicated, &set.Spec.UpdateStrategy)
	state.InOrder = set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	return state
}
