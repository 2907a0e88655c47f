package scheduling

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// supply is something of which a node has only so much, given which of its pods make way.
type supply struct {
	resource corev1.ResourceName
	yielding
}

// attachments is no resource's name. It stands for the volumes that a node can attach of any driver.
const attachments corev1.ResourceName = "attachable volumes"

// left returns how much of a supply a node has, leaving out its nominees.
func (c *Cluster) left(host *cluster.Host, s supply) int64 {
	if s.resource == attachments {
		return int64(c.freeAttachments(host))
	}
	now := c.current(host)
	pods, free := host.MaxPods-len(now.Pods), host.Allocatable.Minus(now.Requested)
	if s.any {
		for _, pod := range now.Pods {
			if s.yields(pod) {
				pods, free = pods+1, free.Plus(c.whereabouts(pod).requests)
			}
		}
	}
	switch s.resource {
	case corev1.ResourcePods:
		return int64(pods)
	case corev1.ResourceCPU:
		return free.MilliCPU
	case corev1.ResourceMemory:
		return free.Memory
	case corev1.ResourceEphemeralStorage:
		return free.Storage
	default:
		return free.Other[s.resource]
	}
}

// dropShort removes from a set the nodes that have less of a supply than is wanted.
func (c *Cluster) dropShort(nodes nodeset.Set, s supply, wanted int64) {
	if wanted <= 0 {
		return
	}
	if c.supplies[s] == nil {
		c.supplies[s] = nodeset.NewAmounts(c.all, func(host *cluster.Host) int64 { return c.left(host, s) })
	}
	c.supplies[s].KeepAtLeast(nodes, wanted)
}

// roomy returns the nodes that have room for the replacement once some pods have yielded.
// It knows nothing of nominees, or of the room that the victim leaves.
func (m *model) roomy(y yielding) nodeset.Set {
	c, nodes := m.cluster, m.cluster.AllNodes()
	c.dropShort(nodes, supply{corev1.ResourcePods, y}, 1)
	c.dropShort(nodes, supply{corev1.ResourceCPU, y}, m.requests.MilliCPU)
	c.dropShort(nodes, supply{corev1.ResourceMemory, y}, m.requests.Memory)
	c.dropShort(nodes, supply{corev1.ResourceEphemeralStorage, y}, m.requests.Storage)
	for name, amount := range m.requests.Other {
		c.dropShort(nodes, supply{name, y}, amount)
	}
	return nodes
}

// maxLoad is the Load of a full node.
const maxLoad = 2

// Load returns the share of a node's CPU and memory that is requested, from 0 to 2.
func (c *Cluster) Load(host *cluster.Host) float64 { return c.loads[host.Index] }

// weigh brings the indexes up to date with a node's pods.
func (c *Cluster) weigh(host *cluster.Host) {
	c.loads[host.Index] = float64(host.Requested.MilliCPU)/float64(max(1, host.Allocatable.MilliCPU)) +
		float64(host.Requested.Memory)/float64(max(1, host.Allocatable.Memory))
	for _, amounts := range c.supplies {
		amounts.Invalidate(host)
	}
	if c.resources != nil {
		c.resources.invalidate(host)
	}
}
