package planner

import (
	"fmt"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/topology"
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
	a := p.newApp(w)
	d := decision{obstacle: in.exclusion(w)}
	if d.obstacle == nil {
		d = p.decideSpread(a)
	}
	explanation := Explanation{Workload: ref, Critical: in.Critical(w)}
	if d.move != nil {
		explanation.Move = new(d.move.move())
	} else if d.obstacle != nil {
		explanation.Hold = new(d.hold(a, w))
	}

	victim, found := p.replicaToExplain(a, w, d)
	if !found {
		return explanation, nil
	}
	c := p.newCandidate(a, spread{}, pick{Replica: victim})
	if d.move != nil && d.pod == victim && d.move.strategy != c.strategy {
		c.evict(d.move.noSurge)
	}
	c.search()
	explanation.Pod, explanation.From = c.Victim.Name, c.Source.Name
	for _, host := range in.Cluster.Hosts {
		why := c.verdict(host).Why()
		explanation.Nodes = append(explanation.Nodes, Verdict{
			Node:     host.Name,
			Zone:     host.Zone(),
			Replicas: a.layout.On(host),
			Fits:     c.checks[0].Node(host).Fits(),
			Reason:   why.Code,
			Message:  why.Message,
		})
	}
	return explanation, nil
}

// replicaToExplain returns one of the named workload, though in a group the next move may be another member's.
func (p *planner) replicaToExplain(a *app, w *cluster.Workload, d decision) (victim cluster.Replica, found bool) {
	fullest := topology.OfMember(p.cluster, w, p.Policy.TopologyKeys).Fullest()
	if fullest == nil || !p.anyKnownOrMovable(a) {
		return cluster.Replica{}, false
	}
	if d.pod.Workload == w {
		return d.pod, true
	}
	victims := p.victimsOn(a, fullest)
	return victims[slices.IndexFunc(victims, func(r cluster.Replica) bool { return r.Workload == w })], true
}
