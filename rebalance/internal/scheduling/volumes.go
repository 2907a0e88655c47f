package scheduling

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// boundClaim is one of the victim's claims, which the replacement inherits.
type boundClaim struct {
	key cluster.Key
	*cluster.Claim
	// volume is nil where volumes are absent from the snapshot.
	volume *cluster.Volume
}

func (r *Replacement) claims() []boundClaim {
	var claims []boundClaim
	for _, name := range r.Victim.Claims {
		key := cluster.Key{Namespace: r.Victim.Namespace, Name: name}
		if claim := r.cluster.Claims[key]; claim != nil {
			claims = append(claims, boundClaim{key, claim, r.cluster.Volumes[cluster.Key{Name: claim.Volume}]})
		}
	}
	return claims
}

// oneNode reports whether the volume can be attached to only one node at a time.
func (b boundClaim) oneNode() bool {
	modes := b.Modes
	if b.volume != nil {
		modes = b.volume.Modes
	}
	return !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
}

// Unshared returns a claim that the victim and its replacement cannot use from two nodes at once, or "".
func (r *Replacement) Unshared() string {
	for _, claim := range r.claims() {
		if claim.oneNode() {
			return claim.key.Name
		}
	}
	return ""
}

// volumeNeed is what one claim asks of a node.
type volumeNeed struct {
	boundClaim
	affinity *nodeaffinity.LazyErrorNodeSelector
	// taken is true if another pod has the claim all to itself.
	taken bool
	// pins are the nodes on which pods that stay use a volume that only one node can have.
	pins []*cluster.Host
}

type volumeNeeds []volumeNeed

func (k *Check) findVolumes() {
	for _, claim := range k.claims() {
		need := volumeNeed{boundClaim: claim}
		if claim.volume != nil && claim.volume.Affinity != nil {
			need.affinity = nodeaffinity.NewLazyErrorNodeSelector(claim.volume.Affinity)
		}
		for _, pod := range k.cluster.usersOf(claim.key) {
			// A pod on a dead node never lets go.
			need.taken = need.taken || k.cluster.placements[pod].stranded != nil && slices.Contains(claim.Modes, corev1.ReadWriteOncePod)
			host := k.cluster.HostOf(pod)
			if host == nil || k.isGone(pod) {
				continue
			}
			need.taken = need.taken || slices.Contains(claim.Modes, corev1.ReadWriteOncePod)
			// The scheduler does not check this one: the pod would be bound, and never start.
			if stays := pod != k.Victim || k.moment == Released; stays && claim.oneNode() {
				need.pins = append(need.pins, host)
			}
		}
		k.volumes = append(k.volumes, need)
	}
}

func (k *Check) volumeFit(host *cluster.Host) Rejection {
	if len(k.volumes) == 0 {
		return Rejection{}
	}
	for _, need := range k.volumes {
		if rejection := need.reach(host); !rejection.Fits() {
			return rejection
		}
		if need.taken || len(need.pins) > 0 && !slices.Contains(need.pins, host) {
			return Rejection{reason.VolumeInUse, "another pod holds the volume of PersistentVolumeClaim ", need.key.Name}
		}
	}
	return k.attachable(host)
}

func (need *volumeNeed) reach(host *cluster.Host) Rejection {
	if need.affinity != nil {
		// As in the scheduler, a volume's affinity sees labels only.
		if ok, _ := need.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: host.Labels}}); !ok {
			return Rejection{reason.VolumeAffinity, "it cannot reach the volume of PersistentVolumeClaim ", need.key.Name}
		}
	}
	if need.volume != nil && !inZones(host, need.volume.Zones) {
		return Rejection{reason.VolumeZone, "it is outside the zone of the volume of PersistentVolumeClaim ", need.key.Name}
	}
	return Rejection{}
}

func (k *Check) splitByReach(l *nodeset.Partition) {
	for _, need := range k.volumes {
		if need.affinity != nil {
			k.cluster.splitByTerms(l, need.volume.Affinity.NodeSelectorTerms...)
		}
		if need.volume == nil {
			continue
		}
		for _, list := range need.volume.Zones {
			for key := range cluster.ZoneLabels {
				l.Split(k.cluster.Level(key).Labelled, k.cluster.Level(key).Named(strings.Split(list, "__")...))
			}
		}
	}
}

// Reachable returns the nodes that can reach all of the pod's volumes.
func (k *Check) Reachable() nodeset.Set {
	alike := k.cluster.NewPartition()
	k.splitByReach(alike)
	return alike.Where(k.cluster.all, func(host *cluster.Host) bool {
		return !slices.ContainsFunc(k.volumes, func(need volumeNeed) bool { return !need.reach(host).Fits() })
	})
}

func (k *Check) splitByVolumes(l *nodeset.Partition) {
	if len(k.volumes) == 0 {
		return
	}
	c := k.cluster
	k.splitByReach(l)
	for _, need := range k.volumes {
		for _, host := range need.pins {
			l.Isolate(host)
		}
	}
	spacious := c.AllNodes()
	c.dropShort(spacious, supply{resource: attachments}, int64(len(k.volumes)))
	l.IsolateAll(c.all.Minus(spacious))
}

func inZones(host *cluster.Host, zones map[string]string) bool {
	placed := false
	for key := range cluster.ZoneLabels {
		placed = placed || host.Labels.Has(key)
	}
	// The scheduler takes a node with no such label to be in a cluster of one zone.
	if !placed {
		return true
	}
	for key, list := range zones {
		value, ok := host.Labels[key]
		if !ok {
			value, ok = host.Labels[cluster.ZoneLabels[key]]
		}
		if !ok || !slices.Contains(strings.Split(list, "__"), value) {
			return false
		}
	}
	return true
}

type handle struct{ driver, id string }

func (k *Check) attachable(host *cluster.Host) Rejection {
	csi := k.cluster.CSINodes[cluster.Key{Name: host.Name}]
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
		if limit, ok := csi.Limits[h.driver]; ok && counts[h.driver] > limit {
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
	if csi := c.CSINodes[cluster.Key{Name: host.Name}]; csi != nil {
		_, counts := c.attached(host, c.PodsOn(host))
		for driver, limit := range csi.Limits {
			free = min(free, limit-counts[driver])
		}
	}
	return free
}

// handleOf identifies a claim's volume, or the one that it is about to get.
func (c *Cluster) handleOf(key cluster.Key) handle {
	claim := c.Claims[key]
	if claim == nil {
		return handle{}
	}
	if volume := c.Volumes[cluster.Key{Name: claim.Volume}]; volume != nil {
		return handle{volume.Driver, volume.Handle}
	}
	return handle{claim.Provisioner, key.String()}
}
