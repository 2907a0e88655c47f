package audit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// rule is a topology spread constraint, or a term of pod affinity or anti-affinity.
type rule struct {
	kind ruleKind
	key  string
	hard bool
	// selectsOwn is true if it selects the pod that carries it.
	selectsOwn bool
	// term is set for affinity and anti-affinity.
	term cluster.Term
}

type ruleKind string

const (
	spread       ruleKind = "topologySpreadConstraints entry"
	antiAffinity ruleKind = "podAntiAffinity"
	affinity     ruleKind = "podAffinity"
)

func (r rule) isSoftSpread() bool { return r.kind == spread && !r.hard }

// needsItsKey reports whether the rule keeps a pod off every node that lacks its key.
func (r rule) needsItsKey() bool { return r.hard && r.kind != antiAffinity }

// isMeantToSpread reports whether the rule asks for the pod's own replicas to be apart.
func (r rule) isMeantToSpread() bool { return r.selectsOwn && r.kind != affinity }

func (s *subject) rulesOf(pod *corev1.Pod) []rule {
	if pod == nil {
		return nil
	}
	var rules []rule
	for _, c := range pod.Spec.TopologySpreadConstraints {
		rules = append(rules, rule{kind: spread, key: c.TopologyKey, hard: c.WhenUnsatisfiable == corev1.DoNotSchedule, selectsOwn: countsOwn(c, pod)})
	}
	for _, written := range podspec.AffinityTerms(&pod.Spec) {
		kind := affinity
		if written.Anti {
			kind = antiAffinity
		}
		term := cluster.NewTerm(s.Ref.Namespace, written.PodAffinityTerm)
		rules = append(rules, rule{kind: kind, key: written.TopologyKey, hard: written.Weight == 0, selectsOwn: term.Matches(s.namespace(), pod.Labels), term: term})
	}
	return rules
}

// countsOwn follows the scheduler, for which an empty selector counts no pods unless matchLabelKeys adds to it.
func countsOwn(c corev1.TopologySpreadConstraint, pod *corev1.Pod) bool {
	selector := selectors.Parse(c.LabelSelector)
	if selector.Empty() && len(c.MatchLabelKeys) == 0 {
		return false
	}
	return selector.Matches(labels.Set(pod.Labels))
}

// countsOwnWhenRunning allows for a selector on a label that the controller or admission adds.
func (s *subject) countsOwnWhenRunning(key string) bool {
	return slices.ContainsFunc(s.rulesOf(s.runningPod()), func(r rule) bool { return r.kind == spread && r.key == key && r.selectsOwn })
}

// spreadsReplicas reports whether a rule does anything to keep replicas on different nodes.
func (s *subject) spreadsReplicas(r rule) bool {
	return r.isMeantToSpread() && len(s.cluster.Level(r.key).Names) > 1
}

// keptApart also asks the running pod, to which admission may have added a rule.
func (s *subject) keptApart(written *corev1.Pod) bool {
	if len(podspec.HostPorts(&written.Spec)) > 0 {
		return true
	}
	if s.replacement != nil && len(s.replacement.Victim.HostPorts) > 0 {
		return true
	}
	rules := slices.Concat(s.rulesOf(written), s.rulesOf(s.runningPod()))
	return slices.ContainsFunc(rules, s.spreadsReplicas)
}

// packedInto reports whether the replicas ask to share one node, or one zone.
func (s *subject) packedInto(key string) bool {
	if s.replacement == nil {
		return false
	}
	return slices.ContainsFunc(s.replacement.PackedInto(), func(level *nodeset.Level) bool { return isSameLevel(level.Key, key) })
}

// isSameLevel reports whether two topology keys mean the same, as the older and the current zone label do.
func isSameLevel(a, b string) bool { return a == b || mark.IsZoneKey(a) && mark.IsZoneKey(b) }

// checkSpreadRules finds replicas that nothing keeps apart, and a rule that misses its own pods.
func (s *subject) checkSpreadRules() *Finding {
	written := s.writtenPod()
	if written == nil || s.Desired < 2 || s.hasOneNode() || s.packedInto(corev1.LabelHostname) {
		return nil
	}
	rules := s.rulesOf(written)
	for _, r := range rules {
		if r.kind == spread && !r.selectsOwn && !s.countsOwnWhenRunning(r.key) {
			message := fmt.Sprintf("the selector of its %s on %s matches none of its own pods", spread, r.key)
			return s.finding(NoSpreadRule, Medium, s.rulesFix(), "wrong selector", message)
		}
	}
	// An unknown key is a finding of its own.
	hasUnknownKey := func(r rule) bool { return r.isMeantToSpread() && !s.labelKeys[r.key] }
	if s.keptApart(written) || slices.ContainsFunc(rules, hasUnknownKey) {
		return nil
	}

	const brief = "its rule does not spread it"
	message := fmt.Sprintf("nothing keeps its %d replicas apart", s.Desired)
	for _, r := range rules {
		if r.kind == antiAffinity && !r.selectsOwn && !s.selectsAnyPod(r.term) {
			return s.finding(NoSpreadRule, Medium, s.rulesFix(), brief, fmt.Sprintf("%s: the selector of its %s matches no pod", message, r.kind))
		}
	}
	for _, r := range rules {
		if r.isMeantToSpread() {
			return s.finding(NoSpreadRule, Low, s.rulesFix(), brief, fmt.Sprintf("%s: its %s is on %s, which has one value in this cluster", message, r.kind, r.key))
		}
	}
	finding := s.finding(NoSpreadRule, Low, s.rulesFix(), "no topologySpreadConstraints", message)
	finding.Default = true
	return finding
}

// selectsAnyPod tells a rule that is meant for other pods from one with a wrong selector.
func (a *auditor) selectsAnyPod(term cluster.Term) bool {
	for range a.cluster.SelectedPods(term) {
		return true
	}
	return false
}
