package scheduling

import (
	"math/bits"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// gauge is an index of how much each node has left of one thing. It holds the amounts
// bit by bit, so that one step compares a word's worth of nodes.
type gauge struct {
	amounts []uint64
	// planes has, for each word of a set, the nodes whose amount has each bit. No amount has more bits than width.
	planes [][wordBits]uint64
	width  int
	// stale is the nodes whose pods have changed since they were measured.
	stale Nodes
}

// supply is what a gauge measures.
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

func (c *Cluster) gauge(s supply) *gauge {
	g := c.gauges[s]
	if g == nil {
		g = &gauge{amounts: make([]uint64, len(c.Hosts)), stale: c.AllNodes()}
		g.planes, c.gauges[s] = make([][wordBits]uint64, len(g.stale.words)), g
	}
	for host := range g.stale.All() {
		amount := uint64(max(0, c.left(host, s)))
		for changed := amount ^ g.amounts[host.Index]; changed != 0; changed &= changed - 1 {
			g.planes[host.Index/wordBits][bits.TrailingZeros64(changed)] ^= 1 << (host.Index % wordBits)
		}
		g.amounts[host.Index], g.width = amount, max(g.width, bits.Len64(amount))
	}
	g.stale.Clear()
	return g
}

// dropShort removes from a set the nodes that have less of a supply than is wanted.
func (c *Cluster) dropShort(nodes Nodes, s supply, wanted int64) {
	if wanted <= 0 {
		return
	}
	g := c.gauge(s)
	top := max(g.width, bits.Len64(uint64(wanted))) - 1
	for i, tied := range nodes.words {
		for bit := top; bit >= 0 && tied != 0; bit-- {
			if plane := g.planes[i][bit]; wanted>>bit&1 == 0 {
				tied &^= plane
			} else {
				nodes.words[i] &^= tied &^ plane
				tied &= plane
			}
		}
	}
}

// roomy returns the nodes that have room for the replacement once some pods have yielded.
// It knows nothing of nominees, or of the room that the victim leaves.
func (m *model) roomy(y yielding) Nodes {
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

// Load returns the share of a node's CPU and memory that is requested, from 0 to 2.
func (c *Cluster) Load(host *cluster.Host) float64 { return c.loads[host.Index] }

// weigh brings the indexes up to date with a node's pods.
func (c *Cluster) weigh(host *cluster.Host) {
	c.loads[host.Index] = float64(host.Requested.MilliCPU)/float64(max(1, host.Allocatable.MilliCPU)) +
		float64(host.Requested.Memory)/float64(max(1, host.Allocatable.Memory))
	for _, g := range c.gauges {
		g.stale.Add(host)
	}
}

// Idlest returns up to count of some nodes, by Load and then by name.
func (c *Cluster) Idlest(nodes Nodes, count int) []*cluster.Host {
	return lowest(nodes, c.loads, count)
}
