package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// steerable reports whether a taint may be set and would have an effect.
func (c *candidate) steerable() bool {
	taint := corev1.Taint{Key: state.SteerTaint, Value: strconv.FormatInt(c.planner.Now.Unix(), 10), Effect: corev1.TaintEffectPreferNoSchedule}
	return c.planner.Policy.Steer && !c.planner.Policy.Gates() && !c.Tolerates(&taint)
}

// shunned reports whether a node has more soft taints than the best target. It is steered already,
// and a further taint would weaken the others: the scheduler scores each node against the worst.
func (c *candidate) shunned(host *cluster.Host) bool {
	return c.SoftTaints(host) > c.SoftTaints(c.targets[0])
}

// bad reports whether the replacement would be worse off on a node than where it is.
func (c *candidate) bad(host *cluster.Host) bool {
	code := c.planner.health[host.Index].Code
	return host != c.Source && (code != "" && code != reason.NodeSettling && code != reason.StaleTaint || !c.StartFailure(host).Fits() || c.foreign(host) || host.Spot != "" && c.risksSpot())
}

// risksSpot reports whether the victim is alone on an on-demand node, and no taint can keep its replacement off a spot one.
func (c *candidate) risksSpot() bool {
	return c.Source.Spot == "" && c.subject.layout.on(c.Source) == 1 && !c.steerable()
}

func (c *candidate) badNodeRisk() reason.Why {
	if c.planner.Policy.Gates() {
		return reason.Why{}
	}
	taints, problem := 0, "steering is off"
	if c.steerable() {
		taints, problem = c.planner.Policy.SteerLimit, "there are more such nodes than may be tainted"
	} else if c.planner.Policy.Steer {
		problem = "it tolerates the steering taint"
	}
	for host := range c.hazards().All() {
		if c.SoftTaints(host) < c.SoftTaints(c.targets[0]) {
			taints, problem = 0, "the soft taints of target "+c.targets[0].Name+" would cancel the steering"
		}
		if taints--; taints < 0 {
			why := cmp.Or(c.planner.health[host.Index], c.StartFailure(host).Why(), c.architectureHold(host), reason.LastResort.Because("it is a spot node"))
			return reason.BadNodeRisk.Because("the replacement of pod %s could land on node %s (%s: %s), and %s; %s",
				c.Victim.Name, host.Name, why.Code, why.Message, problem, c.gateHint())
		}
	}
	return reason.Why{}
}

func (c *candidate) gateHint() string {
	return "--steer-with=gate would put it on node " + c.targets[0].Name
}

// outvoted finds a node that the scheduler could pick in spite of the taints, and that would waste the
// move. Where a shortlist of a large cluster's nodes shows a clear win, it rates no others.
func (c *candidate) outvoted() reason.Why {
	if c.steersSoftly() && c.winsShortlist() {
		return reason.Why{}
	}
	return c.outvotedByAny()
}

func (c *candidate) steersSoftly() bool { return c.planner.Policy.Steer && !c.planner.Policy.Gates() }

// outvotedByAny is outvoted without the shortlist.
func (c *candidate) outvotedByAny() reason.Why {
	if !c.steersSoftly() {
		return reason.Why{}
	}
	tainted, lost := c.fullContest()
	if lost.to == nil {
		return reason.Why{}
	}
	what, target := "is no better", c.targets[0]
	if concession := c.concession(lost.to); concession != "" && c.subject.layout.effect(c.Source, lost.to).helps() {
		what = "is a last resort (" + concession + ")"
	}
	cause := "it scores that node higher in spite of the steering taint"
	switch {
	case lost.unopposed:
		cause = "it scores only part of a cluster this large, which may hold no better node"
	case !c.steerable():
		cause = "the pod tolerates the steering taint"
	case c.SoftTaints(target) > c.SoftTaints(lost.to):
		cause = fmt.Sprintf("node %s has %d PreferNoSchedule taints that the pod does not tolerate", target.Name, c.SoftTaints(target))
	case len(tainted) == c.planner.Policy.SteerLimit && !slices.Contains(tainted, lost.to):
		cause = fmt.Sprintf("it likes more such nodes than the %d that may be tainted", len(tainted))
	}
	return reason.Outvoted.Because("the scheduler could put the replacement of pod %s on node %s, which %s: %s; %s", c.Victim.Name, lost.to.Name, what, cause, c.gateHint())
}

// steering returns the nodes to taint, the worst first.
func (c *candidate) steering() []string {
	if !c.steerable() {
		return nil
	}
	var names []string
	tainted, _ := c.fullContest()
	for _, host := range tainted {
		names = append(names, host.Name)
	}
	return names
}
