package owner

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// custom is a custom resource, with only the fields that its adapter reads.
type custom[Spec, Status any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status"`
}

// Unmarshal reads JSON, since custom resources have no protobuf form.
func (c *custom[Spec, Status]) Unmarshal(text []byte) error { return json.Unmarshal(text, c) }

func (c *custom[Spec, Status]) DeepCopyObject() runtime.Object {
	clone := new(custom[Spec, Status])
	text, err := json.Marshal(c)
	if err == nil {
		err = clone.Unmarshal(text)
	}
	if err != nil {
		panic(err) // every field came from JSON
	}
	return clone
}

// replicated is the part of a spec that is modelled on a Deployment's.
type replicated struct {
	Replicas        *int32                 `json:"replicas"`
	MinReadySeconds int32                  `json:"minReadySeconds"`
	Selector        *metav1.LabelSelector  `json:"selector"`
	Template        corev1.PodTemplateSpec `json:"template"`
}

func (r *replicated) state(available int) State {
	state := State{Available: available, Selector: r.Selector, Intent: Intent{Desired: desired(r.Replicas), MinReadySeconds: r.MinReadySeconds}}
	if len(r.Template.Spec.Containers) > 0 {
		state.Template = &r.Template
	}
	return state
}
