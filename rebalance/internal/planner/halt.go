package planner

import (
	"slices"

	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// recovered reports whether a halt has lost its cause.
func (p *planner) recovered(halt state.Halt) bool {
	w := p.Cluster.Workload(halt.Workload)
	if w == nil {
		// An unknown controller is seen only through its pods, so one that had a single pod may still be there.
		return halt.Replicas != 1
	}
	if unread(w).Blocks() {
		return false
	}
	// An unknown controller seems to want as many pods as it has.
	return !p.short(w) && (!w.Unknown || w.Desired >= halt.Replicas)
}

func (p *planner) halt() reason.Why {
	if len(p.halts) == 0 || p.Policy.Halt == HaltNamespace {
		return reason.Why{}
	}
	return halted(p.halts[0], "")
}

func (p *planner) haltIn(namespace string) reason.Why {
	if i := slices.IndexFunc(p.halts, func(halt state.Halt) bool { return halt.Workload.Namespace == namespace }); i >= 0 {
		return halted(p.halts[i], " in its namespace")
	}
	return reason.Why{}
}

func halted(halt state.Halt, where string) reason.Why {
	return reason.Halted.Because("a move of %s stalled; nothing%s moves until all its replicas are available or it is gone, or `respread resume`", halt.Workload, where)
}
