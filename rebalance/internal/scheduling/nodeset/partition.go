package nodeset

import (
	"iter"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// Partition sorts nodes into classes, so that one node can be judged for a whole class. Two nodes
// share a class until a split separates them, so split by everything that the judgement reads of a node.
type Partition struct {
	all Set
	// splits each hold all of a class or none of it.
	splits []Set
	// isolated nodes are each a class of their own.
	isolated Set
	// taken is the memory in which Take returns its result.
	taken Set
}

// NewPartition returns a partition of all of a cluster's nodes, with a single class.
func NewPartition(all Set) *Partition {
	return &Partition{all: all, isolated: None(all.hosts), taken: None(all.hosts)}
}

// Split separates the nodes of each set from the others.
func (p *Partition) Split(sets ...Set) {
	for _, set := range sets {
		if !set.Empty() && !set.Equal(p.all) && !slices.ContainsFunc(p.splits, set.Equal) {
			p.splits = append(p.splits, set)
		}
	}
}

// Sets returns the sets by which the nodes were split, so that another partition can be split alike.
func (p *Partition) Sets() []Set { return p.splits }

// Isolate makes a node, which may be nil, a class of its own.
func (p *Partition) Isolate(host *cluster.Host) { p.isolated.Add(host) }

// IsolateAll makes each node of a set a class of its own.
func (p *Partition) IsolateAll(nodes Set) { p.isolated.Join(nodes) }

// SplitAround separates the nodes in a host's domain, those in other domains, and those in none.
func (p *Partition) SplitAround(level *Level, host *cluster.Host) {
	p.Split(level.Labelled, level.Nodes(level.Of(host)))
}

// SplitByAmount separates domains whose amounts differ, those that have no amount, and the nodes in none.
func SplitByAmount[A comparable](p *Partition, level *Level, amounts map[Domain]A) {
	sets := map[A]Set{}
	for domain, amount := range amounts {
		if _, known := sets[amount]; !known {
			sets[amount] = None(level.hosts)
		}
		level.AddTo(sets[amount], domain)
	}
	p.Split(level.Labelled)
	for _, set := range sets {
		p.Split(set)
	}
}

// Take removes a node's class from a set, and returns what it has removed. That is valid until the next Take.
func (p *Partition) Take(from Set, host *cluster.Host) Set {
	class := p.taken
	class.Clear()
	if p.isolated.Has(host) {
		class.Add(host)
	} else {
		class.Join(from)
		class.Remove(p.isolated)
		for _, set := range p.splits {
			if set.Has(host) {
				class.Keep(set)
			} else {
				class.Remove(set)
			}
		}
	}
	from.Remove(class)
	return class
}

// Classes yields the classes among some nodes, each with its first node and in the order of those.
// A class is valid until the next one is yielded.
func (p *Partition) Classes(among Set) iter.Seq2[*cluster.Host, Set] {
	return func(yield func(*cluster.Host, Set) bool) {
		left := among.Clone()
		for host := range left.All() {
			if !yield(host, p.Take(left, host)) {
				return
			}
		}
	}
}

// Find returns the first of some nodes that passes a test, or nil.
func (p *Partition) Find(among Set, passes func(*cluster.Host) bool) *cluster.Host {
	for host := range p.Classes(among) {
		if passes(host) {
			return host
		}
	}
	return nil
}

// Where returns a new set of those among some nodes that pass a test.
func (p *Partition) Where(among Set, passes func(*cluster.Host) bool) Set {
	passed := None(among.hosts)
	for host, class := range p.Classes(among) {
		if passes(host) {
			passed.Join(class)
		}
	}
	return passed
}
