package audit

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/internal/words"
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
	tie := a.describeTie(check.Victim, p)
	down, closed := p.tolerated.Minus(p.up), p.up.Minus(a.inService)
	var o obstacle
	switch {
	case !useful.Meets(p.selected):
		return obstacle{reason.NodeAffinity, "no node matches", "its nodeSelector or node affinity allows no such node",
			"Add or label a node to match its nodeSelector or node affinity, or correct those."}
	case !useful.Meets(p.reachable):
		return obstacle{reason.VolumeAffinity, "tied to its volume", cmp.Or(tie, "no such node can reach its volume"),
			"A pod cannot leave its volume. If the application can rebuild a replica's data, replace that PersistentVolumeClaim and its pod " +
				"as its manual says; otherwise restore a snapshot where the replica should be."}
	case !useful.Meets(p.tolerated):
		host := a.cluster.Host(a.firstNames(useful.And(p.reachable))[0])
		o = obstacle{reason.Taint, "a taint", fmt.Sprintf("it does not tolerate the taint %s of node %s", reservingTaint(check, host), host.Name),
			"Add a node without that taint. Remove the taint, or tolerate it, only if the node is meant for such pods."}
	case !useful.Meets(p.up):
		o = obstacle{reason.NotReady, "its nodes are down", "every node that it could use is down (" + a.enumerateNodes(down) + ")",
			"Bring back a node that is down, or add one like it."}
	case !useful.Meets(p.open):
		o = obstacle{reason.Cordoned, "its nodes are cordoned", "every node that it could use is out of service, such as " + a.firstNames(useful.And(p.up))[0],
			"Add a node that suits it before you drain any. Uncordon one only if its maintenance is over."}
	default:
		o = ruleInTheWay(check, a.inZoneOrder(useful.And(p.open)))
		if !down.Empty() {
			o.advice = "Bring back " + nodesNamed(a.firstNames(down), down.Len()) + " if you can. " + o.advice
		} else if !closed.Empty() && o.rule != reason.Resources {
			o.advice += " Out of service now: " + a.enumerateNodes(closed) + "."
		}
	}
	if tie != "" {
		o.problem += "; " + tie
		o.advice += " Only a node that can reach its volume will help."
	}
	return o
}

// describeTie says where a replica's volume holds it, or returns "".
func (a *auditor) describeTie(pod *cluster.Pod, p *pool) string {
	i := slices.IndexFunc(pod.Claims, func(claim string) bool { return a.tiedVolume(pod.Namespace, claim) != nil })
	if i < 0 || p.reachable.Len() == p.selected.Len() {
		return ""
	}
	var where string
	switch host := p.reachable.First(); {
	case host == nil:
		where = "none of the nodes"
	case host.Zone() != "" && p.reachable.Within(a.zoneOf(host)) && p.selected.And(a.zoneOf(host)).Within(p.reachable):
		where = "zone " + host.Zone() + " alone"
	case p.reachable.Len() == 1:
		where = "node " + host.Name + " alone"
	default:
		where = "only " + words.Plural(p.reachable.Len(), "node")
	}
	return fmt.Sprintf("the volume of PersistentVolumeClaim %s can be reached from %s", pod.Claims[i], where)
}

// ruleInTheWay blames a lack of room only where more room would do.
func ruleInTheWay(check *scheduling.Check, open iter.Seq[*cluster.Host]) obstacle {
	const sample = 200
	var example scheduling.Rejection
	var node string
	tried := 0
	for host := range open {
		misses := check.Rejections(host)
		i := slices.IndexFunc(misses, func(miss scheduling.Rejection) bool { return miss.Rule != reason.Resources })
		if i < 0 && len(misses) > 0 {
			return obstacle{reason.Resources, "no room", fmt.Sprintf("the nodes that it could use lack room (%s: %s)", host.Name, misses[0].Why().Message),
				"Add a node, or lower its requests. A higher PriorityClass would let it preempt other pods."}
		}
		// A spread rule is what closes the nodes that are otherwise free.
		if i >= 0 && (example.Fits() || example.Rule != reason.TopologySpread && len(misses) == 1 && misses[0].Rule == reason.TopologySpread) {
			example, node = misses[i], host.Name
		}
		if tried++; tried == sample {
			break
		}
	}
	if example.Fits() {
		return obstacle{brief: "no node fits", problem: "no node is ready for it", advice: "Wait for the nodes that would help, or add one."}
	}
	o := obstacle{rule: example.Rule, brief: string(example.Rule), problem: fmt.Sprintf("on the nodes that it could use, a rule is in the way (%s: %s)", node, example.Why().Message)}
	switch example.Rule {
	case reason.PodAntiAffinity, reason.HostPort:
		o.advice = "Each replica needs a place of its own: add a node, or run fewer replicas."
	case reason.TopologySpread:
		o.advice = "Add a labelled node to the domain that has the fewest replicas. If replicas may be uneven for a while, " +
			"give its topologySpreadConstraints nodeTaintsPolicy: Honor, or whenUnsatisfiable: ScheduleAnyway."
	case reason.PodAffinity:
		o.advice = "Run the pods that its podAffinity asks for on another node too, or make that affinity preferred."
	case reason.VolumeLimit:
		o.advice = "Add a node that can attach more volumes."
	case reason.VolumeInUse:
		o.advice = "Give each replica its own PersistentVolumeClaim, or use a ReadWriteMany volume."
	default:
		o.advice = "Restore those nodes to health, or add one."
	}
	return o
}
