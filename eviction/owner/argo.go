package owner

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// An Argo Rollout cannot surge: its Services select on its hash label.
var rollout = adapt(Kind{
	GroupKind: schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}, Versions: []string{"v1alpha1"},
	Resource: "rollouts", Short: "ro", Custom: true, ViaReplicaSets: true,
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
	state, status := r.Spec.state(r.Status.AvailableReplicas), &r.Status
	state.Paused = r.Spec.Paused
	state.ActiveService = r.Spec.Strategy.BlueGreen.ActiveService
	state.ActiveRevision = status.BlueGreen.ActiveSelector
	// A router goes on sending the stable revision its share of the requests, even if that has no pod.
	if canary := r.Spec.Strategy.Canary; canary.TrafficRouting != nil {
		state.ActiveService = canary.StableService
		state.ActiveRevision = status.StableRS
	}
	switch state.Busy = unsettled(r, int64(status.ObservedGeneration.IntValue()), r.Spec.Paused); {
	case state.Busy != "":
	case status.StableRS != status.CurrentPodHash:
		state.Busy = "revision " + status.CurrentPodHash + " is not yet its stable one"
	case status.Phase != "Healthy":
		state.Busy = "its phase is " + cmp.Or(status.Phase, "not set") + ", and not Healthy"
	}
	return state
}
