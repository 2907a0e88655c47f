package planner

import (
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/state"
)

// FailedStart returns the evidence that a workload's pods cannot be restarted, or nil. A surge
// whose new pod never became Ready is such evidence, until a younger pod does become Ready.
func (in Input) FailedStart(w *cluster.Workload) *state.FailedStart {
	memory := in.Journal.Memory(w.Ref)
	if memory == nil || memory.FailedStart == nil {
		return nil
	}
	for _, pod := range w.Replicas {
		if pod.Ready && pod.Created().After(memory.FailedStart.At) {
			return nil
		}
	}
	return memory.FailedStart
}

// waitsAfterFailedStart reports whether a back-off is one that the guard failedStart answers for.
func waitsAfterFailedStart(memory *state.Memory) bool {
	return memory.FailedStart != nil && memory.Outcome == state.Abandoned
}

// failedStart allows only another surge, which costs nothing if it fails. That waits for the back-off, unless the pod must leave.
func (c *candidate) failedStart() fact.Obstacle {
	failed := c.planner.FailedStart(c.owner)
	// The strategy evict accepts the risk. In a drain only a mark can say that, and such a pod does not get here.
	if failed == nil || c.asked == state.Evict && !c.mustLeave() {
		return nil
	}
	if c.strategy != state.Surge {
		return fact.StartFailed{WaitingFor: failed.WaitingFor}
	}
	nextTry := c.planner.memories[c.owner.Ref].BackOffUntil
	if c.mustLeave() || !c.planner.before(nextTry) {
		return nil
	}
	return fact.StartFailed{WaitingFor: failed.WaitingFor, NextTry: nextTry}
}

// reviseFailedStarts forgets the failed starts that are disproved, with their back-offs. It returns the workloads of the others.
func (p *planner) reviseFailedStarts() []state.Workload {
	var standing []state.Workload
	for ref, memory := range p.memories {
		if memory.FailedStart == nil {
			continue
		}
		w := p.Cluster.Workload(ref)
		if w != nil && p.FailedStart(w) != nil {
			standing = append(standing, ref)
			continue
		}
		if waitsAfterFailedStart(memory) {
			memory.Failures, memory.Outcome, memory.BackOffUntil = 0, "", time.Time{}
		}
		memory.FailedStart = nil
		p.revised[ref] = true
	}
	slices.SortFunc(standing, cluster.CompareWorkloads)
	return standing
}
