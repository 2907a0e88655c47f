package steering

import (
	"cmp"
	"math"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// Taints returns the nodes to taint, the worst first.
func (f *Forecast) Taints() []*cluster.Host {
	// A lesser gain is better than none, and taints on such nodes may be what lets a worse one win.
	all := f.worstNodes(LesserGain)
	if f.lossWith(all) == nil {
		return all
	}
	return f.worstNodes(NoGain)
}

// urgency is why a node should be tainted, the best reason first.
type urgency int8

const (
	isBad urgency = iota
	// beatsTarget is a node that does not help, and with no taint would beat the target or tie with it.
	beatsTarget
	isSource
	// isUnwanted is any other node, which is tainted in case the estimate of the scores is off.
	isUnwanted
)

// rival is a node that may be tainted.
type rival struct {
	host    *cluster.Host
	urgency urgency
	// replicas is counted only for a node that isUnwanted.
	replicas int
	// lead is the most by which it outscores the target at any moment.
	lead int64
}

// worstNodes returns as many as may be tainted of the nodes whose landing is the given one, or worse.
func (f *Forecast) worstNodes(from Landing) []*cluster.Host {
	var rivals []rival
	for host := range f.highestScoring(f.atOrBelow(from).And(f.taintable)).All() {
		rivals = append(rivals, f.newRival(host))
	}
	slices.SortFunc(rivals, func(a, b rival) int {
		return cmp.Or(cmp.Compare(a.urgency, b.urgency), b.replicas-a.replicas, cmp.Compare(b.lead, a.lead), a.host.Index-b.host.Index)
	})
	var hosts []*cluster.Host
	for _, rival := range rivals[:min(len(rivals), f.move.Limit)] {
		hosts = append(hosts, rival.host)
	}
	return hosts
}

// highestScoring narrows many nodes down to those that can be among the worst: all that hold
// a replica, and the highest scoring of the bad ones, of those that do not help, and of all.
func (f *Forecast) highestScoring(nodes nodeset.Set) nodeset.Set {
	if nodes.Len() <= f.move.Limit {
		return nodes
	}
	kept := nodes.And(f.withReplicas)
	var previous nodeset.Set
	for _, landing := range []Landing{BadNode, NoGain, LesserGain} {
		group := nodes.And(f.atOrBelow(landing))
		if group.Equal(previous) {
			continue
		}
		previous = group
		for _, moment := range f.moments {
			for _, host := range moment.scores.Best(group, f.move.Limit) {
				kept.Add(host)
			}
		}
	}
	return kept
}

func (f *Forecast) newRival(host *cluster.Host) rival {
	r := rival{host: host, lead: math.MinInt64}
	for _, moment := range f.moments {
		if moment.fitting.Has(host) {
			r.lead = max(r.lead, moment.scores.Of(host)-moment.scores.Of(f.move.Target))
		}
	}
	landing := f.landing(host)
	switch {
	case landing == BadNode:
		r.urgency = isBad
	case landing >= NoGain && r.lead >= 0:
		r.urgency = beatsTarget
	case host == f.move.Checks[0].Source:
		r.urgency = isSource
	default:
		r.urgency = isUnwanted
		r.replicas = f.move.Replicas(host)
	}
	return r
}
