package planner

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/steering"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// landingOn returns what it would mean for the replacement to land on a node.
func (c *candidate) landingOn(host *cluster.Host) steering.Landing {
	if c.bad(host) {
		return steering.BadNode
	}
	onLayout := c.subject.layout.effect(c.Source, host)
	if !onLayout.helps() {
		if onLayout.harmed != nil || c.concession(host) != "" {
			return steering.WorseOff
		}
		return steering.NoGain
	}
	e := c.effectOf(host)
	switch {
	case !e.helps(), e.concedes && !c.effect.concedes, c.unpacks(host) != nil:
		return steering.Forbidden
	case e.rank() < c.effect.rank(), c.planner.health[host.Index].Blocks():
		return steering.LesserGain
	default:
		return steering.Target
	}
}

// bad reports whether the replacement would run less well on a node than where it is.
func (c *candidate) bad(host *cluster.Host) bool {
	if host == c.Source {
		return false
	}
	health := c.planner.health[host.Index]
	unhealthy := health.Blocks() && health.Code != reason.NodeSettling && health.Code != reason.StaleTaint
	return unhealthy || !c.StartFailure(host).Fits() || c.foreign(host) || host.Spot != "" && c.risksSpot()
}

// whyBad returns what is wrong with a bad node.
func (c *candidate) whyBad(host *cluster.Host) reason.Why {
	for _, why := range []reason.Why{c.planner.health[host.Index], c.StartFailure(host).Why(), c.architectureHold(host)} {
		if why.Blocks() {
			return why
		}
	}
	return reason.LastResort.Because("it is a spot node")
}

// risksSpot reports whether the victim is alone on an on-demand node, and no taint can keep its replacement off a spot one.
func (c *candidate) risksSpot() bool {
	return c.Source.Spot == "" && c.subject.layout.on(c.Source) == 1 && !c.steerable()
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

// badNodeRisk holds a move whose replacement fits on a bad node that no taint would keep it off.
func (c *candidate) badNodeRisk() reason.Why {
	if c.planner.Policy.Gates() {
		return reason.Why{}
	}
	target := c.targets[0]
	tainted := 0
	for host := range c.hazards().All() {
		var problem string
		switch {
		case c.SoftTaints(host) < c.SoftTaints(target):
			problem = "the soft taints of target " + target.Name + " would cancel the steering"
		case !c.planner.Policy.Steer:
			problem = "steering is off"
		case !c.steerable():
			problem = "it tolerates the steering taint"
		case tainted == c.planner.Policy.SteerLimit:
			problem = "there are more such nodes than may be tainted"
		default:
			tainted++
			continue
		}
		why := c.whyBad(host)
		return reason.BadNodeRisk.Because("the replacement of pod %s could land on node %s (%s: %s), and %s; %s",
			c.Victim.Name, host.Name, why.Code, why.Message, problem, c.gateHint())
	}
	return reason.Why{}
}

func (c *candidate) gateHint() string {
	return "--steer-with=gate would put it on node " + c.targets[0].Name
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
		Replicas: c.subject.layout.on,
		MayTaint: func(host *cluster.Host) bool { return steerable && !c.avoidedAlready(host) },
		Limit:    c.planner.Policy.SteerLimit,
		// A surge that the strategy auto chose may still become an eviction, so it is judged as one.
		Undoable: c.asked == state.Surge && c.strategy == state.Surge,
	}
	for _, name := range c.planner.StuckTaints {
		if host := c.planner.Cluster.Host(name); host != nil && steerable {
			move.Tainted = append(move.Tainted, host)
		}
	}
	return steering.NewForecast(move)
}

// outvoted holds a move that the scheduler could waste in spite of the taints.
func (c *candidate) outvoted() reason.Why {
	if !c.steersWithTaints() {
		return reason.Why{}
	}
	loss := c.forecast().Loss()
	if loss == nil {
		return reason.Why{}
	}
	what := "is no better"
	concession := c.concession(loss.Node)
	if concession != "" && c.subject.layout.effect(c.Source, loss.Node).helps() {
		what = "is a last resort (" + concession + ")"
	}
	return reason.Outvoted.Because("the scheduler could put the replacement of pod %s on node %s, which %s: %s; %s",
		c.Victim.Name, loss.Node.Name, what, c.causeOf(loss), c.gateHint())
}

func (c *candidate) causeOf(loss *steering.Loss) string {
	target := c.targets[0]
	switch {
	case loss.Unopposed:
		return "it scores only part of a cluster this large, which may hold no better node"
	case !c.steerable():
		return "the pod tolerates the steering taint"
	case c.SoftTaints(target) > c.SoftTaints(loss.Node):
		return fmt.Sprintf("node %s has %d PreferNoSchedule taints that the pod does not tolerate", target.Name, c.SoftTaints(target))
	case len(loss.InSpiteOf) == c.planner.Policy.SteerLimit && !slices.Contains(loss.InSpiteOf, loss.Node):
		return fmt.Sprintf("it likes more such nodes than the %d that may be tainted", len(loss.InSpiteOf))
	default:
		return "it scores that node higher in spite of the steering taint"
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
	return names
}
