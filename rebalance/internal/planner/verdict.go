package planner

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// verdict says why a node is or is not a target. The search must have run.
func (c *candidate) verdict(host *cluster.Host) fact.Obstacle {
	health := c.planner.health[host.Index]
	if unfit := c.checks[0].Node(host).Why(); unfit.Blocks() {
		if health.Blocks() && health.Code != unfit.Code {
			return fact.UnfitAndUnhealthy{Unfit: unfit, Unhealthy: health}
		}
		return fact.From(unfit)
	}
	move, r, miss := c.relocationTo(host), c.rate(host), c.miss(host)
	switch {
	case host == c.Source:
		return fact.IsSource{}
	case health.Blocks():
		return fact.From(health)
	case !miss.Fits():
		return fact.From(miss.Why())
	case c.hasOtherArchitecture(host):
		return fact.OtherArchitecture{Architecture: host.Labels[corev1.LabelArchStable]}
	case r.harmed != nil:
		return move.harmAt(r.harmed)
	case r.refused:
		return fact.NotWorthSacrifice{Sacrifice: r.sacrifice}
	case !r.serves:
		return fact.NoBetter{}
	case c.unpacks(host) != nil:
		return fact.LeavesItsOwnReplicas{TopologyKey: c.unpacks(host).Key}
	case r.isLastResort() && !c.rating.isLastResort():
		return fact.NeedlessSacrifice{Sacrifice: r.sacrifice}
	case r.worseThan(c.rating):
		return fact.LesserGain{}
	default:
		return fact.Wanted{Motive: c.purpose.motive(move)}
	}
}

// whyNoTarget sums up what is wrong with the nodes that would serve the purpose.
func (c *candidate) whyNoTarget() fact.Obstacle {
	var packed *nodeset.Level
	byCode := map[reason.Code]fact.Rejection{}
	for host, class := range c.partition().Classes(c.planner.cluster.AllNodes()) {
		if !c.rate(host).serves {
			continue
		}
		if level := c.unpacks(host); level != nil && !c.takesAnyNode {
			packed = cmp.Or(packed, level)
			continue
		}
		why := c.mainFault(host)
		rejection, known := byCode[why.Code]
		if !known {
			rejection = fact.Rejection{Example: host.Name, Why: why}
		}
		rejection.Nodes += class.Len()
		byCode[why.Code] = rejection
	}
	switch {
	case len(byCode) > 0:
		byReason := func(a, b fact.Rejection) int { return cmp.Compare(a.Why.Code, b.Why.Code) }
		return fact.NoTarget{Pod: c.Victim.Name, Rejections: slices.SortedFunc(maps.Values(byCode), byReason)}
	case packed != nil:
		return fact.PackedOnPurpose{Pod: c.Victim.Name, TopologyKey: packed.Key}
	default:
		return fact.NoOtherNode{Pod: c.Victim.Name}
	}
}

// mainFault is like verdict, but gives one reason, and prefers a fault of the node to what the scheduler makes of it.
func (c *candidate) mainFault(host *cluster.Host) reason.Why {
	if health := c.planner.health[host.Index]; health.Blocks() {
		return health
	}
	if miss := c.miss(host); !miss.Fits() {
		return miss.Why()
	}
	return c.verdict(host).Why()
}
