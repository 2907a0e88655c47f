package planner

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/state"
)

const (
	// smallCluster is the size up to which every node is tried. In a larger one a
	// search ends once it has enough nodes that none can better, as the scheduler's does.
	smallCluster = 100
	// maxListedTargets keeps plans, logs and the journal short on a large cluster.
	maxListedTargets = 10
)

// findTargets fills in the wanted nodes, or says why there are none.
func (c *candidate) findTargets() fact.Obstacle {
	c.takesAnyNode = false
	c.search()
	if len(c.targets) == 0 && c.mustLeave() {
		c.searchAnyNode()
	}
	switch {
	case len(c.targets) > 0:
		return nil
	case c.skipsDetails:
		return fact.NoTarget{Pod: c.Victim.Name}
	default:
		return c.whyNoTarget()
	}
}

// searchAnyNode is for a pod that must leave. Any node in service on which it would run is better than none.
func (c *candidate) searchAnyNode() {
	if c.strategy == state.Evict {
		// The replacement may have to wait until the old pod is gone, as it would in any drain.
		c.checkAt(scheduling.Gone)
	}
	c.takesAnyNode = true
	c.search()
}

// search finds the usable nodes that the purpose rates highest. It judges one node for each class of alike ones.
func (c *candidate) search() {
	p, classes := c.planner, c.partition()
	p.searched.Join(c.NodesThatMatter())
	untried, wanted := p.cluster.AllNodes(), p.cluster.NoNodes()
	found, unbeatable := false, 0
	for host := range untried.From(p.searchFrom) {
		r := c.rate(host)
		if !r.acceptable() || found && r.worseThan(c.rating) || !c.usable(host) {
			classes.Take(untried, host)
			continue
		}
		if !found || c.rating.worseThan(r) {
			found = true
			c.rating = r
			wanted.Clear()
		}
		if !c.mayEndSearch(host, r) {
			wanted.Join(classes.Take(untried, host))
			continue
		}
		wanted.Add(host)
		unbeatable++
		if unbeatable == maxListedTargets {
			c.searchedUpTo = host
			break
		}
	}
	switch {
	case !found:
	case p.skipsRanking && wanted.Len() > smallCluster:
		c.targets = []*cluster.Host{p.cluster.LeastLoaded(wanted)}
	default:
		c.targets = c.checks[0].Scores(wanted).Best(wanted, maxListedTargets)
	}
}

// mayEndSearch reports whether the cluster is large, and no node can be better than this one.
func (c *candidate) mayEndSearch(host *cluster.Host, r rating) bool {
	isLarge := len(c.planner.Cluster.Hosts) > smallCluster
	return isLarge && c.bestPossible.serves && !r.worseThan(c.bestPossible) && c.SoftTaints(host) == 0
}

// partition separates all nodes that would differ in rating, in being usable or bad, or in the code of their verdict.
func (c *candidate) partition() *nodeset.Partition {
	if c.alike != nil {
		return c.alike
	}
	p := c.planner
	c.alike = p.cluster.NewPartition()
	c.app.layout.Distinguish(c.alike, c.Source)
	if c.memberLayout != nil {
		c.memberLayout.Distinguish(c.alike, c.Source)
	}
	if c.onlyTo != "" {
		c.alike.Split(p.cluster.Level(nodeset.EachNode).Named(c.onlyTo))
	}
	c.checks[0].Distinguish(c.alike)
	for _, check := range c.checks[1:] {
		check.DistinguishMoment(c.alike)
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
	c.alike.Split(p.spot, p.inService)
	return c.alike
}

// usable reports whether the replacement would be bound to a node and run well there.
func (c *candidate) usable(host *cluster.Host) bool {
	if c.takesAnyNode {
		return c.planner.inService.Has(host) && c.miss(host).Fits()
	}
	return !c.planner.unhealthy.Has(host) && !c.hasOtherArchitecture(host) && c.unpacks(host) == nil && c.miss(host).Fits()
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
		home := level.Of(c.Source)
		if home != nodeset.Nowhere && home != level.Of(host) {
			return level
		}
	}
	return nil
}
