package planner

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// planner holds what is worked out once for an input.
type planner struct {
	Input
	cluster *scheduling.Cluster
	// health has, for each host, why it is no target.
	health []reason.Why
	// unhealthy is the hosts for which that is not empty, and byHealth has them by its code.
	unhealthy nodeset.Set
	byHealth  map[reason.Code]nodeset.Set
	spot      nodeset.Set
	// own holds the replacements that respread caused, each with the end of its move.
	own map[types.UID]time.Time
	// abandoned holds the workloads whose last two moves were abandoned, each with when.
	abandoned map[state.Workload]time.Time
	// memories are the journal's, with what this look has added. revised lists those that it has changed.
	memories map[state.Workload]*state.Memory
	revised  map[state.Workload]bool
	// halts are those that still have their cause.
	halts []state.Halt
	// stopped is why nothing may move anywhere, and exhausted is the hourly limit.
	stopped, exhausted reason.Why
	// windows holds the verdict on each value of the windows mark.
	windows map[string]reason.Why
	// spare is a layout that is no longer needed, or nil. The next one takes over its memory.
	spare *layout
	// cursor is where the next search for targets starts. A search that ends in a hold leaves it.
	cursor int
	// wake is the earliest time at which a hold ends by itself.
	wake time.Time
}

func newPlanner(in Input) *planner {
	p := &planner{Input: in, cluster: scheduling.New(in.Cluster), health: make([]reason.Why, len(in.Cluster.Hosts)), windows: map[string]reason.Why{}}
	p.cluster.Schedulers = in.Policy.SchedulerNames
	p.unhealthy, p.byHealth = p.cluster.NoNodes(), map[reason.Code]nodeset.Set{}
	for i, host := range in.Cluster.Hosts {
		if p.health[i] = p.nodeHealth(host); p.health[i].Blocks() {
			p.unhealthy.Add(host)
			if _, known := p.byHealth[p.health[i].Code]; !known {
				p.byHealth[p.health[i].Code] = p.cluster.NoNodes()
			}
			p.byHealth[p.health[i].Code].Add(host)
		}
	}
	p.spot = p.cluster.NodesWhere(func(host *cluster.Host) bool { return host.Spot != "" })
	p.readJournal()
	p.stopped, p.exhausted = p.clusterHold(), p.hourlyLimit()
	return p
}

// before reports whether a time is still to come, and notes it as one to look again at.
func (p *planner) before(t time.Time) bool {
	if !p.Now.Before(t) {
		return false
	}
	if p.wake.IsZero() || t.Before(p.wake) {
		p.wake = t
	}
	return true
}

// decision is a subject's next step: a move, a reason to stay, or neither if it is spread.
type decision struct {
	*candidate
	why reason.Why
	// pod is the replica that why concerns, if any.
	pod replica
}

// holds has an entry for each member that is looked after.
func (p *planner) holds(s *subject, d decision) []Hold {
	var holds []Hold
	for _, member := range s.members {
		if d.why.Blocks() && p.Critical(member) {
			holds = append(holds, d.hold(s, member))
		}
	}
	return holds
}

func (d decision) hold(s *subject, member *cluster.Workload) Hold {
	hold := Hold{Workload: member.Ref, Group: s.groupName(), Reason: d.why.Code, Message: d.why.Message + s.context()}
	if d.pod.owner == member {
		hold.Pod = d.pod.Name
	}
	return hold
}

// decide finds a subject's next step. A move for which this is the wrong time becomes a reason to stay.
func (p *planner) decide(s *subject) decision {
	cursor := p.cursor
	d := p.bestMove(s)
	if d.candidate == nil {
		return d
	}
	if why := cmp.Or(p.restacking(s), p.stopped, p.haltIn(s.Ref.Namespace), p.outsideWindow(d.marks.Windows), p.exhausted); why.Blocks() {
		p.cursor = cursor
		return decision{why: why, pod: d.pod}
	}
	return d
}

// bestMove takes from the fullest node that has a move, unless another gains as much with a cheaper victim.
func (p *planner) bestMove(s *subject) decision {
	if single(s.Workload) {
		return decision{why: reason.SingleReplica.Because("it has one replica, and moving that would only take it down")}
	}
	sources := s.layout.sources()
	first := slices.IndexFunc(sources, func(source source) bool { return s.layout.canGain(source.Host) })
	if first < 0 {
		return decision{why: s.layout.leftAsItIs()}
	}
	if why := p.workloadHold(s); why.Blocks() {
		return decision{why: why}
	}
	var best decision
	for i, source := range sources[first:] {
		if best.candidate != nil && source.ceiling < best.effect.gain || i > 0 && !s.layout.canGain(source.Host) {
			continue
		}
		var stuck replica
		for _, victim := range p.victims(s, source.Host) {
			if p.twins(victim, stuck) {
				continue
			}
			// Another member may need no last resort.
			if best.candidate != nil && p.byCost(victim.Pod, best.Victim) >= 0 && (!best.effect.concedes || victim.owner == best.owner) {
				continue
			}
			c, cursor := p.newCandidate(s, victim), p.cursor
			// Only the first reason is shown.
			c.unexplained = best.pod.Pod != nil
			switch why := c.consider(source.ceiling); {
			case why.Blocks():
				p.cursor = cursor
				if best.pod.Pod == nil {
					best = decision{why: why, pod: victim}
				}
				if c.bindsTwins(why) {
					stuck = victim
				}
			case best.candidate == nil || cmp.Or(best.effect.rank()-c.effect.rank(), p.byCost(victim.Pod, best.Victim)) < 0:
				if best = (decision{candidate: c, pod: victim}); !p.hasCheaper(s, victim.Pod) && (!c.effect.concedes || len(s.members) == 1) {
					return best
				}
			}
		}
	}
	return best
}

// twins reports whether two replicas on one node differ only in name and age. The second may be zero.
func (p *planner) twins(a, b replica) bool {
	return !p.cluster.NoShortcuts && a.owner == b.owner && a.Shape == b.Shape && a.Labels == b.Labels && len(a.Claims)+len(b.Claims) == 0
}

// bindsTwins reports whether what holds the victim owes nothing to its name or age.
func (c *candidate) bindsTwins(why reason.Why) bool {
	return c.marks.Protected == 0 && why.Code != reason.OtherRevision
}
