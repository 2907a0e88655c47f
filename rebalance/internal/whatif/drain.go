package whatif

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
)

// drain evicts all that the budgets allow, lets the replacements start, and goes on so until nothing more can be evicted.
func (s *simulation) drain(pods []*cluster.Pod) {
	s.cluster.Cordon(s.hosts)
	for _, pod := range pods {
		if !pod.Terminating && !s.countsAsGone(pod) {
			continue
		}
		if s.cluster.HostOf(pod).Ready {
			s.cluster.Remove(pod)
		} else if !pod.Owner.BindsToNode() {
			// A drain waits for it, and no kubelet ends it.
			s.displace(pod)
		}
	}
	s.notEvicted = slices.Clone(s.displacedInOrder)
	s.shuffle(s.notEvicted)
	s.startDrainer()
	for s.drainSome() || s.stopWaiting() {
		continue
	}
}

// drainSome is one round, and reports whether anything happened in it.
func (s *simulation) drainSome() bool {
	s.chooseTreatments()
	surged := s.startSurges()
	evicted := s.evictSome()
	if !surged && !evicted {
		return false
	}
	s.schedule()
	s.endFailedSurges()
	return true
}

// evictSome reports whether any pod could be evicted.
func (s *simulation) evictSome() bool {
	most := len(s.notEvicted)
	// The scheduler can be quicker than the evictions.
	if s.halfTheTime() {
		most = 1 + s.random.IntN(max(1, most))
	}
	var evicted []*cluster.Pod
	var left []*displacedPod
	for _, d := range s.notEvicted {
		if len(evicted) == most || d.treatment != evict || s.evictionObstacle(d) != "" {
			left = append(left, d)
			continue
		}
		s.remove(d)
		evicted = append(evicted, d.Pod)
	}
	s.notEvicted = left
	s.recount(evicted)
	return len(evicted) > 0
}

// evictionObstacle returns what keeps a drain from being rid of a pod now, or "".
func (s *simulation) evictionObstacle(d *displacedPod) reason.Code {
	if !d.from.Ready {
		return reason.NotReady
	}
	if len(d.budgets) == 0 {
		return ""
	}
	pod := *d.Pod
	if s.countsAsStarted(d.Pod) {
		pod.Starting = false
		pod.Ready = true
	}
	return cluster.EvictionRefusal(&pod, d.budgets, s.healthyChange(d.budgets[0]))
}

// podsAway counts the healthy pods that drains have taken from a budget, and that are not replaced.
func (s *simulation) podsAway(budget *cluster.Budget) int {
	return s.earlier.away[budget] + s.used.away[budget]
}

// healthyChange is how many more healthy pods a budget has at this point than its status says.
func (s *simulation) healthyChange(budget *cluster.Budget) int {
	change := -s.podsAway(budget)
	if !s.beforePodsStart {
		change += s.startup.healthyGain[budget]
	}
	return change
}
