package scheduling

import (
	"maps"
	"math"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
)

// handle identifies a volume to its CSI driver.
type handle struct{ driver, id string }

// attachable checks the limit that each CSI driver sets on the volumes of one node.
func (k *Check) attachable(host *cluster.Host) Rejection {
	csi := k.cluster.CSINodes.Get(cluster.Key{Name: host.Name})
	if csi == nil {
		return Rejection{}
	}
	inUse, counts := k.cluster.attached(host, k.occupants(host))
	for _, need := range k.volumes {
		h := k.cluster.handleOf(need.key)
		if inUse[h] {
			continue
		}
		inUse[h] = true
		counts[h.driver]++
		limit, limited := csi.Limits[h.driver]
		if limited && counts[h.driver] > limit {
			return Rejection{reason.VolumeLimit, "it can attach no more volumes of ", h.driver}
		}
	}
	return Rejection{}
}

// attached returns the volumes that a node's pods use, and counts by driver those and all that are still attached.
func (c *Cluster) attached(host *cluster.Host, pods []*cluster.Pod) (inUse map[handle]bool, counts map[string]int) {
	inUse, counts = map[handle]bool{}, map[string]int{}
	for _, pod := range pods {
		for _, name := range pod.Claims {
			inUse[c.handleOf(cluster.Key{Namespace: pod.Namespace, Name: name})] = true
		}
	}
	attached := maps.Clone(inUse)
	for _, volume := range c.attachedTo(host) {
		attached[handle{volume.Driver, volume.Handle}] = true
	}
	for h := range attached {
		counts[h.driver]++
	}
	return inUse, counts
}

// freeAttachments returns how many more volumes a node can attach, whichever their drivers.
func (c *Cluster) freeAttachments(host *cluster.Host) int {
	free := math.MaxInt32
	if csi := c.CSINodes.Get(cluster.Key{Name: host.Name}); csi != nil {
		_, counts := c.attached(host, c.PodsOn(host))
		for driver, limit := range csi.Limits {
			free = min(free, limit-counts[driver])
		}
	}
	return free
}

// handleOf identifies a claim's volume, or the one that it is about to get.
func (c *Cluster) handleOf(key cluster.Key) handle {
	claim := c.Claims.Get(key)
	if claim == nil {
		return handle{}
	}
	if volume := c.Volumes.Get(cluster.Key{Name: claim.Volume}); volume != nil {
		return handle{volume.Driver, volume.Handle}
	}
	return handle{claim.Provisioner, key.String()}
}
