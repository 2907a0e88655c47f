package scheduling

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/state"
)

// Tolerates reports whether the replacement tolerates a taint.
func (m *model) Tolerates(taint *corev1.Taint) bool {
	// A pod can only have the Lt and Gt operators where the cluster has them on.
	const comparisons = true
	return schedulinghelpers.TolerationsTolerateTaint(klog.Logger{}, m.Pod.Spec.Tolerations, taint, comparisons)
}

// hardTaint returns a taint of the node that keeps the replacement off it, or nil.
func (m *model) hardTaint(host *cluster.Host) *corev1.Taint {
	i := slices.IndexFunc(host.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !m.Tolerates(&taint)
	})
	if i < 0 {
		return nil
	}
	return &host.Taints[i]
}

// SoftTaints counts the node's PreferNoSchedule taints, other than respread's own,
// that the replacement does not tolerate.
func (m *model) SoftTaints(host *cluster.Host) int {
	count := 0
	for i := range host.Taints {
		if taint := &host.Taints[i]; taint.Effect == corev1.TaintEffectPreferNoSchedule && taint.Key != state.SteerTaint && !m.Tolerates(taint) {
			count++
		}
	}
	return count
}

// taintLevel has a domain for each combination of taints, cordon and sign of removal.
func (c *Cluster) taintLevel() *nodeset.Level {
	if c.byTaints == nil {
		c.byTaints = nodeset.NewLevel("taints", c.Hosts, func(host *cluster.Host) (name string, _ bool) {
			if c.NoShortcuts {
				return host.Name, true
			}
			for _, taint := range host.Taints {
				name += taint.ToString() + " "
			}
			return name + strconv.FormatBool(host.Cordoned) + host.Removal, true
		})
	}
	return c.byTaints
}

// ByTaints returns the nodes that pass a test which reads only their taints, cordon and sign of removal.
func (c *Cluster) ByTaints(passes func(*cluster.Host) bool) nodeset.Set {
	level, passed := c.taintLevel(), c.NoNodes()
	for domain, hosts := range level.Members() {
		if passes(hosts[0]) {
			level.AddTo(passed, domain)
		}
	}
	return passed
}

// tolerance is what one list of tolerations makes of the nodes.
type tolerance struct {
	// barred have a hardTaint, and classes parts nodes by that, by their cordon and by SoftTaints.
	barred  nodeset.Set
	classes *nodeset.Partition
}

func (m *model) tolerance() *tolerance {
	if m.tolerated != nil {
		return m.tolerated
	}
	c, key := m.cluster, cluster.Fingerprint(corev1.PodSpec{Tolerations: m.Pod.Spec.Tolerations})
	if c.tolerances[key] == nil {
		t := &tolerance{c.ByTaints(func(host *cluster.Host) bool { return m.hardTaint(host) != nil }), c.NewPartition()}
		t.classes.Split(t.barred, c.ByTaints(func(host *cluster.Host) bool { return host.Cordoned }))
		soft := map[nodeset.Domain]int{}
		for domain, hosts := range c.taintLevel().Members() {
			soft[domain] = m.SoftTaints(hosts[0])
		}
		nodeset.SplitByAmount(t.classes, c.taintLevel(), soft)
		c.tolerances[key] = t
	}
	m.tolerated = c.tolerances[key]
	return m.tolerated
}
