// Package nodeset answers questions about thousands of nodes without visiting each. A Set holds
// nodes as bits, a Level groups them by a label, a Partition lets one node stand for all that are
// like it, and Amounts finds those that have enough of something.
package nodeset

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
)

const wordBits = 64

// Set is a set of one cluster's nodes, a bit for each. Like a map, a copy is the same set.
// Add, Delete, Join, Keep, Remove and Clear change it, so call them only on a set that you made or cloned.
type Set struct {
	hosts []*cluster.Host
	words []uint64
}

// None returns a new, empty set that can hold any of a snapshot's hosts.
func None(hosts []*cluster.Host) Set {
	return Set{hosts: hosts, words: make([]uint64, (len(hosts)+wordBits-1)/wordBits)}
}

// Has reports whether a node is in the set.
func (s Set) Has(host *cluster.Host) bool {
	index := uint(host.Index)
	return s.words[index/wordBits]&(1<<(index%wordBits)) != 0
}

// Indexes is a set that refers to no snapshot. It holds for every snapshot that has the same nodes.
type Indexes []uint64

// Indexes returns a copy of the set that can be kept beyond its snapshot.
func (s Set) Indexes() Indexes { return slices.Clone(s.words) }

// Has reports whether a node is in the set.
func (i Indexes) Has(host *cluster.Host) bool { return Set{words: i}.Has(host) }

// Add adds a node, which may be nil.
func (s Set) Add(host *cluster.Host) {
	if host != nil {
		s.words[host.Index/wordBits] |= 1 << (host.Index % wordBits)
	}
}

// Delete removes a node.
func (s Set) Delete(host *cluster.Host) {
	s.words[host.Index/wordBits] &^= 1 << (host.Index % wordBits)
}

// Join adds the nodes of another set.
func (s Set) Join(other Set) {
	for i, word := range other.words {
		s.words[i] |= word
	}
}

// Keep removes the nodes that another set lacks.
func (s Set) Keep(other Set) {
	for i, word := range other.words {
		s.words[i] &= word
	}
}

// Remove removes the nodes of another set.
func (s Set) Remove(other Set) {
	for i, word := range other.words {
		s.words[i] &^= word
	}
}

// Clear removes all nodes.
func (s Set) Clear() { clear(s.words) }

// Clone returns a new set of the same nodes.
func (s Set) Clone() Set { return Set{hosts: s.hosts, words: slices.Clone(s.words)} }

// And returns a new set of the nodes that are in both.
func (s Set) And(other Set) Set {
	both := s.Clone()
	both.Keep(other)
	return both
}

// Minus returns a new set of the nodes that the other lacks.
func (s Set) Minus(other Set) Set {
	rest := s.Clone()
	rest.Remove(other)
	return rest
}

// Len counts the nodes.
func (s Set) Len() int {
	count := 0
	for _, word := range s.words {
		count += bits.OnesCount64(word)
	}
	return count
}

// Equal reports whether two sets have the same nodes.
func (s Set) Equal(other Set) bool { return slices.Equal(s.words, other.words) }

// Within reports whether another set has all of these nodes.
func (s Set) Within(other Set) bool {
	for i, word := range s.words {
		if word&^other.words[i] != 0 {
			return false
		}
	}
	return true
}

// Meets reports whether the sets have a node in common.
func (s Set) Meets(other Set) bool {
	for i, word := range s.words {
		if word&other.words[i] != 0 {
			return true
		}
	}
	return false
}

// Empty reports whether there is no node.
func (s Set) Empty() bool { return s.First() == nil }

// First returns the first node by name, or nil.
func (s Set) First() *cluster.Host { return s.next(0) }

// next returns the first node from an index on, or nil.
func (s Set) next(index int) *cluster.Host {
	if index >= len(s.hosts) {
		return nil
	}
	earlier := uint64(1)<<(index%wordBits) - 1
	for i := index / wordBits; i < len(s.words); i++ {
		word := s.words[i] &^ earlier
		if word != 0 {
			return s.hosts[i*wordBits+bits.TrailingZeros64(word)]
		}
		earlier = 0
	}
	return nil
}

// All yields the nodes by name. One that is removed meanwhile is left out.
func (s Set) All() iter.Seq[*cluster.Host] { return s.From(0) }

// From is like All, but starts at an index and wraps around.
func (s Set) From(start int) iter.Seq[*cluster.Host] {
	return func(yield func(*cluster.Host) bool) {
		for host := s.next(start); host != nil; host = s.next(host.Index + 1) {
			if !yield(host) {
				return
			}
		}
		for host := s.next(0); host != nil && host.Index < start; host = s.next(host.Index + 1) {
			if !yield(host) {
				return
			}
		}
	}
}

// Lowest returns up to count of a set's nodes, sorted by key and then by name. keys has an entry for each host.
func Lowest[K cmp.Ordered](nodes Set, keys []K, count int) []*cluster.Host {
	lowest := make([]*cluster.Host, 0, min(count, nodes.Len()))
	var highestKept K
	for i, word := range nodes.words {
		for ; word != 0; word &= word - 1 {
			index := i*wordBits + bits.TrailingZeros64(word)
			if len(lowest) < count {
				lowest = append(lowest, nil)
			} else if keys[index] >= highestKept {
				continue
			}
			// An insertion sort, which drops the last node of a full list.
			place := len(lowest) - 1
			for ; place > 0 && keys[lowest[place-1].Index] > keys[index]; place-- {
				lowest[place] = lowest[place-1]
			}
			lowest[place] = nodes.hosts[index]
			highestKept = keys[lowest[len(lowest)-1].Index]
		}
	}
	return lowest
}
