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

	program program
}

// newTraits reads a template. own is its controller's selector, or nil.
func newTraits(meta *metav1.ObjectMeta, spec *corev1.PodSpec, own *metav1.LabelSelector) *Traits {
	t := &Traits{
		Image:   podspec.MainImage(meta.Annotations, spec),
		Labels:  internLabels(meta.Labels),
		Group:   cmp.Or(meta.Annotations[mark.GroupKey], meta.Labels[mark.GroupKey]),
		OwnZone: namesOneZone(spec),
	}
	t.program = programOf(t.Image, t.Labels.Set)
	for _, rule := range spec.TopologySpreadConstraints {
		if peers := t.peersSelectedBy(rule.LabelSelector, rule.MatchLabelKeys, own); peers != nil {
			t.Peers = append(t.Peers, peers)
		}
	}
	for _, term := range podspec.AffinityTerms(spec) {
		if !term.Anti {
			continue
		}
		peers := t.peersSelectedBy(term.LabelSelector, term.MatchLabelKeys, own)
		if peers != nil {
			t.Peers = append(t.Peers, peers)
		}
		selectsOnlyOthers := peers != nil && !peers.Matches(t.Labels.Set) || len(term.MismatchLabelKeys) > 0
		if selectsOnlyOthers && mark.IsZoneKey(term.TopologyKey) {
			t.OwnZone = true
		}
	}
	return t
}

// peersSelectedBy returns a placement rule's selector, or nil if the rule says nothing of other workloads' pods.
func (t *Traits) peersSelectedBy(selector *metav1.LabelSelector, matchLabelKeys []string, own *metav1.LabelSelector) labels.Selector {
	if selector == nil || equality.Semantic.DeepEqual(selector, own) {
		return nil
	}
	merged := &metav1.LabelSelector{MatchLabels: maps.Clone(selector.MatchLabels), MatchExpressions: selector.MatchExpressions}
	for _, key := range matchLabelKeys {
		// A key that the template lacks is the revision's hash, which no other workload has.
		if !t.Labels.Has(key) {
			return nil
		}
		metav1.AddLabelToSelector(merged, key, t.Labels.Get(key))
	}
	parsed := selectors.Parse(merged)
	// A rule against every pod says nothing about which are replicas.
	if parsed.Empty() {
		return nil
	}
	return parsed
}

func namesOneZone(spec *corev1.PodSpec) bool {
	if spec.NodeSelector[mark.Zone.In(spec.NodeSelector)] != "" {
		return true
	}
	terms, _ := podspec.NodeAffinity(spec)
	if len(terms) != 1 {
		return false
	}
	return slices.ContainsFunc(terms[0].MatchExpressions, func(rule corev1.NodeSelectorRequirement) bool {
		return mark.IsZoneKey(rule.Key) && rule.Operator == corev1.NodeSelectorOpIn && len(rule.Values) == 1
	})
}

func (t *Traits) avoids(other *Traits) bool {
	return slices.ContainsFunc(t.Peers, func(selector labels.Selector) bool { return selector.Matches(other.Labels.Set) })
}
