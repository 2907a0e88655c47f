package scheduling

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
)

const wordBits = 64

// Nodes is a set of one cluster's nodes, a bit for each. Like a map, a copy is the same set.
// Add, Join, Remove and Clear change it, and are only for a set of one's own making.
type Nodes struct {
	hosts []*cluster.Host
	words []uint64
}

// NoNodes returns a new, empty set.
func (c *Cluster) NoNodes() Nodes {
	return Nodes{c.Hosts, make([]uint64, (len(c.Hosts)+wordBits-1)/wordBits)}
}

// AllNodes returns a new set of every node.
func (c *Cluster) AllNodes() Nodes { return c.all.clone() }

// NodesWhere asks about every node, so it is for sets that are made once.
func (c *Cluster) NodesWhere(keep func(*cluster.Host) bool) Nodes {
	kept := c.NoNodes()
	for _, host := range c.Hosts {
		if keep(host) {
			kept.Add(host)
		}
	}
	return kept
}

// Has reports whether a node is in the set.
func (n Nodes) Has(host *cluster.Host) bool {
	return n.words[uint(host.Index)/wordBits]>>(uint(host.Index)%wordBits)&1 != 0
}

// Add adds a node, which may be nil.
func (n Nodes) Add(host *cluster.Host) {
	if host != nil {
		n.words[host.Index/wordBits] |= 1 << (host.Index % wordBits)
	}
}

// Join adds the nodes of another set.
func (n Nodes) Join(other Nodes) {
	for i, word := range other.words {
		n.words[i] |= word
	}
}

// Remove removes the nodes of another set.
func (n Nodes) Remove(other Nodes) {
	for i, word := range other.words {
		n.words[i] &^= word
	}
}

// Clear removes all nodes.
func (n Nodes) Clear() { clear(n.words) }

func (n Nodes) keep(other Nodes) {
	for i, word := range other.words {
		n.words[i] &= word
	}
}

func (n Nodes) clone() Nodes { return Nodes{n.hosts, slices.Clone(n.words)} }

// And returns a new set of the nodes that are in both.
func (n Nodes) And(other Nodes) Nodes {
	both := n.clone()
	both.keep(other)
	return both
}

// Minus returns a new set of the nodes that the other lacks.
func (n Nodes) Minus(other Nodes) Nodes {
	rest := n.clone()
	rest.Remove(other)
	return rest
}

// Len counts the nodes.
func (n Nodes) Len() (count int) {
	for _, word := range n.words {
		count += bits.OnesCount64(word)
	}
	return count
}

// Within reports whether another set has all of these nodes.
func (n Nodes) Within(other Nodes) bool {
	for i, word := range n.words {
		if word&^other.words[i] != 0 {
			return false
		}
	}
	return true
}

// Meets reports whether the sets have a node in common.
func (n Nodes) Meets(other Nodes) bool {
	for i, word := range n.words {
		if word&other.words[i] != 0 {
			return true
		}
	}
	return false
}

// Empty reports whether there is no node.
func (n Nodes) Empty() bool { return n.First() == nil }

// First returns the first node by name, or nil.
func (n Nodes) First() *cluster.Host { return n.next(0) }

// next returns the first node from an index on, or nil.
func (n Nodes) next(index int) *cluster.Host {
	if index >= len(n.hosts) {
		return nil
	}
	first, skipped := index/wordBits, uint64(1)<<(index%wordBits)-1
	for i, word := range n.words[first:] {
		if word &^= skipped; word != 0 {
			return n.hosts[(first+i)*wordBits+bits.TrailingZeros64(word)]
		}
		skipped = 0
	}
	return nil
}

// All yields the nodes by name. One that is removed meanwhile is left out.
func (n Nodes) All() iter.Seq[*cluster.Host] { return n.From(0) }

// From is All, but starts at an index and goes round.
func (n Nodes) From(start int) iter.Seq[*cluster.Host] {
	return func(yield func(*cluster.Host) bool) {
		for _, span := range [][2]int{{start, len(n.hosts)}, {0, start}} {
			for host := n.next(span[0]); host != nil && host.Index < span[1]; host = n.next(host.Index + 1) {
				if !yield(host) {
					return
				}
			}
		}
	}
}

// lowest returns up to count of some nodes, by a key for each host and then by name.
func lowest[K cmp.Ordered](nodes Nodes, keys []K, count int) []*cluster.Host {
	hosts := make([]*cluster.Host, 0, min(count, nodes.Len()))
	var limit K
	for i, word := range nodes.words {
		for ; word != 0; word &= word - 1 {
			index := i*wordBits + bits.TrailingZeros64(word)
			if len(hosts) < count {
				hosts = append(hosts, nil)
			} else if keys[index] >= limit {
				continue
			}
			place := len(hosts) - 1
			for ; place > 0 && keys[hosts[place-1].Index] > keys[index]; place-- {
				hosts[place] = hosts[place-1]
			}
			hosts[place] = nodes.hosts[index]
			limit = keys[hosts[len(hosts)-1].Index]
		}
	}
	return hosts
}
