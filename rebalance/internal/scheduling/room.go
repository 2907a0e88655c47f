package scheduling

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

func (k *Check) resourceFit(host *cluster.Host) Rejection {
	now := k.cluster.current(host)
	pods := len(now.Pods)
	requested := now.Requested
	if k.victimHasLeft(host) {
		pods--
		requested = requested.Minus(k.victimRequests())
	}
	for _, pod := range k.nominees(host) {
		pods++
		requested = requested.Plus(pod.Requests)
	}
	if pods >= host.MaxPods {
		return Rejection{reason.Resources, "it has all the pods it can take", ""}
	}
	if name := host.Allocatable.Minus(requested).Lacks(k.requests); name != "" {
		return Rejection{reason.Resources, "it has too little free ", string(name)}
	}
	return Rejection{}
}

// supply is something of which a node has only so much, once a preemption has removed some of its pods.
type supply struct {
	resource corev1.ResourceName
	without  preemption
}

// attachments is no resource's name. It stands for the volumes that a node can attach of any driver.
const attachments corev1.ResourceName = "attachable volumes"

// left returns how much of a supply a node has, leaving out its nominees.
func (c *Cluster) left(host *cluster.Host, s supply) int64 {
	if s.resource == attachments {
		return int64(c.freeAttachments(host))
	}
	now := c.current(host)
	pods := host.MaxPods - len(now.Pods)
	free := host.Allocatable.Minus(now.Requested)
	if s.without.enabled {
		for _, pod := range now.Pods {
			if s.without.removes(pod) {
				pods++
				free = free.Plus(c.placementOf(pod).requests)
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

// nodesWithRoom returns the nodes that have room for the replacement after a preemption, which may be the zero one.
// It knows nothing of nominees, or of the room that the victim leaves.
func (m *model) nodesWithRoom(without preemption) nodeset.Set {
	c := m.cluster
	nodes := c.AllNodes()
	c.dropShort(nodes, supply{corev1.ResourcePods, without}, 1)
	c.dropShort(nodes, supply{corev1.ResourceCPU, without}, m.requests.MilliCPU)
	c.dropShort(nodes, supply{corev1.ResourceMemory, without}, m.requests.Memory)
	c.dropShort(nodes, supply{corev1.ResourceEphemeralStorage, without}, m.requests.Storage)
	for name, amount := range m.requests.Other {
		c.dropShort(nodes, supply{name, without}, amount)
	}
	return nodes
}

// MayFit returns a new set of the nodes that the pod selects and that may have room. Node refuses all others.
func (k *Check) MayFit() nodeset.Set {
	nodes := k.nodesWithRoom(preemption{})
	nodes.Add(k.Source)
	nodes.Keep(k.Selected())
	return nodes
}

// maxLoad is the Load of a full node.
const maxLoad = 2

// Load returns the share of a node's CPU and memory that is requested, from 0 to 2.
func (c *Cluster) Load(host *cluster.Host) float64 { return c.loads[host.Index] }

// LeastLoaded takes a set that is not empty.
func (c *Cluster) LeastLoaded(nodes nodeset.Set) *cluster.Host {
	return nodeset.Lowest(nodes, c.loads, 1)[0]
}

// reindex brings the indexes up to date with a node's pods.
func (c *Cluster) reindex(host *cluster.Host) {
	cpu := float64(host.Requested.MilliCPU) / float64(max(1, host.Allocatable.MilliCPU))
	memory := float64(host.Requested.Memory) / float64(max(1, host.Allocatable.Memory))
	c.loads[host.Index] = cpu + memory
	for _, amounts := range c.supplies {
		amounts.Invalidate(host)
	}
	if c.resources != nil {
		c.resources.staleRank.Add(host)
	}
}
