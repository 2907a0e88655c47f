package audit

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// rule is a topology spread constraint, or a term of pod affinity or anti-affinity.
type rule struct {
	kind ruleKind
	key  string
	hard bool
	// own is true if it selects the pod that carries it.
	own bool
	// term is set for affinity and anti-affinity.
	term cluster.Term
}

type ruleKind string

const (
	spread       ruleKind = "topologySpreadConstraints entry"
	antiAffinity ruleKind = "podAntiAffinity"
	affinity     ruleKind = "podAffinity"
)

func (s *subject) rulesOf(pod *corev1.Pod) []rule {
	if pod == nil {
		return nil
	}
	var rules []rule
	for _, c := range pod.Spec.TopologySpreadConstraints {
		rules = append(rules, rule{kind: spread, key: c.TopologyKey, hard: c.WhenUnsatisfiable == corev1.DoNotSchedule, own: countsOwn(c, pod)})
	}
	for _, term := range podspec.AffinityTerms(&pod.Spec) {
		kind := affinity
		if term.Anti {
			kind = antiAffinity
		}
		parsed := cluster.NewTerm(s.Ref.Namespace, term.PodAffinityTerm)
		rules = append(rules, rule{kind, term.TopologyKey, term.Weight == 0, parsed.Matches(s.namespace(), pod.Labels), parsed})
	}
	return rules
}

// countsOwn follows the scheduler, for which an empty selector counts no pods unless matchLabelKeys adds to it.
func countsOwn(c corev1.TopologySpreadConstraint, pod *corev1.Pod) bool {
	selector := selectors.Parse(c.LabelSelector)
	return selector.Matches(labels.Set(pod.Labels)) && (!selector.Empty() || len(c.MatchLabelKeys) > 0)
}

// partsReplicas reports whether a rule does anything to keep replicas on different nodes.
func (s *subject) partsReplicas(r rule) bool {
	return r.own && r.kind != affinity && len(s.cluster.Level(r.key).Names) > 1
}

// keptApart also asks the running pod, to which admission may have added a rule.
func (s *subject) keptApart(written *corev1.Pod) bool {
	return len(podspec.HostPorts(&written.Spec)) > 0 || s.next != nil && len(s.next.Victim.HostPorts) > 0 ||
		slices.ContainsFunc(slices.Concat(s.rulesOf(written), s.rulesOf(s.running())), s.partsReplicas)
}

// packedInto reports whether the replicas ask to share one node, or one zone.
func (s *subject) packedInto(key string) bool {
	return s.next != nil && slices.ContainsFunc(s.next.PackedInto(), func(level *nodeset.Level) bool { return level.Key == key })
}

// checkTopologyKeys finds a rule whose key nodes lack. It does nothing, voids the rule beside it, or keeps the pod from running.
func (s *subject) checkTopologyKeys() *Finding {
	var problems, keys []string
	severity := Low
	rules := s.rulesOf(s.written())
	for _, r := range rules {
		lacks, voids := "no node has", s.voidedBy(r, rules)
		if s.labelKeys[r.key] {
			if voids == "" || s.lacking(r.key) == 0 {
				continue
			}
			lacks = fmt.Sprintf("is missing on %d of its %d nodes", s.lacking(r.key), s.pool().open.Len())
		}
		effect, suggestion := "it does nothing", s.suggest(r.key)
		if voids != "" {
			effect = "there the scheduler ignores the soft rule on " + voids + " too"
		}
		switch {
		case r.hard && r.kind != antiAffinity:
			severity, effect = High, "no new pod can be scheduled"
		case severity == Low && s.Desired > 1 && (voids != "" || suggestion != "" || !s.keptApart(s.written())):
			severity = Medium
		}
		problem := fmt.Sprintf("its %s uses the key %s, which %s, so %s", r.kind, r.key, lacks, effect)
		if suggestion != "" {
			problem += "; the right key is " + suggestion
		}
		if !slices.Contains(problems, problem) {
			problems, keys = append(problems, problem), append(keys, r.key)
		}
	}
	if len(problems) == 0 {
		return nil
	}
	fix := advice("Give every node the label %s.", keys[0])
	// A rule on a standard key is meant, and it is the nodes that are wrong.
	if !s.labelKeys[keys[0]] && (s.suggest(keys[0]) != "" || !slices.Contains(standardKeys, keys[0])) {
		fix = s.rulesFix()
	} else if !s.labelKeys[keys[0]] {
		fix.Summary += " One value for all will do where the cluster has only one; or else remove the rule."
	}
	return s.finding(UnknownTopologyKey, severity, fix, "nodes lack "+path.Base(keys[0]), "%s", strings.Join(problems, "; "))
}

