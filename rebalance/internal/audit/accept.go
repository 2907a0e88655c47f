package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
)

// acceptedCodes returns those that a workload, its pods or its namespace waive. It notes each misspelt code once.
func (a *auditor) acceptedCodes(w *cluster.Workload) []Code {
	lists := []string{a.cluster.MarksOf(w, nil).Accept}
	for _, pod := range w.Replicas {
		lists = append(lists, pod.Marks.Accept)
	}
	var accepted []Code
	for _, list := range slices.Compact(lists) {
		for word := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
			code := Code(word)
			accepted = append(accepted, code)
			if !slices.Contains(Codes(), code) && !a.misspelt[code] {
				a.misspelt[code] = true
				a.notes = append(a.notes, fmt.Sprintf("For %s, %s names %q, which is no finding's code.", w.Ref, mark.AcceptKey, code))
			}
		}
	}
	return accepted
}

// groupAccepts reports whether any member waives a code.
func (s *subject) groupAccepts(code Code) bool {
	for _, member := range s.unit.Members {
		if slices.Contains(s.acceptedCodes(member), code) {
			return true
		}
	}
	return false
}
