package audit

import (
	"iter"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

func (a *auditor) indexNodes() {
	c := a.cluster
	all := c.AllNodes()
	a.byZone = []nodeset.Set{all.Minus(a.zones.Labelled)}
	for _, name := range a.zones.Names {
		a.byZone = append(a.byZone, a.zones.Named(name))
	}
	a.inService = c.NodesWhere(func(host *cluster.Host) bool { return host.InService() })
	a.onDemand = c.NodesWhere(func(host *cluster.Host) bool { return host.InService() && host.Spot == "" })
	a.ready = c.NodesWhere(func(host *cluster.Host) bool { return host.Ready })
	open := c.NodesWhere(func(host *cluster.Host) bool { return host.InService() && host.Virtual == "" })
	a.anywhere = &pool{all, all, open, open, open}
}

// inZoneOrder yields nodes zone by zone, starting with those in none.
func (a *auditor) inZoneOrder(nodes nodeset.Set) iter.Seq[*cluster.Host] {
	return func(yield func(*cluster.Host) bool) {
		for _, zone := range a.byZone {
			for host := range nodes.And(zone).All() {
				if !yield(host) {
					return
				}
			}
		}
	}
}

// first returns the first of the nodes in zone order, or nil.
// firstNames returns those that a sentence can hold.
func (a *auditor) firstNames(nodes nodeset.Set) (names []string) {
	for host := range a.inZoneOrder(nodes) {
		if names = append(names, host.Name); len(names) == mostNamed {
			break
		}
	}
	return names
}

func (a *auditor) enumerateNodes(nodes nodeset.Set) string {
	return enumerateSome(a.firstNames(nodes), nodes.Len())
}

// zoneOf returns the nodes in a node's zone, or all that are in none.
func (a *auditor) zoneOf(host *cluster.Host) nodeset.Set {
	return a.byZone[a.zones.Of(host)-nodeset.Nowhere]
}

// pool is the nodes that a pod is meant for.
type pool struct {
	// Each is a part of the one before: the nodes that the pod's node selector and affinity
	// allow, that can reach its volumes, whose taints it tolerates, that are Ready, and in service.
	selected, reachable, tolerated, up, open nodeset.Set
}

// poolOf leaves volumes out: they are where a replica happens to be tied, not where the workload is meant to run.
func (a *auditor) poolOf(check *scheduling.Check) *pool {
	selected := check.Selected()
	return a.newPool(check, selected, selected)
}

// poolWithVolumes returns the pool of one replica.
func (a *auditor) poolWithVolumes(check *scheduling.Check) *pool {
	selected := check.Selected()
	return a.newPool(check, selected, selected.And(check.Reachable()))
}

// tiedVolume returns a claim's volume if only some nodes can reach it.
func (a *auditor) tiedVolume(namespace, claim string) *cluster.Volume {
	if bound := a.cluster.Claims[cluster.Key{Namespace: namespace, Name: claim}]; bound != nil {
		if volume := a.cluster.Volumes[cluster.Key{Name: bound.Volume}]; volume != nil && (volume.Affinity != nil || len(volume.Zones) > 0) {
			return volume
		}
	}
	return nil
}

func (a *auditor) newPool(check *scheduling.Check, selected, reachable nodeset.Set) *pool {
	key := cluster.Fingerprint(corev1.PodSpec{Tolerations: check.Pod.Spec.Tolerations})
	if _, known := a.reserved[key]; !known {
		a.reserved[key] = a.cluster.ByTaints(func(host *cluster.Host) bool { return reservingTaint(check, host) != "" })
	}
	tolerated := reachable.Minus(a.reserved[key])
	return &pool{selected, reachable, tolerated, tolerated.And(a.ready), tolerated.And(a.anywhere.open)}
}

// reservingTaint returns the key of a taint that keeps the node for other pods, or "".
// Those that only say what state the node is in do not count.
func reservingTaint(check *scheduling.Check, host *cluster.Host) string {
	for i := range host.Taints {
		taint := &host.Taints[i]
		ofState := strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasSuffix(host.Removal, " "+taint.Key)
		if !ofState && taint.Effect != corev1.TaintEffectPreferNoSchedule && !check.Tolerates(taint) {
			return taint.Key
		}
	}
	return ""
}

// lacking counts the open nodes of the workload's pool that are without a label.
func (s *subject) lacking(key string) int {
	return s.pool().open.Minus(s.cluster.Level(key).Labelled).Len()
}

// hasPlace reports whether a Ready node other than the replica's own would take its replacement:
// one in service that has room now or, with lastResort, any that would after preemption.
func (p *pool) hasPlace(check *scheduling.Check, lastResort bool) bool {
	among := p.open
	if lastResort {
		among = p.up
	}
	if check.Partition().Find(among, func(host *cluster.Host) bool { return host != check.Source && check.Node(host).Fits() }) != nil {
		return true
	}
	if lastResort {
		for host := range check.PreemptionCandidates(among).All() {
			if host != check.Source && check.Preempting(host).Fits() {
				return true
			}
		}
	}
	return false
}
