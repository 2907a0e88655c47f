// Package scheduling predicts what happens to the replacement of an evicted pod: whether
// its controller can create it, and where the default scheduler's filters let it go.
package scheduling

import (
	"github.com/respread/respread/rebalance/internal/cluster"
)

// Cluster is a snapshot in which pods can be moved on paper. It builds its indexes
// when they are first needed, and is not safe for concurrent use.
type Cluster struct {
	*cluster.Snapshot
	// Schedulers holds further names that mean the ordinary scheduler.
	Schedulers []string
	// Thorough turns off the short cuts that rest on nodes or replicas being alike, so that tests can compare. Set it before any use.
	Thorough bool

	// changed holds copies of the hosts that a move has touched.
	changed []*cluster.Host
	paper   map[*cluster.Pod]whereabouts
	changes []change
	outage  outage

	all    Nodes
	loads  []float64
	gauges map[supply]*gauge

	levels      map[string]*Level
	byLabel     map[cluster.Key]map[string][]*cluster.Pod
	repellers   termIndex[repeller]
	portUsers   map[int32][]*cluster.Pod
	claimUsers  map[cluster.Key][]*cluster.Pod
	attachments map[string][]*cluster.Volume
	selections  map[string]Nodes
	byTaints    *Level
	tolerances  map[string]*tolerance
	traits      map[trait]Nodes
}

// New returns the cluster with every pod where the snapshot has it.
func New(s *cluster.Snapshot) *Cluster {
	c := &Cluster{
		Snapshot:   s,
		changed:    make([]*cluster.Host, len(s.Hosts)),
		paper:      map[*cluster.Pod]whereabouts{},
		levels:     map[string]*Level{},
		byLabel:    map[cluster.Key]map[string][]*cluster.Pod{},
		loads:      make([]float64, len(s.Hosts)),
		gauges:     map[supply]*gauge{},
		selections: map[string]Nodes{},
		tolerances: map[string]*tolerance{},
		traits:     map[trait]Nodes{},
	}
	c.all = c.NoNodes()
	for _, host := range s.Hosts {
		c.all.Add(host)
		c.weigh(host)
	}
	return c
}

// current returns a host as the moves so far have left it.
func (c *Cluster) current(host *cluster.Host) *cluster.Host {
	if changed := c.changed[host.Index]; changed != nil {
		return changed
	}
	return host
}

// trait names something that a node has or lacks, whatever moves.
type trait struct{ kind, name string }

// nodesWith returns the nodes that have a trait, and asks them only the first time.
func (c *Cluster) nodesWith(t trait, has func(*cluster.Host) bool) Nodes {
	if _, known := c.traits[t]; !known {
		c.traits[t] = c.NodesWhere(has)
	}
	return c.traits[t]
}