// voidedBy returns the key of a rule that is lost where a node lacks r's key, or "". The
// scheduler gives such a node no score for any of the pod's soft spread rules.
func (s *subject) voidedBy(r rule, rules []rule) string {
	soft := func(r rule) bool { return r.kind == spread && !r.hard }
	for _, other := range rules {
		if soft(r) && soft(other) && other.key != r.key && s.partsReplicas(other) {
			return other.key
		}
	}
	return ""
}

var standardKeys = []string{corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion}

// suggest returns the label key of the nodes that was probably meant, or "".
func (a *auditor) suggest(wrong string) string {
	if right, known := a.suggestions[wrong]; known || a.labelKeys[wrong] {
		return right
	}
	// Prefixes get mixed up, so the name after the slash decides. The standard keys win ties.
	name := func(key string) string { return strings.ToLower(path.Base(key)) }
	right, nearest := "", min(len(name(wrong))/3, 2)+1
	for _, key := range slices.Concat(standardKeys, slices.Sorted(maps.Keys(a.labelKeys))) {
		distance := min(levenshtein.ComputeDistance(name(wrong), name(key)), levenshtein.ComputeDistance(wrong, key))
		if key == corev1.LabelHostname && slices.Contains([]string{"host", "node", "nodename"}, name(wrong)) {
			distance = 0
		}
		if a.labelKeys[key] && distance < nearest {
			right, nearest = key, distance
		}
	}
	a.suggestions[wrong] = right
	return right
}

// checkSpreadRules finds replicas that nothing keeps apart, and a rule that misses its own pods.
func (s *subject) checkSpreadRules() *Finding {
	written := s.written()
	if written == nil || s.Desired < 2 || s.alone() || s.packedInto(corev1.LabelHostname) {
		return nil
	}
	rules := s.rulesOf(written)
	apart := s.keptApart(written)
	if i := slices.IndexFunc(rules, func(r rule) bool { return !r.own && r.kind == spread }); i >= 0 && !s.countsOwnWhenRunning(rules[i].key) {
		return s.finding(NoSpreadRule, Medium, s.rulesFix(), "wrong selector", "the selector of its %s on %s matches none of its own pods", spread, rules[i].key)
	}
	misspelt := func(r rule) bool { return r.own && r.kind != affinity && !s.labelKeys[r.key] }
	if apart || slices.ContainsFunc(rules, misspelt) { // That is a finding of its own.
		return nil
	}
	severity, detail := Low, ""
	for _, r := range rules {
		switch {
		case r.kind == antiAffinity && !r.own && !s.selectsAny(r.term):
			severity, detail = Medium, fmt.Sprintf(": the selector of its %s matches no pod", r.kind)
		case r.kind != affinity && r.own:
			detail = cmp.Or(detail, fmt.Sprintf(": its %s is on %s, which has one value in this cluster", r.kind, r.key))
		}
	}
	brief := "no topologySpreadConstraints"
	if detail != "" {
		brief = "its rule does not spread it"
	}
	return s.finding(NoSpreadRule, severity, s.rulesFix(), brief, "nothing keeps its %d replicas apart%s", s.Desired, detail).defaultIf(detail == "")
}

// selectsAny tells a rule that is meant for other pods from one with a wrong selector.
func (a *auditor) selectsAny(term cluster.Term) bool {
	for range a.cluster.Selected(term) {
		return true
	}
	return false
}

// countsOwnWhenRunning allows for a selector on a label that the controller or admission adds.
func (s *subject) countsOwnWhenRunning(key string) bool {
	return slices.ContainsFunc(s.rulesOf(s.running()), func(r rule) bool { return r.kind == spread && r.key == key && r.own })
}
