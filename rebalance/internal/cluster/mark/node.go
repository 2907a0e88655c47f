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
	taints := map[string]string{}
	for _, taint := range node.Spec.Taints {
		taints[taint.Key] = taint.Value
	}
	find := func(meaning Meaning) string {
		if key := meaning.In(taints); key != "" {
			return "taint " + key
		}
		if key := meaning.In(node.Labels); key != "" {
			return "label " + key + "=" + node.Labels[key]
		}
		if key := meaning.In(node.Annotations); key != "" {
			return "annotation " + key
		}
		return ""
	}
	marks := NodeMarks{Candidate: find(DrainAnnounced), Virtual: find(Virtual), Spot: find(Spot)}
	// Some tools leave a label of the same name behind, so only a taint counts.
	if key := Removal.In(taints); key != "" {
		marks.Removal = "taint " + key
	}
	if node.DeletionTimestamp != nil {
		marks.Removal = "a deletion timestamp"
	}
	if key := ScaleDown.In(taints); key != "" && marks.Candidate == "" {
		marks.Candidate = "taint " + key
		if since, err := strconv.ParseInt(taints[key], 10, 64); err == nil {
			marks.CandidateUntil = time.Unix(since, 0).UTC().Add(candidateLife)
		}
	}
	return marks
}
