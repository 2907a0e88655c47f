package whatif

import (
	"maps"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// The node lifecycle controller's defaults.
const (
	noticeSeconds = 50
	// It taints one dead node of a zone in each taintSeconds.
	taintSeconds = 10
	// With this many of a zone's nodes down, and this share, but not all, it slows down in a large zone and stops in a small one.
	disruptedNodes   = 3
	disruptedPercent = 55
	slowTaintSeconds = 100
	largestSmallZone = 50
)

// stuckCause is why a pod on a dead node gets no running replacement until a person acts.
type stuckCause int

const (
	notStuck stuckCause = iota
	// With these three, the old pod is not even deleted.
	controlPlaneStopped
	evictionsStopped
	toleratesForEver

	controllerWaits
	operatorMayWait
	volumeStaysAttached
)

// lose kills the nodes, and replaces the pods that Kubernetes gives up.
func (s *simulation) lose(pods []*cluster.Pod) {
	s.cluster.Kill(s.hosts)
	s.recount(pods)
	s.controlPlaneFault = s.findControlPlaneFault()
	s.taintDelays = s.findTaintDelays()
	for _, d := range s.displacedInOrder {
		if d.replacement == nil {
			continue
		}
		d.stuck = s.whyNotDeleted(d)
		if d.stuck != notStuck {
			continue
		}
		d.stuck = whyNotReplaced(d)
		s.remove(d)
	}
	s.schedule()
}

func (s *simulation) whyNotDeleted(d *displacedPod) stuckCause {
	_, tainted := s.taintDelays[d.from.Zone()]
	switch {
	case s.controlPlaneFault.exists():
		return controlPlaneStopped
	case !tainted:
		return evictionsStopped
	case d.replacement.Failover() == nil:
		return toleratesForEver
	}
	return notStuck
}

// whyNotReplaced is for a pod that is deleted and, with no kubelet to end it, stays Terminating.
func whyNotReplaced(d *displacedPod) stuckCause {
	switch {
	case d.workload.KeepsNames(), d.job != nil && d.job.WaitsForTermination:
		return controllerWaits
	case d.workload.Unknown:
		return operatorMayWait
	}
	return notStuck
}

// zoneHealth counts a zone's nodes. down includes those that were down before, and killed does not.
type zoneHealth struct{ nodes, down, killed int }

func (z zoneHealth) partlyDisrupted() bool {
	return z.down < z.nodes && z.down >= disruptedNodes && z.down*100 >= disruptedPercent*z.nodes
}

// countZones returns the health of each zone before any loss.
func countZones(hosts []*cluster.Host) map[string]zoneHealth {
	zones := map[string]zoneHealth{}
	for _, host := range hosts {
		zone := zones[host.Zone()]
		zone.nodes++
		if !host.Ready {
			zone.down++
		}
		zones[host.Zone()] = zone
	}
	return zones
}

// zonesAfterLoss returns the health of each zone once the nodes are dead.
func (s *simulation) zonesAfterLoss() map[string]zoneHealth {
	zones := maps.Clone(s.zones)
	for _, host := range s.hosts {
		zone := zones[host.Zone()]
		zone.killed++
		if host.Ready {
			zone.down++
		}
		zones[host.Zone()] = zone
	}
	return zones
}

func (s *simulation) findTaintDelays() map[string]int {
	anyNodeUp := false
	delays := map[string]int{}
	for name, zone := range s.zonesAfterLoss() {
		if zone.down < zone.nodes {
			anyNodeUp = true
		}
		switch {
		case zone.killed == 0:
		case !zone.partlyDisrupted():
			delays[name] = noticeSeconds + (zone.killed-1)*taintSeconds
		case zone.nodes > largestSmallZone:
			delays[name] = noticeSeconds + (zone.killed-1)*slowTaintSeconds
		}
	}
	if !anyNodeUp {
		return nil
	}
	return delays
}

// secondsUntilReplaced returns the time from the event until a pod's replacement is created. It is 0 for a pod that needs none.
func (s *simulation) secondsUntilReplaced(pod *cluster.Pod) int {
	d := s.displaced[pod]
	if d == nil || !s.cluster.Dead(d.from) {
		return 0
	}
	toleration := max(0, int(*d.replacement.Failover()))
	return s.taintDelays[d.from.Zone()] + toleration
}
