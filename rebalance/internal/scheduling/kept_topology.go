package scheduling

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
)

// keptTopologyWeight is that of the preference which OpenKruise adds.
const keptTopologyWeight = 100

// keepTopology adds to a new pod what OpenKruise's webhook would, to bring it back near the node of its predecessor.
func keepTopology(spec *corev1.PodSpec, kept *mark.KeptTopology, source *cluster.Host) {
	if kept == nil || source == nil {
		return
	}
	for _, key := range kept.Required {
		value, found := source.Labels[key]
		if !found {
			continue
		}
		if spec.NodeSelector == nil {
			spec.NodeSelector = map[string]string{}
		}
		spec.NodeSelector[key] = value
	}

	var preference corev1.NodeSelectorTerm
	for _, key := range kept.Preferred {
		if value, found := source.Labels[key]; found {
			rule := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
			preference.MatchExpressions = append(preference.MatchExpressions, rule)
		}
	}
	if len(preference.MatchExpressions) > 0 {
		prefer(spec, corev1.PreferredSchedulingTerm{Weight: keptTopologyWeight, Preference: preference})
	}
}

func prefer(spec *corev1.PodSpec, term corev1.PreferredSchedulingTerm) {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	terms := &spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, term)
}
