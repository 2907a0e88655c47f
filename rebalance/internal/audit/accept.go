package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
)

// accepted returns the codes that a workload, its pods or its namespace waive. It notes each misspelt code once.
func (a *auditor) accepted(w *cluster.Workload) []Code {
	lists := []string{a.cluster.MarksOf(w, nil).Accept}
	for _, pod := range w.Replicas {
		lists = append(lists, pod.Marks.Accept)
	}
	var accepted []Code
	for _, list := range slices.Compact(lists) {
		for _, word := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
			code := Code(word)
			if accepted = append(accepted, code); !slices.Contains(Codes(), code) && !a.misspelt[code] {
				a.misspelt[code] = true
				a.notes = append(a.notes, fmt.Sprintf("For %s, %s names %q, which is no finding's code.", w.Ref, mark.AcceptKey, code))
			}
		}
	}
	return accepted
}
