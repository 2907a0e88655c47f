package whatif

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// style is a way in which a scheduler may choose among the nodes that fit.
type style struct {
	// sample is how many of them it compares.
	sample int
	// loadOnly leaves out the pod's preferences and the spreading of its siblings.
	loadOnly bool
}

// fullSample is how many the default scheduler compares, at the least, in a large cluster.
const fullSample = 100

// styles has the default scheduler's first. The others stand for what is not known of it: its scores and its profile.
var styles = []style{{sample: fullSample}, {sample: 1}, {sample: fullSample, loadOnly: true}, {sample: 2}}

// checkEffort is about what it costs to prepare a check, in checks of a node.
const checkEffort = 30

// schedule places the waiting replacements, the highest priority first, until no more can be placed.
func (p *play) schedule() {
	for placed := true; placed; {
		queue := p.waiting
		p.shuffle(queue)
		// Priority orders only the pods that wait at the same moment, which in another course may be none.
		if p.chance == nil || p.chance.IntN(2) == 0 {
			slices.SortStableFunc(queue, func(a, b *evacuee) int { return cmp.Compare(b.Priority, a.Priority) })
		}
		p.waiting, placed = nil, false
		failed := map[siblings]bool{}
		for _, e := range queue {
			if key := (siblings{e.Shape, e.Labels}); !failed[key] && p.place(e) {
				placed = true
			} else {
				p.waiting, failed[key] = append(p.waiting, e), len(e.Claims) == 0 && !e.workload.InOrder
			}
		}
	}
}

// place reports whether the replacement got a node.
func (p *play) place(e *evacuee) bool {
	if p.whyNotCreated(e).Blocks() {
		return false
	}
	host := p.choose(e)
	if host == nil && e.Priority > p.lowestPriority {
		host = p.preempt(e)
	}
	if host == nil {
		return false
	}
	p.Move(e.next, host)
	e.trap = e.next.StartFailure(host).Why()
	if p.Dead(e.from) {
		if claim := e.next.Unshared(); claim != "" {
			e.stuck = "the volume of PersistentVolumeClaim " + claim + " stays attached there"
		}
	}
	if p.serves(e.Pod) {
		p.charge(e, -1)
	}
	return true
}

// whyNotCreated returns why the replacement would not even reach the scheduler.
// Its message, like that of whyNoNode, goes on from "the replacement".
func (p *play) whyNotCreated(e *evacuee) reason.Why {
	if pod := p.predecessor(e); pod != nil {
		return waitsInOrder.Because("is created only once pod %s is Ready", pod.Name)
	}
	if why := e.next.Refusal(scheduling.Gone); why.Blocks() && why.Code != reason.Unpredictable {
		return why.Code.Because("is not created: %s", why.Message)
	}
	return reason.Why{}
}

// open reports whether a pod that is bound to a node would start.
func (p *play) open(host *cluster.Host) bool { return host.Ready && !p.Dead(host) }

// choose returns the node that the scheduler picks without preemption, or nil.
func (p *play) choose(e *evacuee) *cluster.Host {
	// A pod that names its node passes the scheduler by, and with it the cordon.
	if e.next.Pod.Spec.NodeName == e.from.Name && p.event == Drain {
		e.mayReturn = true
		return e.from
	}
	check := e.next.At(scheduling.Gone)
	e.mayReturn = e.mayReturn || p.Closed(e.from) && check.Node(e.from).Fits()
	if p.chance != nil {
		p.cursor = p.chance.IntN(len(p.Hosts))
	}
	p.effort += checkEffort
	fitting := make([]*cluster.Host, 0, min(p.style.sample, len(p.Hosts)))
	for range p.Hosts {
		if host := p.nextHost(); p.open(host) && check.Node(host).Fits() {
			if fitting = append(fitting, host); len(fitting) == p.style.sample {
				break
			}
		}
	}
	p.tight = p.tight || len(fitting) < fullSample
	if len(fitting) == 0 {
		return nil
	}
	return p.likeliest(e, check, fitting)
}

// nextHost goes round the nodes, as the scheduler does from one search to the next.
func (p *play) nextHost() *cluster.Host {
	p.cursor, p.effort = (p.cursor+1)%len(p.Hosts), p.effort+1
	return p.Hosts[p.cursor]
}

// likeliest goes by the default scheduler's scores, from the strongest to the weakest.
func (p *play) likeliest(e *evacuee, check *scheduling.Check, hosts []*cluster.Host) *cluster.Host {
	if len(hosts) == 1 || p.style.loadOnly {
		return slices.MinFunc(hosts, func(a, b *cluster.Host) int { return cmp.Compare(p.Load(a), p.Load(b)) })
	}
	preference, zones := check.Preference().Of, p.Level(corev1.LabelTopologyZone)
	onNode, inZone := map[*cluster.Host]int{}, map[nodeset.Domain]int{}
	for _, pod := range e.workload.Replicas {
		if host := p.HostOf(pod); host != nil {
			onNode[host]++
			inZone[zones.Of(host)]++
		}
	}
	var best *cluster.Host
	var lowest [4]float64
	for _, host := range hosts {
		cost := [...]float64{float64(check.SoftTaints(host)), -float64(preference(host)), float64(onNode[host] + inZone[zones.Of(host)]), p.Load(host)}
		if best == nil || slices.Compare(cost[:], lowest[:]) < 0 {
			best, lowest = host, cost
		}
	}
	return best
}

// preempt makes room on the node where that costs the least, and returns it, or nil.
func (p *play) preempt(e *evacuee) *cluster.Host {
	const mostCandidates = 10
	check := e.next.At(scheduling.Gone)
	var best *cluster.Host
	var victims []*cluster.Pod
	candidates := 0
	for range p.Hosts {
		host := p.nextHost()
		if !p.open(host) || !check.Preempting(host).Fits() {
			continue
		}
		if pods := check.Preempted(host); best == nil || cheaper(pods, victims) {
			best, victims = host, pods
		}
		if candidates++; candidates == mostCandidates {
			break
		}
	}
	for _, pod := range victims {
		p.watch(pod)
	}
	for _, pod := range victims {
		if !pod.Terminating {
			e.victims = append(e.victims, pod)
		}
		if pod.Terminating || pod.Owner.BindsToNode() {
			p.Remove(pod)
			continue
		}
		victim := p.evacuee(pod)
		p.staying = slices.DeleteFunc(p.staying, func(other *evacuee) bool { return other == victim })
		p.remove(victim)
	}
	p.measure(victims)
	return best
}

// cheaper compares two nodes' victims, by the worthiest and then by number.
func cheaper(a, b []*cluster.Pod) bool {
	return cmp.Or(cmp.Compare(scheduling.PreemptionRank(a[len(a)-1]), scheduling.PreemptionRank(b[len(b)-1])), len(a)-len(b)) < 0
}
