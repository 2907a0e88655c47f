package planner

import (
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// nodeHealth is what the planner thinks of the nodes, whatever the pod.
type nodeHealth struct {
	// health has, for each host, why it is no target.
	health []reason.Why
	// unhealthy is the hosts for which that is not empty, and byHealth has them by its code.
	unhealthy nodeset.Set
	byHealth  map[reason.Code]nodeset.Set
	spot      nodeset.Set
	// inService is the hosts that are Ready, and neither cordoned nor departing.
	inService nodeset.Set
}

func (p *planner) judgeNodes() {
	p.health = make([]reason.Why, len(p.Cluster.Hosts))
	p.unhealthy = p.cluster.NoNodes()
	p.byHealth = map[reason.Code]nodeset.Set{}
	p.inService = p.cluster.NoNodes()
	p.spot = p.cluster.NodesWhere(func(host *cluster.Host) bool { return host.Spot != "" })
	for _, host := range p.Cluster.Hosts {
		p.judgeNode(host)
	}
}

// judgeNode may be called again for a node that has been closed since.
func (p *planner) judgeNode(host *cluster.Host) {
	if host.InService() && !p.cluster.Closed(host) {
		p.inService.Add(host)
	} else {
		p.inService.Delete(host)
	}
	fault := p.faultOf(host)
	if fault == nil {
		return
	}
	if earlier := p.health[host.Index]; earlier.Blocks() {
		p.byHealth[earlier.Code].Delete(host)
	}
	why := fault.Why()
	p.health[host.Index] = why
	p.unhealthy.Add(host)
	if _, known := p.byHealth[why.Code]; !known {
		p.byHealth[why.Code] = p.cluster.NoNodes()
	}
	p.byHealth[why.Code].Add(host)
}

// faultOf says why a node is no target, whatever a pod tolerates.
func (p *planner) faultOf(host *cluster.Host) fact.Obstacle {
	switch {
	case !host.Ready:
		return fact.NodeNotReady{}
	case host.Removal != "":
		return fact.NodeDeparting{Mark: host.Removal}
	case host.Cordoned || p.cluster.Closed(host):
		return fact.NodeCordoned{}
	case host.Candidate != "" && (host.CandidateUntil.IsZero() || p.before(host.CandidateUntil)):
		return fact.NodeDeparting{Mark: host.Candidate}
	case host.Virtual != "":
		return fact.NodeIsVirtual{Mark: host.Virtual}
	case host.Pressure != "":
		return fact.NodeUnderPressure{Condition: host.Pressure}
	case !p.Policy.Gates() && slices.Contains(p.StuckTaints, host.Name): // A nomination ignores soft taints.
		return fact.NodeHasStaleTaint{}
	case p.settling(host.ReadySince):
		return fact.NodeSettling{Settle: p.Policy.Settle}
	}
	return nil
}

// settling is never true with no settle time, even where a kubelet's clock is ahead.
func (p *planner) settling(since time.Time) bool {
	return p.Policy.Settle > 0 && p.before(since.Add(p.Policy.Settle))
}
