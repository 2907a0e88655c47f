package scaledown

import (
	"maps"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// zoneWeight makes any difference between zones outweigh all those between nodes.
const zoneWeight = 1 << 24

// choice is some of the tied pods. It is made of two other choices, or lists its pods.
type choice struct {
	// crowding sums the squares of the pods that each node and zone would have.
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

// worstChoice returns the certain pods with count of the tied ones: those that leave the zones, and then the nodes, most crowded.
func (r *ranker) worstChoice(certain, tied []*cluster.Pod, count int) []*cluster.Pod {
	zones := map[string]map[string]*podsAt{}
	nodeOf := func(pod *cluster.Pod) *podsAt {
		place := r.placeOf(pod)
		if zones[place.Zone] == nil {
			zones[place.Zone] = map[string]*podsAt{}
		}
		if zones[place.Zone][place.Node] == nil {
			zones[place.Zone][place.Node] = &podsAt{}
		}
		return zones[place.Zone][place.Node]
	}
	for _, pod := range certain {
		nodeOf(pod).certain++
	}
	for _, pod := range tied {
		node := nodeOf(pod)
		node.tied = append(node.tied, pod)
	}

	worst := worstChoices{{}}
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		worst = worst.with(worstInZone(zones[zone]))
	}
	return worst[count].appendTo(slices.Clone(certain))
}

func worstInZone(nodes map[string]*podsAt) worstChoices {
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
		each.crowding += zoneWeight * square(certain+size)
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
