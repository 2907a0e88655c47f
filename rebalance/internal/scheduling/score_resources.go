package scheduling

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// From this version, BalancedAllocation scores what a pod changes, and not the balance that results.
var scoresChangeOfBalance = version.MajorMinor(1, 36)

// usage is an amount of the two resources that the default profile scores.
type usage struct{ milliCPU, memory int64 }

func usageOf(r cluster.Resources) usage { return usage{r.MilliCPU, r.Memory} }

func usageOfDefaults(d cluster.DefaultRequests) usage {
	return usage{int64(d.MilliCPU), int64(d.MemoryMiB) << 20}
}

func (u usage) plus(other usage) usage {
	return usage{u.milliCPU + other.milliCPU, u.memory + other.memory}
}

func (u usage) minus(other usage) usage {
	return usage{u.milliCPU - other.milliCPU, u.memory - other.memory}
}

// resourceIndex keeps what scoring by resources would otherwise work out again for each replacement.
type resourceIndex struct {
	// ranks has each host's rank by resources alone, for a pod with these requests and defaults.
	ranks                    []int64
	podRequests, podDefaults usage
	staleRank                nodeset.Set
	scoresChangeOfBalance    bool
}

func (c *Cluster) resourceIndex() *resourceIndex {
	if c.resources == nil {
		c.resources = &resourceIndex{
			ranks:                 make([]int64, len(c.Hosts)),
			staleRank:             c.AllNodes(),
			scoresChangeOfBalance: c.Version != nil && c.Version.AtLeast(scoresChangeOfBalance),
		}
	}
	return c.resources
}

// resourceScore is the sum of the plugins NodeResourcesFit and NodeResourcesBalancedAllocation.
func (k *Check) resourceScore(host *cluster.Host) int64 {
	allocatable := usageOf(host.Allocatable)
	now := k.cluster.current(host)
	before := usageOf(now.Requested)
	defaults := usageOfDefaults(now.DefaultRequests).plus(k.defaultRequests)
	if k.victimHasLeft(host) {
		before = before.minus(usageOf(k.victimRequests()))
		defaults = defaults.minus(usageOfDefaults(k.Victim.DefaultRequests))
	}
	requests := usageOf(k.requests)
	after := before.plus(requests)

	// Only the first plugin counts the defaults. The second skips a pod that requests nothing.
	score := leastAllocated(after.plus(defaults), allocatable)
	switch {
	case requests == usage{}:
		return score
	case k.cluster.resourceIndex().scoresChangeOfBalance:
		change := balance(after, allocatable) - balance(before, allocatable)
		return score + maxScore/2 + (maxScore/2+change)/2
	default:
		return score + balance(after, allocatable)
	}
}

func leastAllocated(used, allocatable usage) int64 {
	cpu := scaled(max(0, allocatable.milliCPU-used.milliCPU), allocatable.milliCPU)
	memory := scaled(max(0, allocatable.memory-used.memory), allocatable.memory)
	return (cpu + memory) / 2
}

// balance is highest where equal shares of CPU and memory are used.
func balance(used, allocatable usage) int64 {
	cpu := min(1, float64(used.milliCPU)/float64(max(1, allocatable.milliCPU)))
	memory := min(1, float64(used.memory)/float64(max(1, allocatable.memory)))
	return int64((1 - math.Abs(cpu-memory)/2) * maxScore)
}

// bestByResources returns up to count nodes of a class, those with the highest resourceScore. The ranks that
// it keeps hold for every moment, since moments differ only on the victim's node, which is a class of its own.
func (k *Check) bestByResources(class nodeset.Set, count int) []*cluster.Host {
	if class.Len() <= count {
		return slices.Collect(class.All())
	}
	index := k.cluster.resourceIndex()
	if index.podRequests != usageOf(k.requests) || index.podDefaults != k.defaultRequests {
		index.podRequests = usageOf(k.requests)
		index.podDefaults = k.defaultRequests
		index.staleRank.Join(k.cluster.all)
	}
	for host := range class.And(index.staleRank).All() {
		index.ranks[host.Index] = k.cluster.rank(host, k.resourceScore(host))
	}
	index.staleRank.Remove(class)
	return nodeset.Lowest(class, index.ranks, count)
}
