package planner

import (
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// candidate is one replica's move, as far as it has been worked out.
type candidate struct {
	*scheduling.Replacement
	planner *planner
	subject *subject
	// owner is the victim's workload, and marks are the victim's within those of owner and namespace.
	owner   *cluster.Workload
	marks   mark.Marks
	movable bool
	// asked is the strategy of the marks or settings, and strategy the one that the move will use.
	asked, strategy state.Strategy
	// noSurge is why the move is an eviction, where a surge was asked for or would have been preferred.
	noSurge string
	// checks has one for each moment at which the replacement can be scheduled.
	checks []*scheduling.Check
	// packed are the levels at which it must stay in its domain.
	packed []*nodeset.Level
	// architectures are those that it must keep off.
	architectures []string
	// attraction says how much its affinities draw it to a node.
	attraction scheduling.Preference
	// own counts only the owner's replicas, for a member of a group. It is nil otherwise.
	own *layout
	// alike is nil until partition is asked.
	alike *nodeset.Partition
	// unexplained is true if nobody will read why it has no target.
	unexplained bool
	// targets are up to maxListedTargets wanted nodes, the likeliest first, and effect is that of a move to them.
	targets []*cluster.Host
	effect  effect
}

func (p *planner) newCandidate(s *subject, victim replica) *candidate {
	if s.last == nil || s.lastOwner != victim.owner {
		s.last, s.lastOwner = p.cluster.Replacement(victim.owner, victim.Pod), victim.owner
	} else {
		s.last = s.last.For(victim.Pod)
	}
	c := &candidate{Replacement: s.last, planner: p, subject: s, owner: victim.owner, marks: p.Cluster.MarksOf(victim.owner, victim.Pod), movable: p.Movable(victim.owner, victim.Pod)}
	c.chooseStrategy()
	c.packed, c.architectures, c.attraction = c.PackedInto(), c.otherArchitectures(), c.checks[0].Attraction()
	if len(s.members) > 1 {
		c.own = p.layoutOf([]*cluster.Workload{c.owner})
	}
	return c
}

// consider works the move out, or says why there is none. No move can gain more than ceiling.
func (c *candidate) consider(ceiling int) reason.Why {
	why := c.firstObstacle(ceiling)
	if c.shouldEvictInstead(why) {
		c.evictInstead(lackOfRoom(why))
		why = c.firstObstacle(ceiling)
	}
	if why.Blocks() && c.asked == state.Surge {
		why.Message += NoSurgeNote(c.noSurge)
	}
	return why
}

func (c *candidate) firstObstacle(ceiling int) reason.Why {
	for _, guard := range []func() reason.Why{
		c.excluded, c.optOut, c.draining, c.restartsOthers, c.OtherRevision, c.needsConsent, c.primary,
		c.unusableStrategy, c.failedStart, c.budgetHold, c.Unpredictable, c.freshClaims, c.refusal,
		func() reason.Why { return c.findTargets(ceiling) }, c.badNodeRisk, c.outvoted,
	} {
		if why := guard(); why.Blocks() {
			return why
		}
	}
	return reason.Why{}
}

func (c *candidate) namespace() *cluster.Namespace {
	return c.planner.Cluster.Namespaces[c.Victim.Namespace]
}

func (c *candidate) refusal() reason.Why {
	if c.strategy == state.Surge {
		return c.Refusal(scheduling.Released)
	}
	return c.Refusal(scheduling.Gone)
}

// maxListedTargets keeps plans, logs and the journal short on a large cluster.
const maxListedTargets = 10

func (c *candidate) move() Move {
	move := Move{
		Workload: c.owner.Ref, Group: c.subject.groupName(), Pod: c.Victim.Name, From: c.Source.Name, Strategy: c.strategy, NoSurge: c.noSurge,
		Why: c.subject.layout.describe(c.Source, c.targets[0]) + c.subject.context() + NoSurgeNote(c.noSurge),
	}
	if c.effect.concedes {
		move.Why += " (a last resort: " + c.concession(c.targets[0]) + ")"
	}
	if c.planner.cluster.Moved(c.Victim) {
		move.Why += " (this is the pod's replacement, from an earlier move)"
	}
	for _, host := range c.targets {
		move.Targets = append(move.Targets, host.Name)
	}
	return move
}
