package scheduling

import (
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
		if claim := r.cluster.Claims.Get(key); claim != nil {
			claims = append(claims, boundClaim{key, claim, r.cluster.Volumes.Get(cluster.Key{Name: claim.Volume})})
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

func (k *Check) findVolumes() {
	for _, claim := range k.claims() {
		k.volumes = append(k.volumes, k.needOf(claim))
	}
}

func (k *Check) needOf(claim boundClaim) volumeNeed {
	need := volumeNeed{boundClaim: claim}
	if claim.volume != nil && claim.volume.Affinity != nil {
		need.affinity = nodeaffinity.NewLazyErrorNodeSelector(claim.volume.Affinity)
	}
	onePod := slices.Contains(claim.Modes, corev1.ReadWriteOncePod)
	for _, pod := range k.cluster.usersOf(claim.key) {
		host := k.cluster.HostOf(pod)
		present := host != nil && !k.isGone(pod)
		// A pod on a dead node never lets go.
		stranded := k.cluster.placements[pod].stranded != nil
		if onePod && (present || stranded) {
			need.taken = true
		}
		// The scheduler does not check this one: the pod would be bound, and never start.
		stays := pod != k.Victim || k.moment == Released
		if present && stays && claim.oneNode() {
			need.pins = append(need.pins, host)
		}
	}
	return need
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
		matches, _ := need.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: host.Labels}})
		if !matches {
			return Rejection{reason.VolumeAffinity, "it cannot reach the volume of PersistentVolumeClaim ", need.key.Name}
		}
	}
	if need.volume != nil && !inZones(host, need.volume.Zones) {
		return Rejection{reason.VolumeZone, "it is outside the zone of the volume of PersistentVolumeClaim ", need.key.Name}
	}
	return Rejection{}
}

func (k *Check) splitByReach(classes *nodeset.Partition) {
	for _, need := range k.volumes {
		if need.affinity != nil {
			k.cluster.splitByTerms(classes, need.volume.Affinity.NodeSelectorTerms...)
		}
		if need.volume == nil {
			continue
		}
		for _, list := range need.volume.Zones {
			for key := range cluster.ZoneLabels {
				classes.Split(k.cluster.Level(key).Labelled, k.cluster.Level(key).Named(strings.Split(list, "__")...))
			}
		}
	}
}

// Reachable returns the nodes that can reach all of the pod's volumes.
func (k *Check) Reachable() nodeset.Set {
	classes := k.cluster.NewPartition()
	k.splitByReach(classes)
	return classes.Where(k.cluster.all, func(host *cluster.Host) bool {
		for _, need := range k.volumes {
			if !need.reach(host).Fits() {
				return false
			}
		}
		return true
	})
}

func (k *Check) splitByVolumes(classes *nodeset.Partition) {
	if len(k.volumes) == 0 {
		return
	}
	c := k.cluster
	k.splitByReach(classes)
	for _, need := range k.volumes {
		for _, host := range need.pins {
			classes.Isolate(host)
		}
	}
	// A node that is near its limit may already have one of the volumes, so each is judged by itself.
	spacious := c.AllNodes()
	c.dropShort(spacious, supply{resource: attachments}, int64(len(k.volumes)))
	classes.IsolateAll(c.all.Minus(spacious))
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
