package planner

import (
	"cmp"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/compare"
)

// victimsOn returns a node's replicas in the order in which they should go:
// primaries last, and otherwise by cost, then the youngest, then by name.
func (p *planner) victimsOn(a *app, host *cluster.Host) []cluster.Replica {
	var others, primaries []cluster.Replica
	var previous cluster.Replica
	isPrimary := false
	for r := range a.Replicas() {
		if p.cluster.HostOf(r.Pod) != host {
			continue
		}
		if !p.interchangeable(r, previous) {
			isPrimary = p.primaryMark(a, r) != ""
		}
		if isPrimary {
			primaries = append(primaries, r)
		} else {
			others = append(others, r)
		}
		previous = r
	}
	inOrder := func(a, b cluster.Replica) int {
		return cmp.Or(p.compareCost(a.Pod, b.Pod), b.Created().Compare(a.Created()), cmp.Compare(a.Name, b.Name))
	}
	slices.SortFunc(others, inOrder)
	slices.SortFunc(primaries, inOrder)
	return append(others, primaries...)
}

// compareCost puts first the pod whose restart hurts less: one that holds no Lease, then the lowest deletion cost that respread did not set.
func (p *planner) compareCost(a, b *cluster.Pod) int {
	return cmp.Or(
		compare.TrueFirst(!p.Cluster.Leads(a, p.Now), !p.Cluster.Leads(b, p.Now)),
		cmp.Compare(a.DeletionCost.Wish(), b.DeletionCost.Wish()),
	)
}

// interchangeable reports whether two replicas are on one node, and differ only in name and age. The second may be zero.
func (p *planner) interchangeable(a, b cluster.Replica) bool {
	if p.cluster.NoShortcuts || a.Workload != b.Workload {
		return false
	}
	hasClaims := len(a.Claims) > 0 || len(b.Claims) > 0
	return a.Shape == b.Shape && a.Labels == b.Labels && !hasClaims && p.cluster.HostOf(a.Pod) == p.cluster.HostOf(b.Pod)
}

// primaryMark returns what makes a pod a primary, or "".
func (p *planner) primaryMark(a *app, pod cluster.Replica) string {
	for _, selector := range p.Policy.PrimarySelectors {
		if selector.Matches(pod.Labels.Set) {
			return selector.String()
		}
	}
	key := mark.Primary.In(pod.Labels.Set)
	// There is one primary, so a plain role that others have too says something else.
	if key == "" || key == mark.PlainRoleKey && a.peerSharesLabel(pod, key) {
		return ""
	}
	return key + "=" + pod.Labels.Get(key)
}

// peerSharesLabel looks at the pod's own workload, or at its group if the workload has only this pod.
func (a *app) peerSharesLabel(pod cluster.Replica, key string) bool {
	for other := range a.Replicas() {
		isPeer := other != pod && (other.Workload == pod.Workload || len(pod.Workload.Replicas) == 1)
		if isPeer && other.Labels.Get(key) == pod.Labels.Get(key) {
			return true
		}
	}
	return false
}

// replicaOf finds nothing for a pod that has no workload, is terminating, or is on no node.
func (p *planner) replicaOf(pod *cluster.Pod) (found cluster.Replica, ok bool) {
	w := p.Cluster.WorkloadOf(pod)
	if w == nil || pod.Terminating || p.Cluster.Host(pod.Node) == nil {
		return cluster.Replica{}, false
	}
	return cluster.Replica{Pod: pod, Workload: w}, true
}
