package planner

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/planner/steering"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// landingOn returns what it would mean for the replacement to land on a node.
func (c *candidate) landingOn(host *cluster.Host) steering.Landing {
	if c.isBad(host) {
		return steering.BadNode
	}
	r := c.rate(host)
	switch {
	case !r.serves && (r.harmed != nil || c.sacrifice(host) != ""):
		return steering.WorseOff
	case !r.serves:
		return steering.NoGain
	case r.refused, r.isLastResort() && !c.rating.isLastResort(), c.unpacks(host) != nil:
		return steering.Forbidden
	case r.worseThan(c.rating), c.planner.unhealthy.Has(host):
		return steering.LesserGain
	default:
		return steering.Target
	}
}

// isBad reports whether the replacement would run less well on a node than where it is.
func (c *candidate) isBad(host *cluster.Host) bool {
	if host == c.Source {
		return false
	}
	health := c.planner.health[host.Index]
	unhealthy := health.Blocks() && health.Code != reason.NodeSettling && health.Code != reason.StaleTaint
	return unhealthy || !c.StartFailure(host).Fits() || c.hasOtherArchitecture(host) || host.Spot != "" && c.risksSpot()
}

// whyBad returns what is wrong with a bad node.
func (c *candidate) whyBad(host *cluster.Host) fact.Obstacle {
	if health := c.planner.health[host.Index]; health.Blocks() {
		return fact.From(health)
	}
	if failure := c.StartFailure(host); !failure.Fits() {
		return fact.From(failure.Why())
	}
	if c.hasOtherArchitecture(host) {
		return fact.OtherArchitecture{Architecture: host.Labels[corev1.LabelArchStable]}
	}
	return fact.SpotNode
}

// risksSpot reports whether the victim is alone on an on-demand node, and no taint can keep its replacement off a spot one.
func (c *candidate) risksSpot() bool {
	return c.Source.Spot == "" && c.app.layout.On(c.Source) == 1 && !c.steerable()
}

func (c *candidate) steersWithTaints() bool {
	return c.planner.Policy.Steer && !c.planner.Policy.Gates()
}

// steerable reports whether a taint may be set and would have an effect.
func (c *candidate) steerable() bool {
	taint := corev1.Taint{Key: state.SteerTaint, Value: strconv.FormatInt(c.planner.Now.Unix(), 10), Effect: corev1.TaintEffectPreferNoSchedule}
	return c.steersWithTaints() && !c.Tolerates(&taint)
}

// avoidedAlready reports whether a node has more soft taints than the best target. A further
// taint on it would weaken the others, because the scheduler scores each node against the worst.
func (c *candidate) avoidedAlready(host *cluster.Host) bool {
	return c.SoftTaints(host) > c.SoftTaints(c.targets[0])
}

// badNodesInReach returns the bad nodes that the scheduler could pick, but for those that it avoids already.
func (c *candidate) badNodesInReach() nodeset.Set {
	suspects := c.planner.unhealthy
	if c.MayFailToStart() || len(c.architectures) > 0 || c.risksSpot() {
		suspects = c.planner.cluster.AllNodes()
	}
	return c.partition().Where(suspects, func(host *cluster.Host) bool {
		fits := func(check *scheduling.Check) bool { return check.Node(host).Fits() }
		return c.isBad(host) && !c.avoidedAlready(host) && slices.ContainsFunc(c.checks, fits)
	})
}

// badNodeRisk holds a move whose replacement fits on a bad node that no taint would keep it off.
func (c *candidate) badNodeRisk() fact.Obstacle {
	if c.planner.Policy.Gates() {
		return nil
	}
	target := c.targets[0]
	tainted := 0
	for host := range c.badNodesInReach().All() {
		var cause fact.SteeringFailure
		switch {
		case c.SoftTaints(host) < c.SoftTaints(target):
			cause = fact.CancelledByTaintsOf(target.Name)
		case !c.planner.Policy.Steer:
			cause = fact.SteeringIsOff
		case !c.steerable():
			cause = fact.ToleratesTaint
		case tainted == c.planner.Policy.SteerLimit:
			cause = fact.TooManyBadNodes
		default:
			tainted++
			continue
		}
		return fact.BadNodeRisk{Pod: c.Victim.Name, Node: host.Name, Fault: c.whyBad(host), Cause: cause, Target: target.Name}
	}
	return nil
}

