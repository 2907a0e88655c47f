package whatif

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
)

// preemptFor makes room for a replacement, and returns the node, or nil.
func (s *simulation) preemptFor(d *displacedPod) *cluster.Host {
	host, victims := s.cheapestPreemption(d.replacement.At(d.moment()))
	for _, pod := range victims {
		s.watch(pod)
	}
	for _, pod := range victims {
		leaving := pod.Terminating || s.countsAsGone(pod)
		if !leaving {
			d.preempted = append(d.preempted, pod)
		}
		if leaving || pod.Owner.BindsToNode() {
			s.cluster.Remove(pod)
			continue
		}
		victim := s.displace(pod)
		s.notEvicted = slices.DeleteFunc(s.notEvicted, func(other *displacedPod) bool { return other == victim })
		s.remove(victim)
	}
	s.recount(victims)
	return host
}

// cheapestPreemption compares the first few nodes on which preemption would make room.
func (s *simulation) cheapestPreemption(check *scheduling.Check) (best *cluster.Host, victims []*cluster.Pod) {
	const mostCandidates = 10
	candidates := 0
	for host := range s.search(check.PreemptionCandidates(s.cluster.AllNodes())) {
		if !s.isUp(host) || !check.Preempting(host).Fits() {
			continue
		}
		pods := check.Preempted(host)
		if best == nil || cheaper(pods, victims) {
			best, victims = host, pods
		}
		candidates++
		if candidates == mostCandidates {
			break
		}
	}
	return best, victims
}

// cheaper compares two nodes' victims by the most important of each, which is the last, and then by number.
func cheaper(a, b []*cluster.Pod) bool {
	worthOfA, worthOfB := scheduling.PreemptionRank(a[len(a)-1]), scheduling.PreemptionRank(b[len(b)-1])
	if worthOfA != worthOfB {
		return worthOfA < worthOfB
	}
	return len(a) < len(b)
}
