package planner

import (
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/reason"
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
		if pod.Ready && pod.Created.After(memory.FailedStart.At) {
			return nil
		}
	}
	return memory.FailedStart
}

// waitsAfterFailedStart reports whether a back-off is one that the guard failedStart answers for.
func waitsAfterFailedStart(memory *state.Memory) bool {
	return memory.FailedStart != nil && memory.Outcome == state.Abandoned
}

// failedStart allows only another surge, which costs nothing if it fails, and that only after the back-off.
func (c *candidate) failedStart() reason.Why {
	failed := c.planner.FailedStart(c.owner)
	if failed == nil || c.asked == state.Evict {
		return reason.Why{}
	}
	next := "respread evicts none of its pods until a new one has started"
	if c.strategy == state.Surge {
		until := c.planner.memories[c.owner.Ref].BackOffUntil
		if !c.planner.before(until) {
			return reason.Why{}
		}
		next = "the next try is at " + stamp(until)
	}
	return reason.StartFailed.Because("its last new pod never became Ready: it was waiting for %s; %s; if a new pod needs a lock that the old one holds, set %s: %s",
		failed.WaitingFor, next, mark.StrategyKey, state.Evict)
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
