package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// WeightedTerm is a pod affinity or anti-affinity term, hard or soft.
type WeightedTerm struct {
	corev1.PodAffinityTerm
	Anti bool
	// Weight is 0 for a hard term.
	Weight int32
}

// AffinityTerms returns all of a spec's pod affinity and anti-affinity terms.
func AffinityTerms(spec *corev1.PodSpec) []WeightedTerm {
	var terms []WeightedTerm
	add := func(anti bool, hard []corev1.PodAffinityTerm, soft []corev1.WeightedPodAffinityTerm) {
		for _, term := range hard {
			terms = append(terms, WeightedTerm{term, anti, 0})
		}
		for _, term := range soft {
			terms = append(terms, WeightedTerm{term.PodAffinityTerm, anti, term.Weight})
		}
	}
	if spec.Affinity == nil {
		return nil
	}
	if near := spec.Affinity.PodAffinity; near != nil {
		add(false, near.RequiredDuringSchedulingIgnoredDuringExecution, near.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if far := spec.Affinity.PodAntiAffinity; far != nil {
		add(true, far.RequiredDuringSchedulingIgnoredDuringExecution, far.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return terms
}

// Score is what a term adds to a node's score for each pod that it brings together there.
func (t WeightedTerm) Score() int64 {
	if t.Anti {
		return -int64(t.Weight)
	}
	return int64(t.Weight)
}

// NodeAffinity returns a spec's hard and soft terms about nodes.
func NodeAffinity(spec *corev1.PodSpec) ([]corev1.NodeSelectorTerm, []corev1.PreferredSchedulingTerm) {
	affinity := ptr.Deref(ptr.Deref(spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	return ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{}).NodeSelectorTerms, affinity.PreferredDuringSchedulingIgnoredDuringExecution
}
