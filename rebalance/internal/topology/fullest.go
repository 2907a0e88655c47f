package topology

import (
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// OfPods is Of for just the given pods, which are on nodes. The workload's topologySpreadConstraints still say what is tolerated.
func OfPods(c *scheduling.Cluster, w *cluster.Workload, pods []*cluster.Pod) *Layout {
	l := Of(c, w, nil)
	for _, host := range l.Hosts() {
		l.Add(host, -l.On(host))
	}
	for _, pod := range pods {
		l.Add(c.HostOf(pod), 1)
	}
	return l
}

// Fullest is the node or zone with the most replicas. Of equally full ones it is the first by name.
type Fullest struct {
	Place
	// Count is how many replicas it has of the Total. It is 0 if no replica is in any zone.
	Count, Total int

	level  *Level
	domain nodeset.Domain
}

// FullestNode returns the node with the most replicas.
func (l *Layout) FullestNode() Fullest { return l.fullestAt(&l.levels[nodeLevel]) }

// FullestZone returns the zone with the most replicas.
func (l *Layout) FullestZone() Fullest { return l.fullestAt(&l.levels[zoneLevel]) }

func (l *Layout) fullestAt(level *Level) Fullest {
	fullest := Fullest{Total: l.total, level: level}
	for domain, count := range level.counts {
		place := level.place(domain)
		if count > fullest.Count || count == fullest.Count && place.Name < fullest.Name {
			fullest.Place = place
			fullest.Count = count
			fullest.domain = domain
		}
	}
	return fullest
}

// HasAll reports whether every replica is there.
func (f Fullest) HasAll() bool { return f.Count == f.Total }

// Contains reports whether a node is the place, or is in it.
func (f Fullest) Contains(host *cluster.Host) bool {
	return f.Count > 0 && f.level.Of(host) == f.domain
}

// Emptier returns the nodes to which a move from the place would gain at its level.
func (f Fullest) Emptier() nodeset.Set {
	if f.level.gain(f.Count, 0, f.Total) == 0 {
		return f.level.Nodes()
	}
	var full []nodeset.Domain
	for domain, count := range f.level.counts {
		if f.level.gain(f.Count, count, f.Total) == 0 {
			full = append(full, domain)
		}
	}
	return f.level.Labelled.Minus(f.level.Nodes(full...))
}
