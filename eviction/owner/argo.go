package owner

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// An Argo Rollout cannot surge: its Services select on its hash label.
var rollout = adapt(Kind{
	GroupKind: schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}, Versions: []string{"v1alpha1"},
	Resource: "rollouts", Short: "ro", Custom: true, ViaReplicaSets: true, ReadsDeletionCosts: true,
}, readRollout)

type rolloutSpec struct {
	// With a workloadRef, the template and perhaps the selector are empty.
	replicated
	Paused   bool `json:"paused"`
	Strategy struct {
		BlueGreen struct {
			ActiveService string `json:"activeService"`
		} `json:"blueGreen"`
		Canary struct {
			StableService  string    `json:"stableService"`
			TrafficRouting *struct{} `json:"trafficRouting"`
		} `json:"canary"`
	} `json:"strategy"`
}

type rolloutStatus struct {
	// Argo writes this number as a string.
	ObservedGeneration intstr.IntOrString `json:"observedGeneration"`
	Phase              string             `json:"phase"`
	StableRS           string             `json:"stableRS"`
	CurrentPodHash     string             `json:"currentPodHash"`
	AvailableReplicas  int                `json:"availableReplicas"`
	BlueGreen          struct {
		ActiveSelector string `json:"activeSelector"`
	} `json:"blueGreen"`
}

func readRollout(r *custom[rolloutSpec, rolloutStatus]) State {
	status := &r.Status
	state := r.Spec.state(status.AvailableReplicas)
	state.Paused = r.Spec.Paused
	state.ActiveService = r.Spec.Strategy.BlueGreen.ActiveService
	state.ActiveRevision = status.BlueGreen.ActiveSelector
	// A router goes on sending the stable revision its share of the requests, even if that has no pod.
	if canary := r.Spec.Strategy.Canary; canary.TrafficRouting != nil {
		state.ActiveService = canary.StableService
		state.ActiveRevision = status.StableRS
	}
	observed := int64(status.ObservedGeneration.IntValue())
	state.Busy = cmp.Or(unsettled(r, observed, r.Spec.Paused), status.updating())
	return state
}

// updating says which update is under way, or returns "".
func (s *rolloutStatus) updating() string {
	switch {
	case s.StableRS != s.CurrentPodHash:
		return "revision " + s.CurrentPodHash + " is not yet its stable one"
	case s.Phase != "Healthy":
		return "its phase is " + cmp.Or(s.Phase, "not set") + ", and not Healthy"
	}
	return ""
}
