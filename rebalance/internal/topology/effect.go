package topology

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// Effect is what the move of one replica does to a layout.
type Effect struct {
	// Gain sums, over the levels that gain, how many more replicas the source has than the target.
	Gain int
	// Harmed is a level at which the move makes things worse, or nil.
	Harmed *Level
	// PartsNode is true if it gains at the level of nodes.
	PartsNode bool
	// LeavesLevel is true if the target lacks a topology label that the source has.
	LeavesLevel bool
}

// Helps reports whether the move gains at some level, and harms none.
func (e Effect) Helps() bool { return e.Gain > 0 && e.Harmed == nil }

// Effect judges the move of a replica that is counted on one node to another.
func (l *Layout) Effect(from, to *cluster.Host) Effect {
	var e Effect
	if l.LeavesZone(from, to) {
		return e
	}
	for i := range l.levels {
		level := &l.levels[i]
		source, target := level.Of(from), level.Of(to)
		switch {
		case source == target || source == nodeset.Nowhere:
		case target == nodeset.Nowhere:
			e.LeavesLevel = true
		case level.counts[target] >= level.counts[source]:
			e.Harmed = level
		default:
			gain := level.gain(level.counts[source], level.counts[target], l.total)
			e.Gain += gain
			if i == nodeLevel && gain > 0 {
				e.PartsNode = true
			}
		}
	}
	// With two levels that only some nodes have, a replica could go round in a
	// circle, gaining at one while the other cannot see it.
	if e.LeavesLevel && !e.PartsNode {
		e.Gain = 0
	}
	return e
}

// LeavesZone reports whether a move takes a replica out of a zone in which it is meant to stay.
func (l *Layout) LeavesZone(from, to *cluster.Host) bool {
	return l.keepsZone && from.Zone() != to.Zone()
}

// Neighbours is the other replicas that one would find around it on a node.
type Neighbours struct {
	OnNode int
	// InDomains sums those in the node's zone and further domains.
	InDomains int
	// Unlabelled is true if the node lacks a topology label that others have, so that InDomains leaves a level out.
	Unlabelled bool
}

// Neighbours counts them for a replica that is counted on one node, and moves to another.
func (l *Layout) Neighbours(from, to *cluster.Host) Neighbours {
	var n Neighbours
	for i := range l.levels {
		level := &l.levels[i]
		if level.Of(to) == nodeset.Nowhere {
			n.Unlabelled = n.Unlabelled || len(level.Names) > 0
			continue
		}
		others := level.Around(to)
		if level.Of(to) == level.Of(from) {
			others--
		}
		if i == nodeLevel {
			n.OnNode = others
		} else {
			n.InDomains += others
		}
	}
	return n
}

// Imbalance is two domains of one level, with their replicas.
type Imbalance struct {
	Fuller, Emptier     Place
	InFuller, InEmptier int
}

// Imbalances returns one for each level at which a move gains.
func (l *Layout) Imbalances(from, to *cluster.Host) []Imbalance {
	var imbalances []Imbalance
	for i := range l.levels {
		level := &l.levels[i]
		source, target := level.Around(from), level.Around(to)
		if level.Of(to) != nodeset.Nowhere && level.gain(source, target, l.total) > 0 {
			imbalances = append(imbalances, Imbalance{Fuller: level.PlaceOf(from), Emptier: level.PlaceOf(to), InFuller: source, InEmptier: target})
		}
	}
	return imbalances
}

// NodeTolerance is the largest difference that is left alone between a node's replicas and another's.
func (l *Layout) NodeTolerance(host *cluster.Host) int {
	return l.levels[nodeLevel].tolerance(l.On(host), l.total)
}

// Source is a node with replicas, and the most that a move from it could gain.
type Source struct {
	*cluster.Host
	MaxGain int
}

// Sources returns the nodes from which a move might gain, the fullest first. CanGain is the exact test.
func (l *Layout) Sources() []Source {
	fewest := make([]int, len(l.levels))
	for i := range l.levels {
		fewest[i] = l.levels[i].fewest()
	}
	var sources []Source
	for node := range l.levels[nodeLevel].counts {
		source := Source{Host: l.cluster.Hosts[node]}
		for i := range l.levels {
			level := &l.levels[i]
			source.MaxGain += level.gain(level.Around(source.Host), fewest[i], l.total)
		}
		if source.MaxGain > 0 {
			sources = append(sources, source)
		}
	}
	slices.SortFunc(sources, func(a, b Source) int { return l.CompareFullness(a.Host, b.Host) })
	return sources
}

// CanGain reports whether a move from a node to any other would help, whether or not the pod could run there.
func (l *Layout) CanGain(from *cluster.Host) bool { return l.FirstTarget(from, Effect.Helps) != nil }

// CanImprove reports whether CanGain holds for any node.
func (l *Layout) CanImprove() bool {
	return slices.ContainsFunc(l.Sources(), func(source Source) bool { return l.CanGain(source.Host) })
}

// FirstTarget returns the first node to which a move has an effect that passes a test, or nil.
func (l *Layout) FirstTarget(from *cluster.Host, passes func(Effect) bool) *cluster.Host {
	classes := l.cluster.NewPartition()
	l.Distinguish(classes, from)
	return classes.Find(l.cluster.AllNodes(), func(to *cluster.Host) bool { return passes(l.Effect(from, to)) })
}

// Distinguish separates all nodes that differ in Effect or Neighbours for a move from one node.
func (l *Layout) Distinguish(classes *nodeset.Partition, from *cluster.Host) {
	for i := range l.levels {
		l.levels[i].Distinguish(classes, from)
	}
	if l.keepsZone {
		classes.Split(l.levels[zoneLevel].Named(""))
	}
}

// Distinguish is Layout.Distinguish for one level.
func (v *Level) Distinguish(classes *nodeset.Partition, from *cluster.Host) {
	classes.SplitAround(v.Level, from)
	nodeset.SplitByAmount(classes, v.Level, v.counts)
}
