package mark

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// candidateLife bounds a scale-down candidate's mark, which stays for weeks in a node group at its minimum size.
const candidateLife = 24 * time.Hour

// NodeMarks is what other tools say of a node. Each text names the mark, such as "taint KEY", or is "".
type NodeMarks struct {
	// Removal says that the node is being removed, and Candidate that it may soon be drained.
	Removal, Candidate string
	// CandidateUntil, unless zero, is when Candidate stops counting.
	CandidateUntil time.Time
	Virtual, Spot  string
}

// ReadNode returns a node's marks.
func ReadNode(node *corev1.Node) NodeMarks {
	facts := nodeFacts{Node: node, taints: map[string]string{}, conditions: map[string]string{}}
	for _, taint := range node.Spec.Taints {
		facts.taints[taint.Key] = taint.Value
	}
	for _, condition := range node.Status.Conditions {
		facts.conditions[string(condition.Type)] = string(condition.Status)
	}
	marks := NodeMarks{Removal: facts.removal(), Virtual: facts.find(Virtual), Spot: facts.find(Spot)}
	marks.Candidate, marks.CandidateUntil = facts.candidate()
	return marks
}

// nodeFacts is a node with its taints and conditions as sets, in which a Meaning can be looked up.
type nodeFacts struct {
	*corev1.Node
	taints, conditions map[string]string
}

func (n nodeFacts) removal() string {
	if n.DeletionTimestamp != nil {
		return "a deletion timestamp"
	}
	// Some tools leave a label of the same name behind, so only a taint counts.
	if key := Removal.In(n.taints); key != "" {
		return "taint " + key
	}
	if name := RemovalCondition.In(n.conditions); name != "" {
		return "the condition " + name
	}
	return ""
}

func (n nodeFacts) candidate() (mark string, until time.Time) {
	if mark := n.find(DrainAnnounced); mark != "" {
		return mark, time.Time{}
	}
	if name := MaintenanceCondition.In(n.conditions); name != "" {
		return "the condition " + name, time.Time{}
	}
	key := ScaleDown.In(n.taints)
	if key == "" {
		return "", time.Time{}
	}
	if since, err := strconv.ParseInt(n.taints[key], 10, 64); err == nil {
		until = time.Unix(since, 0).UTC().Add(candidateLife)
	}
	return "taint " + key, until
}

// find names the taint, label or annotation that has a meaning, or returns "".
func (n nodeFacts) find(meaning Meaning) string {
	if key := meaning.In(n.taints); key != "" {
		return "taint " + key
	}
	if key := meaning.In(n.Labels); key != "" {
		return "label " + key + "=" + n.Labels[key]
	}
	if key := meaning.In(n.Annotations); key != "" {
		return "annotation " + key
	}
	return ""
}
