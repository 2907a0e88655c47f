package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// outage is the nodes that are out of service in the simulation. They are tainted, and not
// deleted, so they still count as domains for most spread rules.
type outage struct {
	closed nodeset.Set
	taints []*corev1.Taint
	dead   bool
}

var (
	unreachable         = &corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}
	unreachableEvicting = &corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}
)

// Cordon closes nodes as kubectl cordon does, in place of any that were closed before.
func (c *Cluster) Cordon(hosts []*cluster.Host) { c.close(hosts, false, unschedulable) }

// Kill closes nodes as if they no longer answered, in place of any that were closed before.
func (c *Cluster) Kill(hosts []*cluster.Host) {
	c.close(hosts, true, unreachable, unreachableEvicting)
}

// Reopen ends a Cordon or a Kill.
func (c *Cluster) Reopen() { c.outage = outage{} }

func (c *Cluster) close(hosts []*cluster.Host, dead bool, taints ...*corev1.Taint) {
	c.outage = outage{closed: c.NoNodes(), taints: taints, dead: dead}
	for _, host := range hosts {
		c.outage.closed.Add(host)
	}
}

// Closed reports whether a node was cordoned or killed in the simulation.
func (c *Cluster) Closed(host *cluster.Host) bool {
	return c.outage.taints != nil && host != nil && c.outage.closed.Has(host)
}

// Dead reports whether a node was killed in the simulation.
func (c *Cluster) Dead(host *cluster.Host) bool { return c.outage.dead && c.Closed(host) }

// Serves reports whether a pod is Ready, on a node that is. A replacement in the simulation is as Ready as its victim.
func (c *Cluster) Serves(pod *cluster.Pod) bool {
	host := c.HostOf(pod)
	return pod.HealthOn(host).Serves() && !c.Dead(host)
}

// Backends returns the pods that a Service selects, serving or not. known is false where its endpoints come from elsewhere.
func (c *Cluster) Backends(key cluster.Key) (pods []*cluster.Pod, known bool) {
	service := c.Services.Get(key)
	if service == nil || len(service.Selector) == 0 {
		return nil, service == nil
	}
	term := cluster.Term{Selector: labels.SelectorFromValidatedSet(service.Selector), Namespaces: []string{key.Namespace}}
	return slices.Collect(c.SelectedPods(term)), true
}

// outageTaint returns a taint of the closed nodes that the replacement does not tolerate, or nil.
func (m *model) outageTaint() *corev1.Taint {
	for _, taint := range m.cluster.outage.taints {
		if !m.Tolerates(taint) {
			return taint
		}
	}
	return nil
}

func (k *Check) closedFit(host *cluster.Host) Rejection {
	switch {
	case !k.cluster.Closed(host) || k.outageTaint() == nil:
		return Rejection{}
	case k.cluster.outage.dead:
		return Rejection{reason.NotReady, "it is not Ready", ""}
	}
	return Rejection{reason.Cordoned, "it is cordoned", ""}
}

// LocalVolume returns a claim whose volume is on the disk of one node, as "the local volume of claim NAME", or "".
func (r *Replacement) LocalVolume() string {
	oneNode := func(rule corev1.NodeSelectorRequirement) bool {
		return rule.Key == corev1.LabelHostname && rule.Operator == corev1.NodeSelectorOpIn && len(rule.Values) == 1
	}
	for _, claim := range r.claims() {
		if claim.volume == nil || claim.volume.Affinity == nil {
			continue
		}
		terms := claim.volume.Affinity.NodeSelectorTerms
		if len(terms) == 1 && slices.ContainsFunc(terms[0].MatchExpressions, oneNode) {
			return "the local volume of claim " + claim.key.Name
		}
	}
	return ""
}

// strandedOn returns the node, while it is dead, on which a removed pod never finishes terminating, or nil.
func (c *Cluster) strandedOn(pod *cluster.Pod) *cluster.Host {
	if !c.outage.dead {
		return nil
	}
	return c.placements[pod].stranded
}

// defaultFailover is the toleration that admission gives to a pod that has none, in seconds.
const defaultFailover = 300

// Failover returns how many seconds the pod stays on a node that is tainted as unreachable, or nil for ever.
func (m *model) Failover() *int64 {
	// The taint manager goes by the first toleration that matches.
	for _, toleration := range m.Pod.Spec.Tolerations {
		if toleration.ToleratesTaint(klog.Logger{}, unreachableEvicting, false) {
			return toleration.TolerationSeconds
		}
	}
	return new(int64(defaultFailover))
}
