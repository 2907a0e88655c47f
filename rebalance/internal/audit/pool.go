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
	a.anywhere = &pool{selected: all, reachable: all, tolerated: open, up: open, open: open}

	a.labelKeys = map[string]bool{}
	for _, host := range c.Hosts {
		for key := range host.Labels {
			a.labelKeys[key] = true
		}
	}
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

// firstInZoneOrder returns nil for no nodes.
func (a *auditor) firstInZoneOrder(nodes nodeset.Set) *cluster.Host {
	for host := range a.inZoneOrder(nodes) {
		return host
	}
	return nil
}

// firstNames returns as many as a sentence can hold.
func (a *auditor) firstNames(nodes nodeset.Set) (names []string) {
	for host := range a.inZoneOrder(nodes) {
		names = append(names, host.Name)
		if len(names) == mostNamed {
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

func (a *auditor) newPool(check *scheduling.Check, selected, reachable nodeset.Set) *pool {
	key := cluster.Fingerprint(corev1.PodSpec{Tolerations: check.Pod.Spec.Tolerations})
	if _, known := a.reserved[key]; !known {
		a.reserved[key] = a.cluster.ByTaints(func(host *cluster.Host) bool { return reservingTaint(check, host) != "" })
	}
	tolerated := reachable.Minus(a.reserved[key])
	return &pool{
		selected:  selected,
		reachable: reachable,
		tolerated: tolerated,
		up:        tolerated.And(a.ready),
		open:      tolerated.And(a.anywhere.open),
	}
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

// countLacking counts the open nodes of the workload's pool that are without a label.
func (s *subject) countLacking(key string) int {
	return s.pool().open.Minus(s.cluster.Level(key).Labelled).Len()
}

// hasRoom reports whether a node in service, other than the replica's own, would take its replacement now.
func (p *pool) hasRoom(check *scheduling.Check) bool { return fitsElsewhere(check, p.open) }

// hasPlaceAsLastResort is hasRoom for any node that is Ready, and allows for preemption.
func (p *pool) hasPlaceAsLastResort(check *scheduling.Check) bool {
	if fitsElsewhere(check, p.up) {
		return true
	}
	for host := range check.PreemptionCandidates(p.up).All() {
		if host != check.Source && check.Preempting(host).Fits() {
			return true
		}
	}
	return false
}

func fitsElsewhere(check *scheduling.Check, among nodeset.Set) bool {
	fits := func(host *cluster.Host) bool { return host != check.Source && check.Node(host).Fits() }
	return check.Partition().Find(among, fits) != nil
}
