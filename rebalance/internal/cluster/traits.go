package cluster

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
)

// Traits is what tells whether a workload's pods are replicas of another's. It comes
// from the template where there is one, so that a member with no pod stays a member.
type Traits struct {
	// Image is that of the main container.
	Image  string
	Labels *Labels
	// Group is the pods' mark.
	Group string
	// Peers select the pods, other than just its own, from which it wants to be apart.
	Peers []labels.Selector
	// OwnZone is true if its rules keep it in one zone, or out of the zones of other workloads.
	OwnZone bool
}

// newTraits reads a template. own is its controller's selector, or nil.
func newTraits(meta *metav1.ObjectMeta, spec *corev1.PodSpec, own *metav1.LabelSelector) *Traits {
	t := &Traits{Image: podspec.MainImage(meta.Annotations, spec), Labels: internLabels(meta.Labels), Group: cmp.Or(meta.Annotations[mark.GroupKey], meta.Labels[mark.GroupKey]), OwnZone: namesOneZone(spec)}
	// add returns whether the rule selects only others.
	add := func(selector *metav1.LabelSelector, sameValues []string) bool {
		// A key that the template lacks is the revision's hash, which no other workload has.
		if selector == nil || equality.Semantic.DeepEqual(selector, own) || slices.ContainsFunc(sameValues, func(key string) bool { return !t.Labels.Has(key) }) {
			return false
		}
		merged := &metav1.LabelSelector{MatchLabels: maps.Clone(selector.MatchLabels), MatchExpressions: selector.MatchExpressions}
		for _, key := range sameValues {
			metav1.AddLabelToSelector(merged, key, t.Labels.Get(key))
		}
		// A rule against every pod says nothing about which are replicas.
		if parsed := selectors.Parse(merged); !parsed.Empty() {
			t.Peers = append(t.Peers, parsed)
			return !parsed.Matches(t.Labels.Set)
		}
		return false
	}
	for _, rule := range spec.TopologySpreadConstraints {
		add(rule.LabelSelector, rule.MatchLabelKeys)
	}
	for _, term := range podspec.AffinityTerms(spec) {
		if !term.Anti {
			continue
		}
		if onlyOthers := add(term.LabelSelector, term.MatchLabelKeys); term.TopologyKey == corev1.LabelTopologyZone {
			t.OwnZone = t.OwnZone || onlyOthers || len(term.MismatchLabelKeys) > 0
		}
	}
	return t
}

func namesOneZone(spec *corev1.PodSpec) bool {
	terms, _ := podspec.NodeAffinity(spec)
	return spec.NodeSelector[corev1.LabelTopologyZone] != "" || len(terms) == 1 && slices.ContainsFunc(terms[0].MatchExpressions, func(rule corev1.NodeSelectorRequirement) bool {
		return rule.Key == corev1.LabelTopologyZone && rule.Operator == corev1.NodeSelectorOpIn && len(rule.Values) == 1
	})
}

func (t *Traits) avoids(other *Traits) bool {
	return slices.ContainsFunc(t.Peers, func(selector labels.Selector) bool { return selector.Matches(other.Labels.Set) })
}
