package audit

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/internal/topology"
	"github.com/respread/respread/rebalance/reason"
)

// placement is the replicas that are spread as one, with what the plan does for them.
type placement struct {
	*subject
	pods []*cluster.Pod
	plan plannedFor
}

// checkPlacement finds replicas that share a node or zone though others exist.
func (s *subject) checkPlacement() *Finding {
	// Where each member has its own zone, each is spread by itself.
	if s.KeepsZone() {
		return placement{subject: s, pods: s.placed, plan: s.plan}.check()
	}
	if !s.standsForUnit() || s.unit.IsSingle() {
		return nil
	}
	return s.aboutUnit(placement{subject: s, pods: s.unit.placed, plan: s.unit.plan}.check())
}

func (p placement) check() *Finding {
	if len(p.pods) < 2 || p.plan.moves == 0 && !p.plan.hold.Blocks() {
		return nil
	}
	severity, worst := p.worstPlace()
	if worst == nil && p.plan.moves == 0 {
		return nil
	}
	brief := "uneven"
	message := "its replicas are more uneven than they need be"
	if worst != nil {
		brief = briefOf(*worst)
		message = sentenceOf(*worst)
	}
	if p.plan.moves > 0 {
		message += "; respread can fix it in " + english.Plural(p.plan.moves, "move", "")
	} else {
		message += fmt.Sprintf("; respread cannot fix it now (%s): %s", p.plan.hold.Code, p.plan.hold.Message)
	}
	if p.plan.moves == 0 && p.packedOnPurpose() {
		severity = Low
	}
	finding := p.finding(CoLocated, severity, p.fix(worst), brief, message)
	finding.Mendable = p.plan.moves > 0
	return finding
}

// worstPlace returns the node or zone that has too many replicas, or nil.
func (p placement) worstPlace() (Severity, *topology.Fullest) {
	layout := topology.OfPods(p.cluster, p.Workload, p.pods)
	node, zone := layout.FullestNode(), layout.FullestZone()
	// One node for all is a risk even where its rules leave the workload no other.
	if node.HasAll() && node.Emptier().Meets(p.anywhere.open) {
		if p.KeepsZone() { // The rest of its group is in other zones.
			return Medium, &node
		}
		return High, &node
	}
	nodeGains := p.hasEmptierNode(node)
	zoneGains := !p.KeepsZone() && p.hasEmptierNode(zone)
	switch {
	case nodeGains && node.Count > node.Total/2:
		return Medium, &node
	case zoneGains && zone.HasAll():
		return Medium, &zone
	case nodeGains:
		return Low, &node
	case zoneGains:
		return Low, &zone
	}
	return Low, nil
}

func (p placement) packedOnPurpose() bool { return p.plan.hold.Code == reason.PackedOnPurpose }

// hasEmptierNode reports whether a node that the workload is meant for has far fewer replicas, or is in a zone
// that has. One that is merely full, or out of a volume's reach, counts: that is a problem, not a choice.
func (p placement) hasEmptierNode(place topology.Fullest) bool {
	emptier := place.Emptier()
	if emptier.Empty() {
		return false
	}
	check := p.checkForReplicaIn(place)
	found := check.Partition().Find(emptier.And(p.poolOf(check).open), func(host *cluster.Host) bool {
		return p.packedOnPurpose() || check.Node(host).Rule != reason.PodAffinity
	})
	return found != nil
}

// checkForReplicaIn judges nodes for the replacement of the first replica in a place. That may be another member's.
func (p placement) checkForReplicaIn(place topology.Fullest) *scheduling.Check {
	first := slices.IndexFunc(p.pods, func(pod *cluster.Pod) bool { return place.Contains(p.cluster.HostOf(pod)) })
	pod := p.pods[first]
	workload := p.cluster.WorkloadOf(pod)
	if workload == p.Workload {
		return p.replacement.For(pod).At(scheduling.Gone)
	}
	return p.cluster.Replacement(workload, pod).At(scheduling.Gone)
}

// fix suggests a spread rule only where one would help. worst may be nil.
func (p placement) fix(worst *topology.Fullest) Fix {
	spreadsAsGroup := p.Group != nil && !p.KeepsZone()
	switch {
	case p.packedOnPurpose():
		return advice("If the replicas need not be together, remove their podAffinity to each other.")
	case p.plan.moves == 0 && p.plan.hold.Code == reason.NoTarget && worst != nil:
		found := p.findObstacle(p.checkForReplicaIn(*worst), worst.Emptier())
		return advice("No node that would help can take a replica: %s. %s", found.problem, found.advice)
	case p.Unknown:
		return advice("Give the pods topologySpreadConstraints in the settings of their controller.")
	case spreadsAsGroup && p.plan.moves > 0:
		return advice("Use respread run with the same settings. To keep them apart, give the members topologySpreadConstraints that select them all.")
	case spreadsAsGroup:
		return advice("Give the members topologySpreadConstraints that select them all, and clear what holds the group.")
	case len(p.repairRules().steps) > 0:
		return p.rulesFix()
	case p.plan.moves > 0:
		return Fix{
			Summary: "Its rules are sound, but the scheduler applies them only to new pods. Have respread move it, with the same settings.",
			Command: runCommand(p.Ref),
		}
	}
	return advice("Its rules are sound. Clear what holds it, and respread will spread it. For more: respread plan %s", quote(p.Ref.String()))
}

func allOf(replicas int) string {
	if replicas == 2 {
		return "both"
	}
	return fmt.Sprintf("all %d", replicas)
}

// placePhrase returns "on node n1" or "in zone a".
func placePhrase(place topology.Fullest) string {
	if place.Key == nodeset.EachNode {
		return "on node " + place.Name
	}
	return "in zone " + place.Name
}

// briefOf returns "both on n1" or "2 of 3 in zone a".
func briefOf(place topology.Fullest) string {
	where := placePhrase(place)
	if place.Key == nodeset.EachNode {
		where = "on " + place.Name
	}
	return shareOf(place) + " " + where
}

func sentenceOf(place topology.Fullest) string {
	return shareOf(place) + " replicas are " + placePhrase(place)
}

func shareOf(place topology.Fullest) string {
	if place.HasAll() {
		return allOf(place.Total)
	}
	return fmt.Sprintf("%d of %d", place.Count, place.Total)
}
