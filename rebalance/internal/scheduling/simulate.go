package scheduling

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// placement is what has become of a pod in the simulation.
type placement struct {
	// host is nil while the pod has no replacement on any node.
	host     *cluster.Host
	requests cluster.Resources
	// stranded is the dead node on which the old pod never finishes terminating, or nil.
	stranded *cluster.Host
}

// change is what Undo needs to know of one step.
type change struct {
	pod    *cluster.Pod
	before placement
	// first is true if the pod had not been moved before.
	first bool
}

// HostOf returns the one of Hosts on which a pod now is, or nil.
func (c *Cluster) HostOf(pod *cluster.Pod) *cluster.Host {
	if len(c.placements) == 0 {
		return c.Host(pod.Node)
	}
	return c.placementOf(pod).host
}

// PodsOn returns the pods that are now on a node, in no order. The next change outdates the list.
func (c *Cluster) PodsOn(host *cluster.Host) []*cluster.Pod { return c.current(host).Pods }

// Moved reports whether a pod was moved in the simulation.
func (c *Cluster) Moved(pod *cluster.Pod) bool {
	_, moved := c.placements[pod]
	return moved
}

// Move puts a pod's replacement on a node. The pod then stands for its replacement.
func (c *Cluster) Move(r *Replacement, to *cluster.Host) {
	c.record(r.Victim, placement{host: to, requests: r.requests, stranded: c.placements[r.Victim].stranded})
}

// Remove takes a pod off its node. Get its Replacement first, and judge that at the moment Gone.
// Off a dead node, the old pod goes on counting for affinity and anti-affinity.
func (c *Cluster) Remove(pod *cluster.Pod) {
	now := c.placementOf(pod)
	if c.Dead(now.host) {
		now.stranded = now.host
	}
	c.record(pod, placement{stranded: now.stranded})
}

// Checkpoint is a state of the pods to which Undo can go back.
type Checkpoint int

// Checkpoint returns the present state.
func (c *Cluster) Checkpoint() Checkpoint { return Checkpoint(len(c.changes)) }

// Undo takes back each Move and Remove since a checkpoint, at the cost of making them.
func (c *Cluster) Undo(to Checkpoint) {
	for _, step := range slices.Backward(c.changes[to:]) {
		c.put(step.pod, c.placements[step.pod], step.before)
		if step.first {
			delete(c.placements, step.pod)
		}
	}
	c.changes = c.changes[:to]
}

func (c *Cluster) placementOf(pod *cluster.Pod) placement {
	if now, moved := c.placements[pod]; moved {
		return now
	}
	return placement{host: c.Host(pod.Node), requests: pod.Requests}
}

func (c *Cluster) record(pod *cluster.Pod, after placement) {
	before := c.placementOf(pod)
	c.changes = append(c.changes, change{pod: pod, before: before, first: !c.Moved(pod)})
	c.put(pod, before, after)
}

func (c *Cluster) put(pod *cluster.Pod, from, to placement) {
	if from.host != nil {
		source := c.edit(from.host)
		source.Vacate(pod, from.requests)
		c.reindex(source)
	}
	if to.host != nil {
		target := c.edit(to.host)
		target.Place(pod, to.requests)
		c.reindex(target)
	}
	c.placements[pod] = to
}

// edit returns the copy of a host that the simulation may change.
func (c *Cluster) edit(host *cluster.Host) *cluster.Host {
	if c.changed[host.Index] == nil {
		c.changed[host.Index] = host.Clone()
	}
	return c.changed[host.Index]
}
