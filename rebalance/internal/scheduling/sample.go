package scheduling

import (
	"cmp"
	"iter"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

const (
	// smallestSample is how many nodes that fit the scheduler scores at least.
	smallestSample = 100
	// sampleStarts is how many evenly spaced places stand for all at which a sample can begin.
	sampleStarts = 32
)

// sampleSize is how many nodes that fit the scheduler looks for before it scores them:
// half of a small cluster, and a twentieth of a huge one.
func sampleSize(nodes int) int {
	percent := max(5, 50-nodes/125)
	return max(smallestSample, nodes*percent/100)
}

// Sample is one selection of the nodes that fit, which the scheduler would score.
type Sample struct {
	// It has the first size nodes that fit, going round order from start.
	order       []*cluster.Host
	start, size int
	fitting     nodeset.Set
}

// Samples returns equally likely selections of the nodes that fit, of which the scheduler scores one. It goes
// round the nodes from wherever the last pod left it, and stops when it has enough. If few fit, the only sample is all of them.
func (c *Cluster) Samples(fitting nodeset.Set) Samples {
	size := sampleSize(len(c.Hosts))
	if count := fitting.Len(); count <= size {
		return Samples{Count: 1, first: Sample{order: slices.Collect(fitting.All()), size: count, fitting: fitting}}
	}
	return Samples{Count: sampleStarts, first: Sample{order: c.searchOrder(), size: size, fitting: fitting}}
}

// Samples are Count samples that differ only in where they start.
type Samples struct {
	Count int
	first Sample
}

// At returns one of them, from 0 on.
func (s Samples) At(i int) Sample {
	sample := s.first
	sample.start = i * len(sample.order) / s.Count
	return sample
}

// Nodes yields the nodes in the order in which the scheduler finds them.
func (s Sample) Nodes() iter.Seq[*cluster.Host] {
	return func(yield func(*cluster.Host) bool) {
		found := 0
		for turn := s.start; found < s.size; turn++ {
			host := s.order[turn%len(s.order)]
			if !s.fitting.Has(host) {
				continue
			}
			if !yield(host) {
				return
			}
			found++
		}
	}
}

// searchOrder is the order in which the scheduler tries nodes: one from each zone in turn. Within a zone
// it goes by when it learnt of a node, which is by name for those that were there when it started.
func (c *Cluster) searchOrder() []*cluster.Host {
	if c.order != nil {
		return c.order
	}
	zones := c.Zones()
	turn := make([]int, len(c.Hosts))
	seen := map[nodeset.Domain]int{}
	for i, host := range c.Hosts {
		turn[i] = seen[zones.Of(host)]
		seen[zones.Of(host)]++
	}
	c.order = slices.Clone(c.Hosts)
	slices.SortFunc(c.order, func(a, b *cluster.Host) int {
		return cmp.Or(turn[a.Index]-turn[b.Index], cmp.Compare(zones.Of(a), zones.Of(b)))
	})
	return c.order
}
