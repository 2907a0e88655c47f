package audit

import (
	"fmt"
	"strings"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/internal/topology"
	"github.com/respread/respread/rebalance/internal/words"
	"github.com/respread/respread/rebalance/reason"
)

// checkPlacement finds replicas that share a node or zone though others exist.
func (s *subject) checkPlacement() *Finding {
	// Where each member has its own zone, each is spread by itself, and its loss is not the group's.
	if s.Group != nil && s.Group.Zoned {
		return s.placementOf(s.placed, s.outlook, Medium)
	}
	if !s.speaks() || s.isSingle() {
		return nil
	}
	if finding := s.placementOf(s.unit.placed, s.unit.outlook, High); finding != nil {
		return s.ofUnit(finding)
	}
	return nil
}

func (s *subject) placementOf(pods []*cluster.Pod, o outlook, onOneNode Severity) *Finding {
	if len(pods) < 2 || o.moves == 0 && !o.hold.Blocks() {
		return nil
	}
	node, zone := s.fullest(s.nodes, pods), s.fullest(s.zones, pods)
	nodeGains, zoneGains := s.canRelieve(node, o), (s.Group == nil || !s.Group.Zoned) && s.canRelieve(zone, o)
	severity, worst := Low, node
	switch {
	// One node for all is a risk even where its rules leave the workload no other.
	case node.count == node.total && node.relief().Meets(s.anywhere.open):
		severity = onOneNode
	case nodeGains && node.count > node.total/2:
		severity = Medium
	case zoneGains && zone.count == zone.total:
		severity, worst = Medium, zone
	case nodeGains:
	case zoneGains:
		worst = zone
	case o.moves > 0:
		worst = nil
	default:
		return nil
	}
	brief, layout := "uneven", "its replicas are more uneven than they need be"
	if worst != nil {
		brief, layout = worst.describe()
	}
	if o.moves == 0 {
		if o.hold.Code == reason.PackedOnPurpose {
			severity = Low
		}
		return s.finding(CoLocated, severity, s.unstackFix(worst, o), brief, "%s; respread cannot fix it now (%s): %s", layout, o.hold.Code, o.hold.Message)
	}
	finding := s.finding(CoLocated, severity, s.unstackFix(worst, o), brief, "%s; respread can fix it in %s", layout, words.Plural(o.moves, "move"))
	finding.Mendable = true
	return finding
}

func allOf(replicas int) string {
	if replicas == 2 {
		return "both replicas"
	}
	return fmt.Sprintf("all %d replicas", replicas)
}

// crowd is the node or zone with the most replicas.
type crowd struct {
	level        *nodeset.Level
	counts       map[nodeset.Domain]int
	name         string
	count, total int
	tolerance    int
	// pod is one of the replicas there.
	pod *cluster.Pod
}

func (s *subject) fullest(level *nodeset.Level, pods []*cluster.Pod) *crowd {
	c := &crowd{level: level, counts: s.count(level, pods), total: len(pods)}
	for _, pod := range pods {
		if domain := level.Of(s.cluster.HostOf(pod)); domain != nodeset.Nowhere {
			if count, name := c.counts[domain], level.Names[domain]; count > c.count || count == c.count && name < c.name {
				c.name, c.count, c.pod = name, count, pod
			}
		}
	}
	c.tolerance = topology.Tolerance(s.Workload, level.Key, c.count, c.total)
	return c
}

func (c *crowd) place() string {
	if c.level.Key == nodeset.EachNode {
		return "on node " + c.name
	}
	return "in zone " + c.name
}

func (c *crowd) describe() (brief, sentence string) {
	short := strings.Replace(c.place(), "on node ", "on ", 1)
	if c.count == c.total {
		return strings.TrimSuffix(allOf(c.total), "replicas") + short, allOf(c.total) + " are " + c.place()
	}
	return fmt.Sprintf("%d of %d %s", c.count, c.total, short), fmt.Sprintf("%d of %d replicas are %s", c.count, c.total, c.place())
}

// relief returns the nodes that, or whose zones, have far fewer replicas.
func (c *crowd) relief() nodeset.Set {
	if c.count <= c.tolerance {
		return c.level.Nodes()
	}
	var full []nodeset.Domain
	for domain, count := range c.counts {
		if c.count-count <= c.tolerance {
			full = append(full, domain)
		}
	}
	return c.level.Labelled.Minus(c.level.Nodes(full...))
}

// canRelieve reports whether a node that the workload is meant for has far fewer replicas. One
// that is merely full, or out of a volume's reach, counts: that is a problem, not a choice.
func (s *subject) canRelieve(c *crowd, o outlook) bool {
	if c.count <= c.tolerance {
		return false
	}
	check := s.checkFor(c.pod)
	return check.Partition().Find(c.relief().And(s.poolOf(check).open), func(host *cluster.Host) bool {
		return o.hold.Code == reason.PackedOnPurpose || check.Node(host).Rule != reason.PodAffinity
	}) != nil
}

// checkFor judges nodes for the replacement of any replica of the unit.
func (s *subject) checkFor(pod *cluster.Pod) *scheduling.Check {
	if s.owners[pod] == s.Workload {
		return s.next.For(pod).At(scheduling.Gone)
	}
	return s.cluster.Replacement(s.owners[pod], pod).At(scheduling.Gone)
}

// unstackFix suggests a spread rule only where one would help. The crowd may be nil.
func (s *subject) unstackFix(c *crowd, o outlook) Fix {
	switch {
	case o.hold.Code == reason.PackedOnPurpose:
		return advice("If the replicas need not be together, remove their podAffinity to each other.")
	case o.moves == 0 && o.hold.Code == reason.NoTarget && c != nil:
		in := s.findObstacle(s.checkFor(c.pod), c.relief())
		return advice("No node that would help can take a replica: %s. %s", in.problem, in.advice)
	case s.Unknown:
		return advice("Give the pods topologySpreadConstraints in the settings of their controller.")
	case s.Group != nil && !s.Group.Zoned && o.moves > 0:
		return advice("Use respread run with the same settings. To keep them apart, give the members topologySpreadConstraints that select them all.")
	case s.Group != nil && !s.Group.Zoned:
		return advice("Give the members topologySpreadConstraints that select them all, and clear what holds the group.")
	case len(s.repairRules().steps) > 0:
		return s.rulesFix()
	case o.moves > 0:
		return Fix{
			Summary: "Its rules are sound, but the scheduler applies them only to new pods. Have respread move it, with the same settings.",
			Command: s.runCommand(),
		}
	}
	return advice("Its rules are sound. Clear what holds it, and respread will spread it. For more: respread plan %s", quote(s.Ref.String()))
}

// runCommand moves no other workload.
func (s *subject) runCommand() string {
	if !objectName.MatchString(s.Ref.Kind) {
		return ""
	}
	return "respread run --once " + quote(s.Ref.String())
}
