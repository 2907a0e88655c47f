package scheduling

import (
	"iter"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// Likeness sorts nodes into classes, so that one node can be judged for a whole class. Two nodes
// are alike until it is told otherwise, so tell it of all that the judgement reads of a node.
type Likeness struct {
	cluster *Cluster
	// sets each hold all of a class or none of it. A singular node is a class by itself.
	sets            []Nodes
	singular, class Nodes
}

// NewLikeness returns one by which all nodes are alike.
func (c *Cluster) NewLikeness() *Likeness {
	l := &Likeness{cluster: c, singular: c.NoNodes(), class: c.NoNodes()}
	if c.Thorough {
		l.singular.Join(c.all)
	}
	return l
}

// Split parts the nodes of each set from the others.
func (l *Likeness) Split(sets ...Nodes) {
	for _, set := range sets {
		same := func(other Nodes) bool { return slices.Equal(set.words, other.words) }
		if !set.Empty() && !same(l.cluster.all) && !slices.ContainsFunc(l.sets, same) {
			l.sets = append(l.sets, set)
		}
	}
}

// SplitAround parts the nodes in a host's domain, those in other domains, and those in none.
func (l *Likeness) SplitAround(level *Level, host *cluster.Host) {
	l.Split(level.Labelled, level.Nodes(level.Of(host)))
}

// SplitByAmount parts domains whose amounts differ, those that have no amount, and the nodes in none.
func SplitByAmount[A comparable](l *Likeness, level *Level, amounts map[Domain]A) {
	sets := map[A]Nodes{}
	for domain, amount := range amounts {
		if _, known := sets[amount]; !known {
			sets[amount] = l.cluster.NoNodes()
		}
		level.addTo(sets[amount], domain)
	}
	l.Split(level.Labelled)
	for _, set := range sets {
		l.Split(set)
	}
}

// Take removes a node's class from a set, and returns what it has removed. That is valid until the next Take.
func (l *Likeness) Take(from Nodes, host *cluster.Host) Nodes {
	if l.singular.Has(host) {
		l.class.Clear()
		l.class.Add(host)
	} else {
		copy(l.class.words, from.words)
		l.class.Remove(l.singular)
		for _, set := range l.sets {
			if set.Has(host) {
				l.class.keep(set)
			} else {
				l.class.Remove(set)
			}
		}
	}
	from.Remove(l.class)
	return l.class
}

// Classes yields the classes among some nodes, each with its first node and in the order of those.
func (l *Likeness) Classes(among Nodes) iter.Seq2[*cluster.Host, Nodes] {
	return func(yield func(*cluster.Host, Nodes) bool) {
		left := among.clone()
		for host := range left.All() {
			if !yield(host, l.Take(left, host)) {
				return
			}
		}
	}
}

// Find returns the first of some nodes that passes a test, or nil.
func (l *Likeness) Find(among Nodes, passes func(*cluster.Host) bool) *cluster.Host {
	for host := range l.Classes(among) {
		if passes(host) {
			return host
		}
	}
	return nil
}

// Where returns a new set of all that pass.
func (l *Likeness) Where(among Nodes, passes func(*cluster.Host) bool) Nodes {
	passed := l.cluster.NoNodes()
	for host, class := range l.Classes(among) {
		if passes(host) {
			passed.Join(class)
		}
	}
	return passed
}