// forecast returns what the scheduler would do with the replacement under the steering taints.
func (c *candidate) forecast() *steering.Forecast {
	steerable := c.steerable()
	move := steering.Move{
		Cluster:  c.planner.cluster,
		Checks:   c.checks,
		Target:   c.targets[0],
		Classes:  c.partition(),
		Landing:  c.landingOn,
		Replicas: c.app.layout.On,
		MayTaint: func(host *cluster.Host) bool { return steerable && !c.avoidedAlready(host) },
		Limit:    c.planner.Policy.SteerLimit,
		// A surge that the strategy auto chose may still become an eviction, so it is judged as one.
		Undoable: c.strategy == state.Surge && !c.mayEvictInstead(),
	}
	for _, name := range c.planner.StuckTaints {
		if host := c.planner.Cluster.Host(name); host != nil && steerable {
			move.Tainted = append(move.Tainted, host)
		}
	}
	return steering.NewForecast(move)
}

// outvoted holds a move that the scheduler could waste in spite of the taints.
func (c *candidate) outvoted() fact.Obstacle {
	if !c.steersWithTaints() {
		return nil
	}
	loss := c.forecast().Loss()
	if loss == nil {
		return nil
	}
	return fact.Outvoted{
		Pod:       c.Victim.Name,
		Node:      loss.Node.Name,
		Sacrifice: c.rate(loss.Node).sacrifice,
		Cause:     c.causeOf(loss),
		Target:    c.targets[0].Name,
	}
}

func (c *candidate) causeOf(loss *steering.Loss) fact.SteeringFailure {
	target := c.targets[0]
	switch {
	case loss.Unopposed:
		return fact.PartlyScored
	case !c.steerable():
		return fact.ToleratesTaint
	case c.SoftTaints(target) > c.SoftTaints(loss.Node):
		return fact.SoftTaintsOn(target.Name, c.SoftTaints(target))
	case len(loss.InSpiteOf) == c.planner.Policy.SteerLimit && !slices.Contains(loss.InSpiteOf, loss.Node):
		return fact.MoreRivalsThan(len(loss.InSpiteOf))
	default:
		return fact.ScoredHigher
	}
}

// nodesToTaint returns their names, the worst node first.
func (c *candidate) nodesToTaint() []string {
	if !c.steerable() {
		return nil
	}
	var names []string
	for _, host := range c.forecast().Taints() {
		names = append(names, host.Name)
	}
	for _, name := range c.rivalsAboutToBeFree() {
		if len(names) < c.planner.Policy.SteerLimit && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// rivalsAboutToBeFree names the nodes that would not help, and that a terminating pod of the app keeps the replacement off,
// such as the old pod of its last move. That pod may be gone before the scheduler looks.
func (c *candidate) rivalsAboutToBeFree() []string {
	var names []string
	for _, member := range c.app.Members {
		for _, pod := range member.Leaving {
			host := c.planner.Cluster.Host(pod.Node)
			if host != nil && c.isRivalOnceFree(host) {
				names = append(names, host.Name)
			}
		}
	}
	return names
}

func (c *candidate) isRivalOnceFree(host *cluster.Host) bool {
	rule := c.miss(host).Rule
	endsWithPod := rule == reason.PodAntiAffinity || rule == reason.HostPort || rule == reason.Resources
	return endsWithPod && c.landingOn(host) >= steering.NoGain && !c.avoidedAlready(host)
}

// spareTaints is for a drain. Taints cost a second and serve one move at a time, so it does without them where it can.
func (c *candidate) spareTaints(order *Order) {
	forecast := c.forecast()
	if forecast.TargetWinsUnaided() {
		order.Steer = nil
	}
	order.Unaided = len(order.Steer) == 0 && forecast.HasRivals()
}
