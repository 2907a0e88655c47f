package audit

import (
	"fmt"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/topology"
)

// checkMajority finds a node or zone without which too few members of a quorum would be left.
func (s *subject) checkMajority() *Finding {
	if !s.standsForUnit() || s.hasOneNode() {
		return nil
	}
	quorum := s.cluster.Quorum(s.Workload)
	if quorum.Majority == 0 {
		return nil
	}
	desired := s.unit.Desired()
	holdsTooMany := func(place topology.Fullest) bool { return place.Count > 1 && desired-place.Count < quorum.Majority }
	layout := topology.OfPods(s.cluster, s.Workload, s.unit.placed)
	node, zone := layout.FullestNode(), layout.FullestZone()

	var severity Severity
	var fix Fix
	worst := zone
	switch {
	case holdsTooMany(node):
		worst = node
		severity = High
		fix = advice("Give each member a node of its own, with topologySpreadConstraints or a podAntiAffinity that selects them all.")
	case !holdsTooMany(zone) || len(s.zones.Names) < 2:
		return nil
	case len(s.zones.Names) == 2:
		severity = Low
		fix = advice("No layout in two zones survives the loss of either. That takes a member in a third zone.")
	default:
		severity = Medium
		fix = advice("Spread the members over three zones, with topologySpreadConstraints that select them all.")
	}
	if s.unit.plan.moves > 0 {
		fix.Summary += " Meanwhile respread run can move them apart."
	}

	message := fmt.Sprintf("it needs a majority of %d of its %d replicas, and would lose it with the %d %s", quorum.Majority, desired, worst.Count, placePhrase(worst))
	if quorum.Budget != nil {
		message += fmt.Sprintf("; that need is inferred from PodDisruptionBudget %s, which keeps more than half of them up", quorum.Budget.Name)
		fix.Summary += fmt.Sprintf(` If it needs no majority, annotate it with %s: "false".`, mark.QuorumKey)
	}
	return s.aboutUnit(s.finding(MajorityInOnePlace, severity, fix, briefOf(worst), message))
}
