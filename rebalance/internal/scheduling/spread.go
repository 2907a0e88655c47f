package scheduling

import (
	"math"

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
			hard = append(hard, constraint)
			levels = append(levels, m.cluster.Level(constraint.TopologyKey))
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

// scopeOf returns the nodes that a rule looks at, given the levels of all the pod's hard rules.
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
		k.skews = append(k.skews, k.countSpread(rule))
	}
}

func (k *Check) countSpread(rule spreadRule) skew {
	s := skew{counts: map[nodeset.Domain]int{}}
	// An empty selector counts no pods, though it matches the new one.
	if rule.Selector.Empty() {
		return s
	}
	counted := rule.counted
	// The scope is older than the outage, whose taints it has not seen.
	if rule.honorTaints && k.outageTaint() != nil {
		counted = counted.Minus(k.cluster.outage.closed)
	}
	for pod, host := range k.bound(rule.Term) {
		if !k.isTerminating(pod) && counted.Has(host) {
			s.counts[rule.level.Of(host)]++
		}
	}
	// The lowest count is 0 if any domain has no pod, or if there are fewer domains than minDomains.
	if len(s.counts) < max(1, rule.minDomains) {
		return s
	}
	occupied := k.cluster.NoNodes()
	lowest := math.MaxInt
	for domain, count := range s.counts {
		rule.level.AddTo(occupied, domain)
		lowest = min(lowest, count)
	}
	if counted.Within(occupied) {
		s.lowest = lowest
	}
	return s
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
