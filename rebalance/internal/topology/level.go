package topology

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// Level counts a layout's replicas in each domain of one topology key.
type Level struct {
	*nodeset.Level
	// counts has no entry for an empty domain.
	counts map[nodeset.Domain]int
	// maxSkew is the smallest that the workloads' topologySpreadConstraints state for the key, or 0.
	maxSkew int
}

func (v *Level) reset(domains *nodeset.Level) {
	v.Level = domains
	v.maxSkew = 0
	if v.counts == nil {
		v.counts = map[nodeset.Domain]int{}
	}
	clear(v.counts)
}

func (v *Level) limitSkew(maxSkew int) {
	if v.maxSkew == 0 || maxSkew < v.maxSkew {
		v.maxSkew = maxSkew
	}
}

func (v *Level) add(host *cluster.Host, n int) {
	domain := v.Of(host)
	if domain == nodeset.Nowhere {
		return
	}
	v.counts[domain] += n
	if v.counts[domain] == 0 {
		delete(v.counts, domain)
	}
}

// Around returns the number of replicas in a node's domain, or 0 if the node is in none.
func (v *Level) Around(host *cluster.Host) int { return v.counts[v.Of(host)] }

// fewest returns the number of replicas in the emptiest domain.
func (v *Level) fewest() int {
	if len(v.counts) == 0 || len(v.counts) < len(v.Names) {
		return 0
	}
	fewest := math.MaxInt
	for _, count := range v.counts {
		fewest = min(fewest, count)
	}
	return fewest
}

// fullest returns the first domain with the most replicas.
func (v *Level) fullest() (fullest nodeset.Domain, most int) {
	for domain, count := range v.counts {
		if count > most || count == most && domain < fullest {
			fullest, most = domain, count
		}
	}
	return fullest, most
}

// tolerance is the largest difference that is left alone between a domain with that many of the total replicas, and another.
func (v *Level) tolerance(replicas, total int) int {
	switch {
	case replicas == total:
		return 1
	case v.maxSkew > 0:
		return v.maxSkew
	default:
		return max(1, total/10)
	}
}

// gain is the difference between the replicas of two domains, or 0 if that is tolerated.
func (v *Level) gain(source, target, total int) int {
	if source-target <= v.tolerance(source, total) {
		return 0
	}
	return source - target
}

// Place is one domain: a node, a zone, or one value of another topology key.
type Place struct{ Key, Name string }

// String returns "node n1", "zone a" or "rack=r1".
func (p Place) String() string {
	switch p.Key {
	case nodeset.EachNode:
		return "node " + p.Name
	case corev1.LabelTopologyZone:
		return "zone " + p.Name
	default:
		return p.Key + "=" + p.Name
	}
}

// PlaceOf returns the domain of a node that is in one.
func (v *Level) PlaceOf(host *cluster.Host) Place { return v.place(v.Of(host)) }

func (v *Level) place(domain nodeset.Domain) Place {
	return Place{Key: v.Key, Name: v.Names[domain]}
}
