package planner

import (
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/state"
)

// WebhookCovers reports whether the eviction webhook would see to a workload's pods. Where none
// is installed, it answers for one that is asked about every namespace.
func (in Input) WebhookCovers(w *cluster.Workload) bool {
	hook := in.Cluster.EvictionWebhook
	if hook != nil && !hook.Namespaces.Matches(in.Cluster.Namespaces[w.Ref.Namespace].Labels) {
		return false
	}
	return in.Critical(w)
}

// WouldSurge reports whether Plan would order a surge for a pod. It books nothing.
func (d *Drain) WouldSurge(pod *cluster.Pod) bool {
	p := d.planner
	victim, found := p.replicaOf(pod)
	if !found {
		return false
	}
	decided := p.choose(p.newApp(victim.Workload), drain{victim})
	return decided.move != nil && decided.move.strategy == state.Surge
}
