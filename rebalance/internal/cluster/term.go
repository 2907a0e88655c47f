package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster/selectors"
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
	t := Term{Key: term.TopologyKey, Selector: selectors.Parse(term.LabelSelector), Namespaces: term.Namespaces}
	if term.NamespaceSelector != nil {
		t.NamespaceSelector = selectors.Parse(term.NamespaceSelector)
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
