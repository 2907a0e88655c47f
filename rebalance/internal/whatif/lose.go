package whatif

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// The node lifecycle controller's defaults.
const (
	noticeSeconds = 50
	// It taints one dead node of a zone in each taintSeconds.
	taintSeconds = 10
	// With this many of a zone's nodes down, and this share, but not all, it slows down in a large zone and stops in a small one.
	disruptedNodes, disruptedPercent = 3, 55
	slowTaintSeconds                 = 100
	largestSmallZone                 = 50
)

// lose kills the nodes, and replaces the pods that Kubernetes gives up.
func (p *play) lose(pods []*cluster.Pod) {
	p.Kill(p.hosts)
	p.measure(pods)
	p.delays = p.taintDelays()
	for _, e := range p.evacuees {
		if e.next == nil {
			continue
		}
		switch _, tainted := p.delays[e.from.Zone()]; {
		case !tainted:
			e.stuck = "with so many nodes down, Kubernetes evicts none of their pods"
		case e.next.Failover() == nil:
			e.stuck = "it tolerates an unreachable node for ever"
		case e.workload.KeepsNames():
			e.stuck = "its controller waits until the old pod is known to be gone"
			p.remove(e)
		case e.workload.Unknown:
			e.stuck = "its operator may wait until the old pod is known to be gone"
			p.remove(e)
		default:
			p.remove(e)
		}
	}
	p.schedule()
}

// taintDelays returns, by zone, the seconds until the last of its dead nodes has the taint that evicts. A zone in which none gets it is left out.
func (p *play) taintDelays() map[string]int {
	type census struct{ nodes, down, dead int }
	zones := map[string]*census{}
	for _, host := range p.hosts {
		zones[host.Zone()] = &census{}
	}
	survivors := false
	for _, host := range p.Hosts {
		up := host.Ready && !p.Dead(host)
		survivors = survivors || up
		if zone := zones[host.Zone()]; zone != nil {
			zone.nodes++
			if !up {
				zone.down++
			}
			if p.Dead(host) {
				zone.dead++
			}
		}
	}
	delays := map[string]int{}
	for name, zone := range zones {
		disrupted := zone.down < zone.nodes && zone.down >= disruptedNodes && zone.down*100 >= disruptedPercent*zone.nodes
		switch {
		case !survivors:
		case !disrupted:
			delays[name] = noticeSeconds + (zone.dead-1)*taintSeconds
		case zone.nodes > largestSmallZone:
			delays[name] = noticeSeconds + (zone.dead-1)*slowTaintSeconds
		}
	}
	return delays
}

// delay returns the seconds from the event until a pod's replacement is created.
func (p *play) delay(e *evacuee) int {
	if !p.Dead(e.from) {
		return 0
	}
	return p.delays[e.from.Zone()] + max(0, int(*e.next.Failover()))
}

// reportStuck says what would become of each stuck pod once its node is given up.
func (p *play) reportStuck(f *Forecast) {
	defer p.Undo(p.Checkpoint())
	defer p.Kill(p.hosts)
	p.Cordon(p.hosts)
	for _, e := range p.evacuees {
		if e.stuck == "" {
			continue
		}
		p.Remove(e.Pod)
		if host := p.choose(e); host != nil {
			p.Move(e.next, host)
		} else if !e.next.Unpredictable().Blocks() {
			why := p.whyNoNode(e)
			why.Message = fmt.Sprintf("even once node %s is given up, the replacement of pod %s %s", e.from.Name, e.Name, why.Message)
			f.Pending = append(f.Pending, p.problem(e.Pod, why))
			continue
		}
		why := stuck.Because("pod %s stays down until node %s is back, deleted or tainted %s: %s", e.Name, e.from.Name, corev1.TaintNodeOutOfService, e.stuck)
		f.Warnings = append(f.Warnings, p.problem(e.Pod, why))
	}
}
