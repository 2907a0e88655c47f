package audit

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/dustin/go-humanize/english"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// obstacle is what keeps a replacement off the nodes that it could really use. The
// commonest reason among all nodes would often be one that nobody should clear,
// such as the taint of the control plane.
type obstacle struct {
	rule                   reason.Code
	brief, problem, advice string
}

// findObstacle narrows the nodes step by step, and blames the step that leaves none.
// useful is the nodes that would be of any use.
func (a *auditor) findObstacle(check *scheduling.Check, useful nodeset.Set) obstacle {
	p := a.poolWithVolumes(check)
	if !useful.Meets(p.selected) {
		return obstacle{
			rule:    reason.NodeAffinity,
			brief:   "no node matches",
			problem: "its nodeSelector or node affinity allows no such node",
			advice:  "Add or label a node to match its nodeSelector or node affinity, or correct those.",
		}
	}
	reach := a.describeVolumeReach(check.Victim, p)
	if !useful.Meets(p.reachable) {
		return obstacle{
			rule:    reason.VolumeAffinity,
			brief:   "tied to its volume",
			problem: cmp.Or(reach, "no such node can reach its volume"),
			advice: "A pod cannot leave its volume. If the application can rebuild a replica's data, replace that PersistentVolumeClaim and its pod " +
				"as its manual says; otherwise restore a snapshot where the replica should be.",
		}
	}
	found := a.obstacleOnReachableNodes(check, p, useful)
	if reach != "" {
		found.problem += "; " + reach
		found.advice += " Only a node that can reach its volume will help."
	}
	return found
}

func (a *auditor) obstacleOnReachableNodes(check *scheduling.Check, p *pool, useful nodeset.Set) obstacle {
	down := p.tolerated.Minus(p.up)
	switch {
	case !useful.Meets(p.tolerated):
		host := a.firstInZoneOrder(useful.And(p.reachable))
		return obstacle{
			rule:    reason.Taint,
			brief:   "a taint",
			problem: fmt.Sprintf("it does not tolerate the taint %s of node %s", reservingTaint(check, host), host.Name),
			advice:  "Add a node without that taint. Remove the taint, or tolerate it, only if the node is meant for such pods.",
		}
	case !useful.Meets(p.up):
		return obstacle{
			rule:    reason.NotReady,
			brief:   "its nodes are down",
			problem: "every node that it could use is down (" + a.enumerateNodes(down) + ")",
			advice:  "Bring back a node that is down, or add one like it.",
		}
	case !useful.Meets(p.open):
		return obstacle{
			rule:    reason.Cordoned,
			brief:   "its nodes are cordoned",
			problem: "every node that it could use is out of service, such as " + a.firstInZoneOrder(useful.And(p.up)).Name,
			advice:  "Add a node that suits it before you drain any. Uncordon one only if its maintenance is over.",
		}
	}
	found := ruleInTheWay(check, a.inZoneOrder(useful.And(p.open)))
	outOfService := p.up.Minus(a.inService)
	if !down.Empty() {
		found.advice = "Bring back " + nodesNamed(a.firstNames(down), down.Len()) + " if you can. " + found.advice
	} else if !outOfService.Empty() && found.rule != reason.Resources {
		found.advice += " Out of service now: " + a.enumerateNodes(outOfService) + "."
	}
	return found
}

// describeVolumeReach says to which nodes a volume ties a replica, or returns "".
func (a *auditor) describeVolumeReach(pod *cluster.Pod, p *pool) string {
	claim := a.claimTiedToNodes(pod)
	if claim == "" || p.reachable.Len() == p.selected.Len() {
		return ""
	}
	var where string
	host := p.reachable.First()
	switch {
	case host == nil:
		where = "none of the nodes"
	case host.Zone() != "" && p.reachable.Equal(p.selected.And(a.zoneOf(host))):
		where = "zone " + host.Zone() + " alone"
	case p.reachable.Len() == 1:
		where = "node " + host.Name + " alone"
	default:
		where = "only " + english.Plural(p.reachable.Len(), "node", "")
	}
	return fmt.Sprintf("the volume of PersistentVolumeClaim %s can be reached from %s", claim, where)
}

// claimTiedToNodes returns the first of a pod's whose volume only some nodes can reach, or "".
func (a *auditor) claimTiedToNodes(pod *cluster.Pod) string {
	for _, name := range pod.Claims {
		claim := a.cluster.Claims.Get(cluster.Key{Namespace: pod.Namespace, Name: name})
		if claim == nil {
			continue
		}
		volume := a.cluster.Volumes.Get(cluster.Key{Name: claim.Volume})
		if volume != nil && (volume.Affinity != nil || len(volume.Zones) > 0) {
			return name
		}
	}
	return ""
}

// ruleInTheWay blames a lack of room only where more room would do.
func ruleInTheWay(check *scheduling.Check, open iter.Seq[*cluster.Host]) obstacle {
	const mostTried = 200
	var example scheduling.Rejection
	var exampleNode string
	tried := 0
	for host := range open {
		rejections := check.Rejections(host)
		byRules := filter(rejections, func(r scheduling.Rejection) bool { return r.Rule != reason.Resources })
		if len(byRules) == 0 && len(rejections) > 0 {
			return obstacle{
				rule:    reason.Resources,
				brief:   "no room",
				problem: fmt.Sprintf("the nodes that it could use lack room (%s: %s)", host.Name, rejections[0].Why().Message),
				advice:  "Add a node, or lower its requests. A higher PriorityClass would let it preempt other pods.",
			}
		}
		// The best example is a spread rule that closes a node which is otherwise free.
		onlyBySpread := len(rejections) == 1 && rejections[0].Rule == reason.TopologySpread
		isBetter := example.Fits() || onlyBySpread && example.Rule != reason.TopologySpread
		if len(byRules) > 0 && isBetter {
			example = byRules[0]
			exampleNode = host.Name
		}
		tried++
		if tried == mostTried {
			break
		}
	}
	if example.Fits() {
		return obstacle{brief: "no node fits", problem: "no node is ready for it", advice: "Wait for the nodes that would help, or add one."}
	}
	return obstacle{
		rule:    example.Rule,
		brief:   string(example.Rule),
		problem: fmt.Sprintf("on the nodes that it could use, a rule is in the way (%s: %s)", exampleNode, example.Why().Message),
		advice:  adviceForRule(example.Rule),
	}
}

func adviceForRule(rule reason.Code) string {
	switch rule {
	case reason.PodAntiAffinity, reason.HostPort:
		return "Each replica needs a place of its own: add a node, or run fewer replicas."
	case reason.TopologySpread:
		return "Add a labelled node to the domain that has the fewest replicas. If replicas may be uneven for a while, " +
			"give its topologySpreadConstraints nodeTaintsPolicy: Honor, or whenUnsatisfiable: ScheduleAnyway."
	case reason.PodAffinity:
		return "Run the pods that its podAffinity asks for on another node too, or make that affinity preferred."
	case reason.VolumeLimit:
		return "Add a node that can attach more volumes."
	case reason.VolumeInUse:
		return "Give each replica its own PersistentVolumeClaim, or use a ReadWriteMany volume."
	default:
		return "Restore those nodes to health, or add one."
	}
}
