package audit

import "fmt"

// checkSpot finds a workload whose every replica is on a node that the cloud may take back, often several at once.
func (s *subject) checkSpot() *Finding {
	if !s.standsForUnit() || len(s.unit.placed) == 0 {
		return nil
	}
	for _, pod := range s.unit.placed {
		if s.cluster.HostOf(pod).Spot == "" {
			return nil
		}
	}
	severity := Medium
	fix := advice("Keep a replica on an on-demand node: use a node affinity, or topologySpreadConstraints on the label that marks spot nodes.")
	if !s.pool().tolerated.Meets(s.onDemand) {
		severity = Low
		fix = advice("No on-demand node is open to it. If it must survive the loss of spot capacity, add one that it may use.")
	}
	host := s.cluster.HostOf(s.unit.placed[0])
	message := fmt.Sprintf("every replica is on a spot node, which the cloud can take back at short notice (%s has %s)", host.Name, host.Spot)
	return s.aboutUnit(s.finding(AllOnSpot, severity, fix, "every replica on spot nodes", message))
}
