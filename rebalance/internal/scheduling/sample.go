package scheduling

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

const (
	// smallestSample is how many nodes that fit the scheduler scores at least.
	smallestSample = 100
	// starts is how many places of the ring stand for all at which a sample can begin.
	starts = 32
	// stride takes the starts in an order in which the first few are far apart.
	stride = 13
)

// sampleSize is how many nodes that fit the scheduler looks for: half of a small cluster, and a twentieth of a huge one.
func sampleSize(nodes int) int {
	return max(smallestSample, nodes*max(5, 50-nodes/125)/100)
}

// schedulersOrder takes one node from each zone in turn. Within a zone the scheduler goes
// by when it learnt of a node, which is by name for those that were there when it started.
func (c *Cluster) schedulersOrder() []*cluster.Host {
	zones, turn, seen := c.Level(corev1.LabelTopologyZone), make([]int, len(c.Hosts)), map[nodeset.Domain]int{}
	for i, host := range c.Hosts {
		turn[i] = seen[zones.Of(host)]
		seen[zones.Of(host)]++
	}
	ring := slices.Clone(c.Hosts)
	slices.SortFunc(ring, func(a, b *cluster.Host) int {
		return cmp.Or(turn[a.Index]-turn[b.Index], cmp.Compare(zones.Of(a), zones.Of(b)))
	})
	return ring
}

// Draw is some of the equally likely samples that the scheduler may take at one moment.
type Draw struct {
	Samples []Sample
	Of      int
}

// Draws yields what the scheduler may compare at each moment: first one sample, then more, then all. In a large cluster it goes on round
// the ring from where the last pod left it, and stops when it has enough nodes. Of nodes that differ only in their resources, and that
// alike does not part, a sample holds only the best few. The scorer serves one such loop at a time.
func (s *Scorer) Draws(checks []*Check, alike *nodeset.Partition, few int) iter.Seq[[]Draw] {
	return func(yield func([]Draw) bool) {
		s.priced.Clear()
		draws, samplers, most := make([]Draw, len(checks)), make([]func(start int) Sample, len(checks)), 1
		for i, check := range checks {
			samplers[i], draws[i].Of = s.For(check).sampler(alike, few)
			most = max(most, draws[i].Of)
		}
		for _, count := range []int{1, starts / 4, starts} {
			for i := range draws {
				for d := &draws[i]; len(d.Samples) < min(count, d.Of); {
					d.Samples = append(d.Samples, samplers[i](len(d.Samples)*stride%starts))
				}
			}
			if !yield(draws) || count == most {
				return
			}
		}
	}
}

// sampler returns how to take the sample that begins at one of the starts, and how many there are.
func (g *Scoring) sampler(alike *nodeset.Partition, few int) (func(start int) Sample, int) {
	s := g.scorer
	g.Distinguish(alike)
	alike.IsolateAll(g.singularNodes(alike, nil))
	fitting := alike.Where(g.selects, func(host *cluster.Host) bool { return g.Node(host).Fits() })
	size, count := sampleSize(len(s.ring)), starts
	if fitting.Len() <= size {
		size, count = fitting.Len(), 1
	}
	rate := g.rater(fitting, size)
	return func(start int) (sample Sample) {
		nodes := g.cluster.NoNodes()
		for turn, found := start*len(s.ring)/starts, 0; found < size; turn++ {
			if host := s.ring[turn%len(s.ring)]; fitting.Has(host) {
				nodes.Add(host)
				found++
			}
		}
		// Moments differ in the price of the source alone, which is like no other node.
		for host := range nodes.Minus(s.priced).All() {
			s.prices[host.Index] = -g.resourceScore(host)
		}
		s.priced.Join(nodes)
		for _, class := range alike.Classes(nodes) {
			for _, host := range nodeset.Lowest(class, s.prices, few) {
				sample = append(sample, rate(host))
			}
		}
		return sample
	}, count
}
