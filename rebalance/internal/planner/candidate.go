package planner

import (
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/internal/topology"
	"github.com/respread/respread/state"
)

// candidate is one replica's move, as far as it has been worked out.
type candidate struct {
	*scheduling.Replacement
	planner *planner
	app     *app
	purpose purpose
	// bestPossible and onlyTo are those of the purpose's pick.
	bestPossible rating
	onlyTo       string
	// skipsDetails is true if nobody will read why it has no target.
	skipsDetails bool

	// owner is the victim's workload, and marks are the victim's within those of owner and namespace.
	owner   *cluster.Workload
	marks   mark.Marks
	movable bool
	// memberLayout counts only the owner's replicas, for a member of a group. It is nil otherwise.
	memberLayout *topology.Layout
	// packed are the levels at which the pod asks to stay near its own replicas.
	packed []*nodeset.Level
	// architectures are those that it must keep off.
	architectures []string
	// attraction says how much its affinities draw it to a node.
	attraction scheduling.Preference

	// asked is the strategy of the marks or settings, and strategy the one that the move will use.
	asked, strategy state.Strategy
	noSurge         fact.NoSurge
	// checks has one for each moment at which the replacement can be scheduled.
	checks []*scheduling.Check

	// alike is nil until partition is asked.
	alike *nodeset.Partition
	// takesAnyNode is true once a pod that must leave has found no node that respread would choose.
	takesAnyNode bool
	// targets are up to maxListedTargets wanted nodes, the likeliest first. They all have this rating.
	targets []*cluster.Host
	rating  rating
	// searchedUpTo is the last node that the search looked at, if it ended early.
	searchedUpTo *cluster.Host
}

func (p *planner) newCandidate(a *app, purpose purpose, victim pick) *candidate {
	c := &candidate{
		Replacement:  p.replacementOf(a, victim.Replica),
		planner:      p,
		app:          a,
		purpose:      purpose,
		bestPossible: victim.bestPossible,
		onlyTo:       victim.onlyTo,
		owner:        victim.Workload,
		marks:        p.Cluster.MarksOf(victim.Workload, victim.Pod),
		movable:      p.Movable(victim.Workload, victim.Pod),
	}
	if len(a.Members) > 1 {
		c.memberLayout = topology.OfMember(p.cluster, c.owner, p.Policy.TopologyKeys)
	}
	c.packed = c.PackedInto()
	c.architectures = c.otherArchitectures()
	c.chooseStrategy()
	c.attraction = c.checks[0].Attraction()
	return c
}

func (p *planner) replacementOf(a *app, victim cluster.Replica) *scheduling.Replacement {
	if a.lastReplacement != nil && a.lastOwner == victim.Workload {
		a.lastReplacement = a.lastReplacement.For(victim.Pod)
	} else {
		a.lastReplacement = p.cluster.Replacement(victim.Workload, victim.Pod)
		a.lastOwner = victim.Workload
	}
	return a.lastReplacement
}

func (c *candidate) replica() cluster.Replica {
	return cluster.Replica{Pod: c.Victim, Workload: c.owner}
}

// mustLeave reports whether the pod will lose its node whatever respread does.
func (c *candidate) mustLeave() bool { return c.purpose.name() == state.ForDrain }

// evaluate works the move out. It returns what holds it, or the zero decision.
func (c *candidate) evaluate() decision {
	hold := c.firstHold(guards)
	if noSurge := c.lackOfRoomForBoth(hold.obstacle); noSurge != "" {
		c.evict(noSurge)
		hold = c.firstHold(guards)
	}
	if hold.pod.Pod != nil && c.noSurge != "" && c.missesSurge(hold.obstacle) {
		hold.obstacle = fact.WithoutSurge{Obstacle: hold.obstacle, NoSurge: c.noSurge}
	}
	return hold
}

func (c *candidate) relocationTo(host *cluster.Host) relocation {
	return relocation{from: c.Source, to: host, layout: c.app.layout, memberLayout: c.memberLayout}
}

// rate is the purpose's rating of a node, with what this pod would give up there.
func (c *candidate) rate(host *cluster.Host) rating {
	r := c.purpose.rate(c.relocationTo(host))
	if !r.serves {
		return r
	}
	r.sacrifice = c.sacrifice(host)
	if r.isLastResort() && !r.worthSacrifice {
		r.refused = true
	}
	return r
}

func (c *candidate) sacrifice(host *cluster.Host) fact.Sacrifice {
	switch {
	case host.Spot != "" && c.Source.Spot == "":
		return fact.SpotNode
	case c.attraction.Of(host) < c.attraction.Of(c.Source):
		return fact.LessPreferred
	}
	return ""
}

// move is for a candidate that has passed the guards, as is order.
func (c *candidate) move() Move {
	facts := fact.Move{
		Motive:      c.purpose.motive(c.relocationTo(c.targets[0])),
		Context:     c.app.context(),
		NoSurge:     c.noSurge,
		Sacrifice:   c.sacrifice(c.targets[0]),
		MovedBefore: c.planner.cluster.Moved(c.Victim),
	}
	move := Move{
		Workload: c.owner.Ref,
		Group:    c.app.GroupName(),
		Pod:      c.Victim.Name,
		From:     c.Source.Name,
		Strategy: c.strategy,
		NoSurge:  string(c.noSurge),
		Why:      facts.String(),
	}
	for _, host := range c.targets {
		move.Targets = append(move.Targets, host.Name)
	}
	return move
}

func (c *candidate) order() *Order {
	order := c.unsteeredOrder()
	// Only a pod that must leave gets here without a foreseeable place to be steered to.
	if !c.takesAnyNode && !c.Unpredictable().Blocks() {
		order.Steer = c.nodesToTaint()
		order.Gate = c.planner.Policy.Gates()
		if c.mustLeave() && c.steerable() {
			c.spareTaints(order)
		}
	}
	return order
}

func (c *candidate) unsteeredOrder() *Order {
	order := &Order{
		Move:          c.move(),
		Purpose:       c.purpose.name(),
		RequestedNode: c.onlyTo,
		PodUID:        c.Victim.UID,
		MayEvict:      c.mayEvictInstead() && c.planner.FailedStart(c.owner) == nil,
	}
	if budgets := c.budgets(); len(budgets) > 0 {
		order.Budget = budgets[0].Name
	}
	return order
}
