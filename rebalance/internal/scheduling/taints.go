package scheduling

import (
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
	for i := range host.Taints {
		taint := &host.Taints[i]
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !m.Tolerates(taint) {
			return taint
		}
	}
	return nil
}

// SoftTaints counts the node's PreferNoSchedule taints, other than respread's own,
// that the replacement does not tolerate.
func (m *model) SoftTaints(host *cluster.Host) int {
	count := 0
	for i := range host.Taints {
		taint := &host.Taints[i]
		if taint.Effect == corev1.TaintEffectPreferNoSchedule && taint.Key != state.SteerTaint && !m.Tolerates(taint) {
			count++
		}
	}
	return count
}

// taintLevel has a domain for each combination of taints, cordon and sign of removal.
func (c *Cluster) taintLevel() *nodeset.Level {
	if c.byTaints == nil {
		c.byTaints = nodeset.NewLevel("taints", c.Hosts, func(host *cluster.Host) (string, bool) {
			if c.NoShortcuts {
				return host.Name, true
			}
			name := ""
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
	level := c.taintLevel()
	passed := c.NoNodes()
	for domain, hosts := range level.Members() {
		if passes(hosts[0]) {
			level.AddTo(passed, domain)
		}
	}
	return passed
}

// tolerance is what one list of tolerations makes of the nodes.
type tolerance struct {
	// barred is the nodes that have a hardTaint.
	barred nodeset.Set
	// classes separates nodes by that, by their cordon and by their SoftTaints.
	classes *nodeset.Partition
}

// tolerance returns that of the pod. Most workloads have one of a few lists of tolerations, so the answers are kept.
func (m *model) tolerance() *tolerance {
	if m.tolerated != nil {
		return m.tolerated
	}
	key := cluster.Fingerprint(corev1.PodSpec{Tolerations: m.Pod.Spec.Tolerations})
	if m.cluster.tolerances[key] == nil {
		m.cluster.tolerances[key] = m.newTolerance()
	}
	m.tolerated = m.cluster.tolerances[key]
	return m.tolerated
}

func (m *model) newTolerance() *tolerance {
	c := m.cluster
	barred := c.ByTaints(func(host *cluster.Host) bool { return m.hardTaint(host) != nil })
	cordoned := c.ByTaints(func(host *cluster.Host) bool { return host.Cordoned })
	softTaints := map[nodeset.Domain]int{}
	for domain, hosts := range c.taintLevel().Members() {
		softTaints[domain] = m.SoftTaints(hosts[0])
	}
	classes := c.NewPartition()
	classes.Split(barred, cordoned)
	nodeset.SplitByAmount(classes, c.taintLevel(), softTaints)
	return &tolerance{barred: barred, classes: classes}
}
