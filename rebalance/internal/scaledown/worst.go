package scaledown

import (
	"maps"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/internal/topology"
)

// domainWeight makes any difference between domains, such as zones, outweigh all those between nodes.
const domainWeight = 1 << 24

// choice is some of the tied pods. It is made of two other choices, or lists its pods.
type choice struct {
	// crowding sums the squares of the pods that each node and domain would have.
	crowding int64
	parts    []*choice
	pods     []*cluster.Pod
}

// worstChoices has the most crowded choice of each size, from 0 on.
type worstChoices []*choice

// podsAt are the pods of one node.
type podsAt struct {
	certain int
	tied    []*cluster.Pod
}

// worstChoice returns the certain pods with count of the tied ones. It tries each level above the node, and takes the worst.
func (r *ranker) worstChoice(w *cluster.Workload, certain, tied []*cluster.Pod, count int) []*cluster.Pod {
	levels := topology.OfMember(r.cluster, w, r.Policy.TopologyKeys).Levels()
	zones, further := levels[1], levels[2:]
	worst := r.mostCrowdedAt(zones.Level, certain, tied, count)
	for _, level := range further {
		other := r.mostCrowdedAt(level.Level, certain, tied, count)
		if !r.isAsGood(w, other, worst) {
			worst = other
		}
	}
	return worst
}

// mostCrowdedAt takes the tied pods that leave a level's domains, and then the nodes, most crowded.
func (r *ranker) mostCrowdedAt(level *nodeset.Level, certain, tied []*cluster.Pod, count int) []*cluster.Pod {
	domains := map[nodeset.Domain]map[string]*podsAt{}
	nodeOf := func(pod *cluster.Pod) *podsAt {
		domain := nodeset.Nowhere
		if host := r.Cluster.Host(pod.Node); host != nil {
			domain = level.Of(host)
		}
		if domains[domain] == nil {
			domains[domain] = map[string]*podsAt{}
		}
		if domains[domain][pod.Node] == nil {
			domains[domain][pod.Node] = &podsAt{}
		}
		return domains[domain][pod.Node]
	}
	for _, pod := range certain {
		nodeOf(pod).certain++
	}
	for _, pod := range tied {
		node := nodeOf(pod)
		node.tied = append(node.tied, pod)
	}

	worst := worstChoices{{}}
	for _, domain := range slices.Sorted(maps.Keys(domains)) {
		worst = worst.with(worstInDomain(domains[domain]))
	}
	return worst[count].appendTo(slices.Clone(certain))
}

func worstInDomain(nodes map[string]*podsAt) worstChoices {
	worst := worstChoices{{}}
	certain := 0
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		node := nodes[name]
		certain += node.certain
		var onNode worstChoices
		for size := range len(node.tied) + 1 {
			onNode = append(onNode, &choice{crowding: square(node.certain + size), pods: node.tied[:size]})
		}
		worst = worst.with(onNode)
	}
	for size, each := range worst {
		each.crowding += domainWeight * square(certain+size)
	}
	return worst
}

// with combines the choices from two sets of nodes.
func (first worstChoices) with(second worstChoices) worstChoices {
	combined := make(worstChoices, len(first)+len(second)-1)
	for i, a := range first {
		for j, b := range second {
			crowding := a.crowding + b.crowding
			if combined[i+j] == nil || crowding > combined[i+j].crowding {
				combined[i+j] = &choice{crowding: crowding, parts: []*choice{a, b}}
			}
		}
	}
	return combined
}

func (c *choice) appendTo(pods []*cluster.Pod) []*cluster.Pod {
	for _, part := range c.parts {
		pods = part.appendTo(pods)
	}
	return append(pods, c.pods...)
}

func square(n int) int64 { return int64(n) * int64(n) }
