package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Term is a parsed pod affinity term: some pods, and the level at which to be near or far.
type Term struct {
	Key        string
	Selector   labels.Selector
	Namespaces []string
	// NamespaceSelector is nil where only Namespaces count.
	NamespaceSelector labels.Selector
}

// NewTerm parses a term of a pod in that namespace.
func NewTerm(namespace string, term corev1.PodAffinityTerm) Term {
	t := Term{Key: term.TopologyKey, Selector: Selector(term.LabelSelector), Namespaces: term.Namespaces}
	if term.NamespaceSelector != nil {
		t.NamespaceSelector = Selector(term.NamespaceSelector)
	} else if len(t.Namespaces) == 0 {
		t.Namespaces = []string{namespace}
	}
	return t
}

// Covers reports whether the term looks at the pods of a namespace.
func (t Term) Covers(namespace *Namespace) bool {
	return slices.Contains(t.Namespaces, namespace.Name) ||
		t.NamespaceSelector != nil && t.NamespaceSelector.Matches(namespace.Labels)
}

// Matches reports whether the term selects a pod with these labels in that namespace.
func (t Term) Matches(namespace *Namespace, set labels.Set) bool {
	return t.Covers(namespace) && t.Selector.Matches(set)
}

// Selector parses a label selector. An empty one selects everything; a nil or
// invalid one, nothing.
func Selector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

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

// Pull is what a term adds to a node's score for each pod that it brings together there.
func (t WeightedTerm) Pull() int64 {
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
