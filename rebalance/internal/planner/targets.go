package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// smallCluster is the size up to which every node is tried. In a larger one a
// search ends once it has enough nodes that none can better, as the scheduler's does.
const smallCluster = 100

// findTargets fills in the wanted nodes, or says why there are none.
func (c *candidate) findTargets(ceiling int) reason.Why {
	switch c.search(ceiling); {
	case len(c.targets) > 0:
		return reason.Why{}
	case c.unexplained:
		return reason.Why{Code: reason.NoTarget}
	}
	return c.noTarget()
}

func (c *candidate) search(ceiling int) {
	p, alike := c.planner, c.partition()
	best, found, listed := effect{gain: ceiling}.rank(), false, 0
	untried, wanted := p.cluster.AllNodes(), p.cluster.NoNodes()
	for host := range untried.From(p.cursor + 1) {
		e := c.effectOf(host)
		if !e.helps() || found && e.rank() < c.effect.rank() || !c.usable(host) {
			alike.Take(untried, host)
			continue
		}
		if !found || e.rank() > c.effect.rank() {
			c.effect, found = e, true
			wanted.Clear()
		}
		if len(p.Cluster.Hosts) <= smallCluster || e.rank() != best || c.SoftTaints(host) > 0 {
			wanted.Join(alike.Take(untried, host))
			continue
		}
		wanted.Add(host)
		if listed++; listed == maxListedTargets {
			p.cursor = host.Index
			break
		}
	}
	if found {
		c.targets = c.checks[0].Scores(wanted).Best(wanted, maxListedTargets)
	}
}

// partition parts all nodes that would differ in effect, in being usable or bad, or in the code of their verdict.
func (c *candidate) partition() *nodeset.Partition {
	if c.alike != nil {
		return c.alike
	}
	p := c.planner
	c.alike = p.cluster.NewPartition()
	c.subject.layout.distinguish(c.alike, c.Source)
	if c.own != nil {
		c.own.distinguish(c.alike, c.Source)
	}
	for _, check := range c.checks {
		check.Distinguish(c.alike)
	}
	c.attraction.Distinguish(c.alike)
	for _, level := range c.packed {
		c.alike.SplitAround(level, c.Source)
	}
	if len(c.architectures) > 0 {
		level := p.cluster.Level(corev1.LabelArchStable)
		c.alike.Split(level.Labelled, level.Named(c.architectures...))
	}
	for _, nodes := range p.byHealth {
		c.alike.Split(nodes)
	}
	c.alike.Split(p.spot)
	return c.alike
}

// effectOf returns what a move of this replica to a node does.
func (c *candidate) effectOf(host *cluster.Host) effect {
	layout := c.subject.layout
	e := layout.effect(c.Source, host)
	if !e.helps() {
		return e
	}
	// No member's own layout gets worse for its group's sake.
	if c.own != nil {
		e.harmed = c.own.effect(c.Source, host).harmed
	}
	// A replica that shares its node leaves one behind, so this never takes the last from an on-demand node.
	if e.concedes = c.concession(host) != ""; e.concedes && !e.partsNode {
		e.gain = 0
	}
	return e
}

// concession says what a move to a node gives up, or is "".
func (c *candidate) concession(host *cluster.Host) string {
	switch {
	case host.Spot != "" && c.Source.Spot == "":
		return "it is a spot node"
	case c.attraction.Of(host) < c.attraction.Of(c.Source):
		return "the pod prefers its present node by affinity"
	}
	return ""
}

// hazards returns the bad nodes that the scheduler could pick, but for those that it avoids already.
func (c *candidate) hazards() nodeset.Set {
	suspects := c.planner.unhealthy
	if c.MayFailToStart() || len(c.architectures) > 0 || c.risksSpot() {
		suspects = c.planner.cluster.AllNodes()
	}
	return c.partition().Where(suspects, func(host *cluster.Host) bool {
		return c.bad(host) && !c.avoidedAlready(host) && slices.ContainsFunc(c.checks, func(check *scheduling.Check) bool { return check.Node(host).Fits() })
	})
}

// usable reports whether the replacement would be bound to a node and run well there.
func (c *candidate) usable(host *cluster.Host) bool {
	return !c.planner.health[host.Index].Blocks() && !c.foreign(host) && c.unpacks(host) == nil && c.miss(host).Fits()
}

// miss returns a rule that the node breaks at any moment.
func (c *candidate) miss(host *cluster.Host) scheduling.Rejection {
	for _, check := range c.checks {
		if miss := check.Node(host); !miss.Fits() {
			return miss
		}
	}
	return c.StartFailure(host)
}

// unpacks returns a level at which a move to the node leaves a domain that the pod is packed into.
func (c *candidate) unpacks(host *cluster.Host) *nodeset.Level {
	for _, level := range c.packed {
		if home := level.Of(c.Source); home != nodeset.Nowhere && home != level.Of(host) {
			return level
		}
	}
	return nil
}

// noTarget sums up what is wrong with the nodes that would gain.
func (c *candidate) noTarget() reason.Why {
	counts, examples := map[reason.Code]int{}, map[reason.Code]string{}
	helps := func(host *cluster.Host) bool { return c.subject.layout.effect(c.Source, host).helps() }
	for host, class := range c.partition().Classes(c.planner.cluster.AllNodes()) {
		if !helps(host) || c.unpacks(host) != nil {
			continue
		}
		why := c.planner.health[host.Index]
		code := cmp.Or(why.Code, c.miss(host).Rule)
		if counts[code] == 0 {
			why = cmp.Or(why, c.miss(host).Why(), c.verdict(host))
			code = why.Code
		}
		if counts[code] == 0 {
			examples[code] = host.Name + ": " + why.Message
		}
		counts[code] += class.Len()
	}
	if len(counts) == 0 {
		first := c.partition().Find(c.planner.cluster.AllNodes(), helps)
		return reason.PackedOnPurpose.Because("pod %s has an affinity to its own replicas on %s", c.Victim.Name, c.unpacks(first).Key)
	}
	var parts []string
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s (%s)", counts[code], code, examples[code]))
	}
	return reason.NoTarget.Because("no node that would help can take the replacement of pod %s: %s", c.Victim.Name, strings.Join(parts, "; "))
}
