package audit

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// checkSpot finds a workload whose every replica is on a node that the cloud may take back, often several at once.
func (s *subject) checkSpot() *Finding {
	placed := s.unit.placed
	if !s.speaks() || len(placed) == 0 || slices.ContainsFunc(placed, func(pod *cluster.Pod) bool { return s.cluster.HostOf(pod).Spot == "" }) {
		return nil
	}
	severity := Medium
	fix := advice("Keep a replica on an on-demand node: use a node affinity, or topologySpreadConstraints on the label that marks spot nodes.")
	if !s.pool().tolerated.Meets(s.onDemand) {
		severity, fix = Low, advice("No on-demand node is open to it. If it must survive the loss of spot capacity, add one that it may use.")
	}
	host := s.cluster.HostOf(placed[0])
	return s.ofUnit(s.finding(AllOnSpot, severity, fix, "every replica on spot nodes",
		"every replica is on a spot node, which the cloud can take back at short notice (%s has %s)", host.Name, host.Spot))
}
