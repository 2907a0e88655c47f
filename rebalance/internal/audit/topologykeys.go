package audit

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
)

var standardKeys = []string{corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion}

// keyProblem is a rule whose key nodes lack.
type keyProblem struct {
	rule
	// lacking counts the nodes of the workload's pool that lack the key. It is 0 if no node at all has it.
	lacking, poolSize int
	// disables is the key of another rule that is lost with it, or "".
	disables string
	// suggestion is the key that was probably meant, or "".
	suggestion string
}

// checkTopologyKeys finds a rule whose key nodes lack. It does nothing, disables the rule beside it, or keeps the pod from running.
func (s *subject) checkTopologyKeys() *Finding {
	problems := s.findKeyProblems()
	if len(problems) == 0 {
		return nil
	}
	severity := Low
	var sentences []string
	for _, problem := range problems {
		if own := s.severityOf(problem); own.AtLeast(severity) {
			severity = own
		}
		if sentence := problem.sentence(); !slices.Contains(sentences, sentence) {
			sentences = append(sentences, sentence)
		}
	}
	key := problems[0].key
	return s.finding(UnknownTopologyKey, severity, s.keyFix(key), "nodes lack "+path.Base(key), strings.Join(sentences, "; "))
}

func (s *subject) findKeyProblems() []keyProblem {
	var problems []keyProblem
	rules := s.rulesOf(s.writtenPod())
	for _, r := range rules {
		problem := keyProblem{rule: r, disables: s.ruleDisabledBy(r, rules), suggestion: s.suggestKey(r.key)}
		if s.labelKeys[r.key] {
			// A key that only some nodes have is a problem only where it disables another rule.
			if problem.disables == "" || s.countLacking(r.key) == 0 {
				continue
			}
			problem.lacking = s.countLacking(r.key)
			problem.poolSize = s.pool().open.Len()
		}
		problems = append(problems, problem)
	}
	return problems
}

// ruleDisabledBy returns the key of a rule that is lost where a node lacks r's key, or "". The
// scheduler gives such a node no score for any of the pod's soft spread rules.
func (s *subject) ruleDisabledBy(r rule, rules []rule) string {
	if !r.isSoftSpread() {
		return ""
	}
	for _, other := range rules {
		if other.isSoftSpread() && other.key != r.key && s.spreadsReplicas(other) {
			return other.key
		}
	}
	return ""
}

func (s *subject) severityOf(p keyProblem) Severity {
	switch {
	case p.needsItsKey():
		return High
	case s.Desired < 2:
		return Low
	case p.disables != "", p.suggestion != "", !s.keptApart(s.writtenPod()):
		return Medium
	}
	return Low
}

func (p keyProblem) sentence() string {
	missing := "no node has"
	if p.lacking > 0 {
		missing = fmt.Sprintf("is missing on %d of its %d nodes", p.lacking, p.poolSize)
	}
	effect := "it does nothing"
	if p.needsItsKey() {
		effect = "no new pod can be scheduled"
	} else if p.disables != "" {
		effect = "there the scheduler ignores the soft rule on " + p.disables + " too"
	}
	sentence := fmt.Sprintf("its %s uses the key %s, which %s, so %s", p.kind, p.key, missing, effect)
	if p.suggestion != "" {
		sentence += "; the right key is " + p.suggestion
	}
	return sentence
}

func (s *subject) keyFix(key string) Fix {
	switch {
	case s.labelKeys[key]:
		return advice("Give every node the label %s.", key)
	case s.nodesNeedLabel(key):
		return advice("Give every node the label %s. One value for all will do where the cluster has only one; or else remove the rule.", key)
	}
	return s.rulesFix()
}

// nodesNeedLabel is for a key that no node has. A rule on a standard key is meant, and it is the nodes that are wrong.
func (a *auditor) nodesNeedLabel(key string) bool {
	return a.suggestKey(key) == "" && slices.Contains(standardKeys, key)
}

// suggestKey returns the label key of the nodes that was probably meant, or "".
func (a *auditor) suggestKey(key string) string {
	if a.labelKeys[key] {
		return ""
	}
	if _, known := a.suggestions[key]; !known {
		a.suggestions[key] = a.nearestKey(key)
	}
	return a.suggestions[key]
}

// nearestKey lets the standard keys win ties.
func (a *auditor) nearestKey(wrong string) string {
	const mostTypos = 2
	nearest := ""
	allowed := min(len(keyName(wrong))/3, mostTypos)
	for _, key := range slices.Concat(standardKeys, slices.Sorted(maps.Keys(a.labelKeys))) {
		distance := keyDistance(wrong, key)
		if a.labelKeys[key] && distance <= allowed {
			nearest = key
			allowed = distance - 1
		}
	}
	return nearest
}

// keyDistance counts the typos. Prefixes get mixed up, so the name after the slash is enough.
func keyDistance(wrong, key string) int {
	if key == corev1.LabelHostname && slices.Contains([]string{"host", "node", "nodename"}, keyName(wrong)) {
		return 0
	}
	return min(levenshtein.ComputeDistance(keyName(wrong), keyName(key)), levenshtein.ComputeDistance(wrong, key))
}

func keyName(key string) string { return strings.ToLower(path.Base(key)) }
