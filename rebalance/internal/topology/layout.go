// Package topology says how well a workload's replicas are spread over nodes, zones
// and other domains, and what a move would gain. It knows nothing else about a pod.
package topology

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// Layout counts replicas at each level: the node, the zone, and any further topology keys.
type Layout struct {
	cluster *scheduling.Cluster
	// extraKeys are the topology keys that count for every workload, besides node and zone.
	extraKeys []string
	// levels starts with the node and the zone.
	levels []Level
	total  int
	// keepsZone is true for a member of a group that is meant to stay in its zone.
	keepsZone bool
}

// The places of the two levels that every layout has.
const (
	nodeLevel = iota
	zoneLevel
)

// Empty returns a layout that is yet to be counted. The keys name levels besides
// the node, the zone and those of a workload's topologySpreadConstraints.
func Empty(c *scheduling.Cluster, keys []string) *Layout { return &Layout{cluster: c, extraKeys: keys} }

// Of counts the replicas of a workload's SpreadUnit, where the cluster now has them.
func Of(c *scheduling.Cluster, w *cluster.Workload, keys []string) *Layout {
	l := Empty(c, keys)
	l.Recount(w)
	return l
}

// OfMember is Of for one workload's own replicas, whatever its group.
func OfMember(c *scheduling.Cluster, w *cluster.Workload, keys []string) *Layout {
	l := Empty(c, keys)
	l.RecountMember(w)
	return l
}

// Recount makes this the layout of another workload. It reuses the memory, for a caller that looks at thousands.
func (l *Layout) Recount(w *cluster.Workload) {
	l.count(w.SpreadUnit().Members)
	l.keepsZone = w.KeepsZone()
}

// RecountMember is to OfMember what Recount is to Of.
func (l *Layout) RecountMember(w *cluster.Workload) {
	l.count([]*cluster.Workload{w})
	l.keepsZone = false
}

func (l *Layout) count(members []*cluster.Workload) {
	l.levels = l.levels[:0]
	l.total = 0
	l.level(nodeset.EachNode)
	l.level(corev1.LabelTopologyZone)
	for _, key := range l.extraKeys {
		l.level(key)
	}
	for _, member := range members {
		if len(member.Replicas) == 0 {
			continue
		}
		for _, skew := range member.Replicas[0].Skews {
			l.level(skew.Key).limitSkew(skew.Max)
		}
	}
	for _, member := range members {
		for _, pod := range member.Replicas {
			l.Add(l.cluster.HostOf(pod), 1)
		}
	}
}

// level returns the level of a key, and adds it if it is new.
func (l *Layout) level(key string) *Level {
	key = levelKey(key)
	for i := range l.levels {
		if l.levels[i].Key == key {
			return &l.levels[i]
		}
	}
	// Past its length, the slice may still hold a level of an earlier count.
	last := len(l.levels)
	l.levels = slices.Grow(l.levels, 1)[:last+1]
	level := &l.levels[last]
	if key == corev1.LabelTopologyZone {
		level.reset(l.cluster.Zones())
	} else {
		level.reset(l.cluster.Level(key))
	}
	return level
}

// levelKey gives one key to all topology keys that mean the node, and one to all that mean the zone.
func levelKey(key string) string {
	switch {
	case key == corev1.LabelHostname:
		return nodeset.EachNode
	case mark.IsZoneKey(key):
		return corev1.LabelTopologyZone
	default:
		return key
	}
}

// Add counts n more replicas on a node, or fewer if n is negative. A nil node changes nothing.
func (l *Layout) Add(host *cluster.Host, n int) {
	if host == nil {
		return
	}
	l.total += n
	for i := range l.levels {
		l.levels[i].add(host, n)
	}
}

// Move counts one replica on another node.
func (l *Layout) Move(from, to *cluster.Host) {
	l.Add(from, -1)
	l.Add(to, 1)
}

// Levels returns the node level, the zone level, and then the others.
func (l *Layout) Levels() []Level { return l.levels }

// Total is the number of replicas that are on a node.
func (l *Layout) Total() int { return l.total }

// On returns the number of replicas on a node.
func (l *Layout) On(host *cluster.Host) int { return l.levels[nodeLevel].Around(host) }

// KeepsZone reports whether the workload is meant to stay in its zone.
func (l *Layout) KeepsZone() bool { return l.keepsZone }

// Hosts returns the nodes that have a replica, in no order.
func (l *Layout) Hosts() []*cluster.Host {
	counts := l.levels[nodeLevel].counts
	hosts := make([]*cluster.Host, 0, len(counts))
	for node := range counts {
		hosts = append(hosts, l.cluster.Hosts[node])
	}
	return hosts
}

// OnOneNode reports whether there are several replicas, and one node has them all.
func (l *Layout) OnOneNode() bool { return l.total > 1 && len(l.levels[nodeLevel].counts) == 1 }

// SharesANode reports whether any two replicas are on the same node.
func (l *Layout) SharesANode() bool { return len(l.levels[nodeLevel].counts) < l.total }

// IsSpread reports whether no replicas share a node, and no move could gain at any level.
func (l *Layout) IsSpread() bool {
	if l.SharesANode() {
		return false
	}
	for i := zoneLevel; i < len(l.levels); i++ {
		level := &l.levels[i]
		_, most := level.fullest()
		if level.gain(most, level.fewest(), l.total) > 0 {
			return false
		}
	}
	return true
}

// CompareFullness puts first the node with more replicas, then the one whose zone and other domains have more, then by name.
func (l *Layout) CompareFullness(a, b *cluster.Host) int {
	for i := range l.levels {
		if order := l.levels[i].Around(b) - l.levels[i].Around(a); order != 0 {
			return order
		}
	}
	return a.Index - b.Index
}

// Fullest returns the first node by CompareFullness, or nil if there is no replica.
func (l *Layout) Fullest() *cluster.Host {
	if l.total == 0 {
		return nil
	}
	return slices.MinFunc(l.Hosts(), l.CompareFullness)
}

// Crowding is the chance in a million that two replicas share a domain, summed over the levels.
func (l *Layout) Crowding() int {
	sharing := 0
	for _, level := range l.levels {
		for _, count := range level.counts {
			sharing += count * (count - 1)
		}
	}
	pairs := max(1, l.total*(l.total-1))
	return int(1e6 * int64(sharing) / int64(pairs))
}

// MajorityIn returns the node, or else the zone, whose loss would leave fewer replicas than a majority.
func (l *Layout) MajorityIn(majority int) (place Place, found bool) {
	if majority == 0 || l.total < majority {
		return Place{}, false
	}
	for _, level := range l.levels[:zoneLevel+1] {
		domain, count := level.fullest()
		if len(level.Names) > 1 && l.total-count < majority {
			return level.place(domain), true
		}
	}
	return Place{}, false
}
