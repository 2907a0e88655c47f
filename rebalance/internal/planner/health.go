package planner

import (
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// nodeHealth says why a node is no target, whatever a pod tolerates.
func (p *planner) nodeHealth(host *cluster.Host) reason.Why {
	switch {
	case !host.Ready:
		return reason.NotReady.Because("it is not Ready")
	case host.Removal != "":
		return reason.BeingRemoved.Because("it has %s", host.Removal)
	case host.Cordoned:
		return reason.Cordoned.Because("it is cordoned")
	case host.Candidate != "" && (host.CandidateUntil.IsZero() || p.before(host.CandidateUntil)):
		return reason.BeingRemoved.Because("it has %s", host.Candidate)
	case host.Virtual != "":
		return reason.Virtual.Because("it has %s", host.Virtual)
	case host.Pressure != "":
		return reason.Pressure.Because("it has the condition %s", host.Pressure)
	case !p.Policy.Gates() && slices.Contains(p.StuckTaints, host.Name): // A nomination ignores soft taints.
		return reason.StaleTaint.Because("it has the taint %s, which could not be removed", state.SteerTaint)
	case p.settling(host.ReadySince):
		return reason.NodeSettling.Because("it has been Ready for less than %s", p.Policy.Settle)
	}
	return reason.Why{}
}

// settling is never true with no settle time, even where a kubelet's clock is ahead.
func (p *planner) settling(since time.Time) bool {
	return p.Policy.Settle > 0 && p.before(since.Add(p.Policy.Settle))
}
