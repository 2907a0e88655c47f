package planner

import (
	"fmt"
	"math"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Explain judges one workload, critical or not, and every node for the replica that
// would move. It is an error if there is no such workload.
func Explain(in Input, ref state.Workload) (Explanation, error) {
	w := in.Cluster.Workload(ref)
	if w == nil {
		return Explanation{}, fmt.Errorf("there is no %s %s in namespace %s", ref.Kind, ref.Name, ref.Namespace)
	}
	p := newPlanner(in)
	s := p.newSubject(w)
	explanation := Explanation{Workload: ref, Critical: in.Critical(w)}
	d := p.decide(s)
	if why := in.Exclusion(w); why.Blocks() {
		d = decision{why: why}
	}
	if d.candidate != nil {
		explanation.Move = new(d.move())
	} else if d.why.Blocks() {
		explanation.Hold = new(d.hold(s, w))
	}
	own := p.layoutOf([]*cluster.Workload{w})
	if own.total == 0 || !p.anyKnownOrMovable(s) {
		return explanation, nil
	}

	// In a group the next move may be another member's, but the verdicts are for the one that was named.
	victims := append([]replica{d.pod}, p.victims(s, own.fullest())...)
	c := p.newCandidate(s, victims[slices.IndexFunc(victims, func(r replica) bool { return r.owner == w })])
	explanation.Pod, explanation.From = c.Victim.Name, c.Source.Name
	c.search(math.MaxInt16)
	for _, host := range in.Cluster.Hosts {
		why := c.verdict(host)
		explanation.Nodes = append(explanation.Nodes, Verdict{
			Node: host.Name, Zone: host.Zone(), Replicas: s.layout.on(host),
			Fits: c.checks[0].Node(host).Fits(), Reason: why.Code, Message: why.Message,
		})
	}
	return explanation, nil
}

func (c *candidate) verdict(host *cluster.Host) reason.Why {
	layout, health := c.subject.layout, c.planner.health[host.Index]
	if miss := c.checks[0].Node(host); !miss.Fits() {
		why := miss.Why()
		if health.Blocks() && health.Code != why.Code {
			why.Message += ", and " + health.Message
		}
		return why
	}
	switch e, miss := c.effectOf(host), c.miss(host); {
	case host == c.Source:
		return reason.Source.Because("the pod is there now")
	case health.Blocks():
		return health
	case !miss.Fits():
		return miss.Why()
	case c.foreign(host):
		return c.architectureHold(host)
	case e.harmed != nil:
		return reason.Harms.Because("%s would have more replicas than %s", e.harmed.name(host), e.harmed.name(c.Source))
	case e.concedes && !e.helps():
		return reason.LastResort.Because("%s, and the move would not part replicas that share a node", c.concession(host))
	case !e.helps():
		return reason.NoBetter.Because("the layout would be no better")
	case c.unpacks(host) != nil:
		return reason.PackedOnPurpose.Because("the pod has an affinity to its own replicas on %s", c.unpacks(host).Key)
	case e.concedes && !c.effect.concedes:
		return reason.LastResort.Because("%s, and another node would help too", c.concession(host))
	case e.rank() < c.effect.rank():
		return reason.LesserGain.Because("another node would help more")
	default:
		return reason.Wanted.Because("%s", layout.describe(c.Source, host))
	}
}
