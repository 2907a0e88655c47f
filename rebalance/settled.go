package rebalance

import (
	"fmt"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// pauses are the holds that put all moves off for a time.
var pauses = []reason.Code{
	reason.ClusterUnhealthy, reason.OutsideWindow, reason.HourlyLimit, reason.Suspended, reason.Halted, reason.JournalLost, reason.DrainInProgress,
}

// Unsettled says, for the chosen workloads, what is still changing or left to move. It
// is empty once each critical one has all its replicas, and is spread or held for a lasting reason.
func (s *Snapshot) Unsettled(policy Policy, chosen func(state.Workload) bool) []string {
	// A move that only waits for a pod or a node to have been Ready long enough is still to come.
	policy.Settle = 0
	var sentences []string
	named := map[state.Workload]bool{}
	note := func(workload state.Workload, what string) {
		if what != "" && chosen(workload) && !named[workload] {
			named[workload] = true
			sentences = append(sentences, workload.String()+": "+what)
		}
	}

	for _, move := range s.journal.MovesInFlight() {
		note(move.Workload, "pod "+move.Pod+" is being moved")
	}
	in := s.input(policy)
	for _, w := range s.cluster.Workloads {
		if in.Critical(w) {
			note(w.Ref, s.shortfall(w))
		}
	}
	plan := s.Plan(policy)
	for _, hold := range plan.Holds {
		if hold.Reason.IsInProgress() || slices.Contains(pauses, hold.Reason) {
			note(hold.Workload, hold.Message)
		}
	}
	for _, move := range plan.Moves {
		note(move.Workload, "pod "+move.Pod+" has yet to move")
	}
	return sentences
}

// shortfall says how many replicas a workload lacks, or is "".
func (s *Snapshot) shortfall(w *cluster.Workload) string {
	available := s.cluster.AvailableReplicas(w, s.now)
	wanted := max(w.Desired, len(w.Replicas))
	if available >= wanted {
		return ""
	}
	return fmt.Sprintf("%d of %d replicas are available", available, wanted)
}
