package scheduling

import (
	"cmp"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// shortlistTries is how many of a cell's nodes must refuse a pod before the rest are taken to.
const shortlistTries = 4

// shortlist finds the nodes that matter in a large cluster, without looking at them all. The ring is cut
// into stretches so short that every sample holds a whole one, and each stretch into cells by kind of node.
type shortlist struct {
	keys      []string
	stretches [][]*cell
	cellOf    []*cell
	// seen is how many of the cluster's changes the order of the cells has followed.
	seen int
}

// cell has its idlest node first, unless it is stale.
type cell struct {
	hosts []*cluster.Host
	nodes nodeset.Set
	stale bool
}

func (s *Scorer) fillShortlist(keys []string, kind func(*cluster.Host) string) {
	count := len(s.ring)
	if count <= smallestSample {
		return
	}
	l, half := &s.shortlist, sampleSize(count)/2
	*l = shortlist{keys: keys, stretches: make([][]*cell, (count+half-1)/half), cellOf: make([]*cell, count), seen: len(s.cluster.changes)}
	for i := range l.stretches {
		cells := map[string]*cell{}
		for _, host := range s.ring[i*count/len(l.stretches) : (i+1)*count/len(l.stretches)] {
			name := kind(host)
			for _, key := range keys {
				name += " " + host.Labels[key]
			}
			for _, taint := range host.Taints {
				name += " " + taint.ToString()
			}
			if cells[name] == nil {
				cells[name] = &cell{nodes: s.cluster.NoNodes()}
				l.stretches[i] = append(l.stretches[i], cells[name])
			}
			cells[name].hosts, l.cellOf[host.Index] = append(cells[name].hosts, host), cells[name]
			cells[name].nodes.Add(host)
			s.reweigh(host)
		}
	}
}

func (s *Scorer) reweigh(host *cluster.Host) {
	if host != nil {
		s.shortlist.cellOf[host.Index].stale = true
	}
}

// Shortlist rates the idlest node of each kind for each stretch of the ring, and apart from those every node that differs from its
// kind by a pod that counts, or is among singled. Nodes that alike parts are of different kinds. It returns nothing for a small cluster.
func (g *Scoring) Shortlist(singled []*cluster.Host, alike *nodeset.Partition) (stretches []Sample, singular Sample) {
	l := &g.scorer.shortlist
	if l.stretches == nil || g.cluster.NoShortcuts {
		return nil, nil
	}
	apart := g.singularNodes(alike, l.keys)
	for _, host := range singled {
		apart.Add(host)
	}
	var kinds []nodeset.Set
	for _, class := range alike.Classes(g.selects.Minus(apart)) {
		kinds = append(kinds, class.Clone())
	}
	for _, change := range g.cluster.changes[l.seen:] {
		g.scorer.reweigh(change.before.host)
		g.scorer.reweigh(g.cluster.HostOf(change.pod))
	}
	l.seen = len(g.cluster.changes)

	var hosts []*cluster.Host
	ends := make([]int, len(l.stretches))
	for i, cells := range l.stretches {
		for _, cell := range cells {
			for _, kind := range kinds {
				if host := g.idlest(cell, kind); host != nil {
					hosts = append(hosts, host)
				}
			}
		}
		ends[i] = len(hosts)
	}
	for host := range apart.All() {
		if g.Node(host).Fits() {
			hosts = append(hosts, host)
		}
	}
	rated := g.cluster.NoNodes()
	for _, host := range hosts {
		rated.Add(host)
	}
	rate, ratings, start := g.rater(rated, sampleSize(len(g.scorer.ring))), make(Sample, len(hosts)), 0
	for i, host := range hosts {
		ratings[i] = rate(host)
	}
	for _, end := range ends {
		stretches, start = append(stretches, ratings[start:end]), end
	}
	return stretches, ratings[start:]
}

func (g *Scoring) idlest(c *cell, among nodeset.Set) *cluster.Host {
	if !c.nodes.Meets(among) {
		return nil
	}
	if loads := g.cluster.loads; c.stale {
		slices.SortFunc(c.hosts, func(a, b *cluster.Host) int {
			return cmp.Or(cmp.Compare(loads[a.Index], loads[b.Index]), a.Index-b.Index)
		})
		c.stale = false
	}
	refusals := 0
	for _, host := range c.hosts {
		if !among.Has(host) {
			continue
		}
		if g.Node(host).Fits() {
			return host
		}
		if refusals++; refusals == shortlistTries {
			break
		}
	}
	return nil
}
