package scaledown

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/internal/topology"
)

// replica is a pod that is on a node, with all that its rank depends on.
type replica struct {
	*cluster.Pod
	host *cluster.Host
	// domains has one for each level, the weightiest first: the zone, any further topology keys, and the node.
	domains []*domain
	// leads is true for a primary, and for the holder of a Lease.
	leads bool
	// groupNeighbours counts the replicas of its group's other members on its node and in its zone.
	groupNeighbours int
}

// domain is a zone, a node or the like, and counts one workload's replicas there.
// Nodes that lack a level's label count as one more domain, since they may well fail together.
type domain struct {
	replicas int
	// kept is how many of those the ranking has placed so far.
	kept int
}

func (r *replica) node() *domain { return r.domains[len(r.domains)-1] }

func (r *replica) isOnDemand() bool { return r.host.Spot == "" }

// describe takes pods whose nodes exist.
func (r *ranker) describe(w *cluster.Workload, pods []*cluster.Pod) []*replica {
	own := r.layout
	own.RecountMember(w)
	levels := own.Levels()
	records := make([]replica, len(pods))
	replicas := make([]*replica, len(pods))
	for i, pod := range pods {
		records[i] = replica{Pod: pod, host: r.Cluster.Host(pod.Node), leads: r.leads(pod), domains: make([]*domain, 0, len(levels))}
		replicas[i] = &records[i]
	}
	// A layout has the node first. Here it is last, since the loss of a zone takes at least as many replicas.
	for _, level := range levels[1:] {
		r.addDomains(replicas, level.Level)
	}
	r.addDomains(replicas, levels[0].Level)

	if len(w.SpreadUnit().Members) > 1 {
		group := topology.Of(r.cluster, w, r.Policy.TopologyKeys)
		for _, each := range replicas {
			each.groupNeighbours = around(group, each.host) - around(own, each.host)
		}
	}
	return replicas
}

// addDomains gives each replica its domain at one more level.
func (r *ranker) addDomains(replicas []*replica, level *nodeset.Level) {
	domains := make([]domain, len(replicas))
	indexes := r.indexes
	clear(indexes)
	for _, each := range replicas {
		i, known := indexes[level.Of(each.host)]
		if !known {
			i = len(indexes)
			indexes[level.Of(each.host)] = i
		}
		domains[i].replicas++
		each.domains = append(each.domains, &domains[i])
	}
}

// around sums the replicas on a node and in its zone, which are a layout's first two levels.
func around(layout *topology.Layout, host *cluster.Host) int {
	levels := layout.Levels()
	return levels[0].Around(host) + levels[1].Around(host)
}

func (r *ranker) leads(pod *cluster.Pod) bool {
	if r.Cluster.Leads(pod, r.Now) || mark.Primary.In(pod.Labels.Set) != "" {
		return true
	}
	return slices.ContainsFunc(r.Policy.PrimarySelectors, func(selector labels.Selector) bool { return selector.Matches(pod.Labels.Set) })
}
