package scheduling

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// spreadRule is a DoNotSchedule topology spread constraint.
type spreadRule struct {
	cluster.Term
	level               *nodeset.Level
	maxSkew, minDomains int
	// self is 1 if the rule counts the replacement itself.
	self        int
	honorTaints bool
	// counted is the nodes that the rule looks at.
	counted nodeset.Set
}

func (m *model) readSpreads() {
	var hard []corev1.TopologySpreadConstraint
	var levels []*nodeset.Level
	for _, constraint := range m.Pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			hard, levels = append(hard, constraint), append(levels, m.cluster.Level(constraint.TopologyKey))
		}
	}
	for i, constraint := range hard {
		selector := m.withLabelKeys(selectors.Parse(constraint.LabelSelector), constraint.MatchLabelKeys, selection.In)
		rule := spreadRule{
			Term:        cluster.Term{Key: constraint.TopologyKey, Selector: selector, Namespaces: []string{m.namespace.Name}},
			level:       levels[i],
			maxSkew:     int(constraint.MaxSkew),
			minDomains:  int(ptr.Deref(constraint.MinDomains, 1)),
			honorTaints: ptr.Deref(constraint.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor,
		}
		if selector.Matches(labels.Set(m.Pod.Labels)) {
			rule.self = 1
		}
		rule.counted = m.scopeOf(constraint, rule.honorTaints, levels)
		m.spreads = append(m.spreads, rule)
	}
}

func (m *model) scopeOf(constraint corev1.TopologySpreadConstraint, honorTaints bool, all []*nodeset.Level) nodeset.Set {
	counted := m.cluster.AllNodes()
	// A node that lacks the key of any one rule is out for all of them.
	for _, level := range all {
		counted.Keep(level.Labelled)
	}
	if ptr.Deref(constraint.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor {
		counted.Keep(m.selects)
	}
	if honorTaints {
		counted.Remove(m.tolerance().barred)
	}
	return counted
}

// skew is a rule's count of pods in each domain that has any, and the lowest count of all.
type skew struct {
	counts map[nodeset.Domain]int
	lowest int
}

func (k *Check) countSpreads() {
	for _, rule := range k.spreads {
		s, counted := skew{counts: map[nodeset.Domain]int{}}, rule.counted
		// The scope is older than the outage, whose taints it has not seen.
		if rule.honorTaints && k.outageTaint() != nil {
			counted = counted.Minus(k.cluster.outage.closed)
		}
		// An empty selector counts no pods, though it matches the new one.
		if !rule.Selector.Empty() {
			for pod, host := range k.bound(rule.Term) {
				leaving := pod.Terminating || pod == k.Victim && k.moment == Terminating
				if !leaving && counted.Has(host) {
					s.counts[rule.level.Of(host)]++
				}
			}
		}
		if len(s.counts) >= max(1, rule.minDomains) && counted.Within(rule.level.Nodes(slices.Collect(maps.Keys(s.counts))...)) {
			s.lowest = slices.Min(slices.Collect(maps.Values(s.counts)))
		}
		k.skews = append(k.skews, s)
	}
}

func (k *Check) spreadFit(host *cluster.Host) Rejection {
	for i := range k.spreads {
		rule := &k.spreads[i]
		domain := rule.level.Of(host)
		if domain == nodeset.Nowhere {
			return Rejection{reason.TopologySpread, "it lacks the label of the pod's spread rule, ", rule.Key}
		}
		count := k.skews[i].counts[domain] + rule.self
		for _, pod := range k.nominees(host) {
			if k.selected(rule.Term, pod) {
				count++
			}
		}
		if count-k.skews[i].lowest > rule.maxSkew {
			return Rejection{reason.TopologySpread, "it would exceed the maxSkew of the pod's spread rule on ", rule.Key}
		}
	}
	return Rejection{}
}
