// Package scheduling predicts what happens to the replacement of a pod that is moved.
//
// Start with a Cluster, in which pods can be moved and nodes closed without touching the snapshot.
// Cluster.Replacement returns the pod that a controller would create, and Replacement.Refusal says
// whether the API server would admit it. Replacement.At returns a Check, which applies the default
// scheduler's filters to each node. Check.Scores ranks the nodes that pass, as the scheduler would.
package scheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// Cluster is a snapshot with simulated changes. It builds its indexes
// when they are first needed, and is not safe for concurrent use.
type Cluster struct {
	*cluster.Snapshot
	// Schedulers holds further names that mean the ordinary scheduler.
	Schedulers []string
	// NoShortcuts turns off the short cuts that rest on nodes or replicas being alike,
	// so that tests can compare. Set it before any use.
	NoShortcuts bool
	// OnSelect, unless nil, is told each selector by which a rule looks for pods.
	OnSelect func(labels.Selector)

	// changed holds copies of the hosts that a move has touched.
	changed    []*cluster.Host
	placements map[*cluster.Pod]placement
	changes    []change
	outage     outage
	// surges holds the extra pods of planned surges, which quotas have not counted.
	surges map[*cluster.Namespace][]*corev1.Pod

	// These indexes follow the simulated moves.
	loads     []float64
	supplies  map[supply]*nodeset.Amounts
	resources *resourceIndex

	// These hold whatever moves.
	all         nodeset.Set
	levels      map[string]*nodeset.Level
	zones       *nodeset.Level
	byLabel     map[cluster.Key]map[string][]*cluster.Pod
	repellers   termIndex[repeller]
	portUsers   map[int32][]*cluster.Pod
	claimUsers  map[string]map[string][]*cluster.Pod
	attachments map[string][]*cluster.Volume
	selections  map[string]nodeset.Set
	byTaints    *nodeset.Level
	tolerances  map[string]*tolerance
	traits      map[trait]nodeset.Set
	scoredTerms termIndex[scoredTerm]
	order       []*cluster.Host
}

// New returns the cluster with every pod where the snapshot has it.
func New(s *cluster.Snapshot) *Cluster {
	c := &Cluster{
		Snapshot:   s,
		changed:    make([]*cluster.Host, len(s.Hosts)),
		placements: map[*cluster.Pod]placement{},
		levels:     map[string]*nodeset.Level{},
		byLabel:    map[cluster.Key]map[string][]*cluster.Pod{},
		claimUsers: map[string]map[string][]*cluster.Pod{},
		loads:      make([]float64, len(s.Hosts)),
		supplies:   map[supply]*nodeset.Amounts{},
		selections: map[string]nodeset.Set{},
		tolerances: map[string]*tolerance{},
		traits:     map[trait]nodeset.Set{},
	}
	c.all = c.NoNodes()
	for _, host := range s.Hosts {
		c.all.Add(host)
		c.reindex(host)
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
func (c *Cluster) nodesWith(t trait, has func(*cluster.Host) bool) nodeset.Set {
	if _, known := c.traits[t]; !known {
		c.traits[t] = c.NodesWhere(has)
	}
	return c.traits[t]
}

// NoNodes returns a new, empty set.
func (c *Cluster) NoNodes() nodeset.Set { return nodeset.None(c.Hosts) }

// AllNodes returns a new set of every node.
func (c *Cluster) AllNodes() nodeset.Set { return c.all.Clone() }

// NodesWhere asks about every node, so it is for sets that are made once.
func (c *Cluster) NodesWhere(keep func(*cluster.Host) bool) nodeset.Set {
	kept := c.NoNodes()
	for _, host := range c.Hosts {
		if keep(host) {
			kept.Add(host)
		}
	}
	return kept
}

// Level returns the nodes grouped by their value of a label.
func (c *Cluster) Level(key string) *nodeset.Level {
	if c.levels[key] == nil {
		c.levels[key] = nodeset.ByLabel(key, c.Hosts)
	}
	return c.levels[key]
}

// NewPartition returns a partition in which all nodes are of one class.
func (c *Cluster) NewPartition() *nodeset.Partition {
	partition := nodeset.NewPartition(c.all)
	if c.NoShortcuts {
		partition.IsolateAll(c.all)
	}
	return partition
}

// Zones returns the nodes by their zones, under whichever label they have them. A
// pod's own rules name one label, and go by Level.
func (c *Cluster) Zones() *nodeset.Level {
	if c.zones == nil {
		c.zones = nodeset.NewLevel(corev1.LabelTopologyZone, c.Hosts, func(host *cluster.Host) (string, bool) {
			return host.Zone(), host.Zone() != ""
		})
	}
	return c.zones
}
