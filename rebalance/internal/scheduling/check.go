package scheduling

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
)

// Moment is what has become of the victim when the scheduler looks at the replacement.
type Moment int

const (
	// Terminating means that it keeps its room and its affinities, but counts for no spread rule.
	Terminating Moment = iota
	// Gone means that it is.
	Gone
	// Released means that it is still serving, without its pod-template-hash label.
	Released
)

// Moments returns when the replacement of an evicted pod can be scheduled, the
// earliest first. A ReplicaSet does not wait for the victim, but one that stops
// at once can be gone before the scheduler looks.
func (r *Replacement) Moments() []Moment {
	if r.workload.KeepsNames() {
		return []Moment{Gone}
	}
	return []Moment{Terminating, Gone}
}

// Check judges nodes for a replacement at one moment. A Move outdates it.
type Check struct {
	*Replacement
	moment Moment
	// victimLabels are the victim's at that moment.
	victimLabels labels.Set

	attraction attraction
	repulsion  repulsion
	skews      []skew
	volumes    volumeNeeds
}

// At prepares to judge nodes.
func (r *Replacement) At(moment Moment) *Check {
	k := &Check{Replacement: r, moment: moment, victimLabels: r.Victim.Labels.Set}
	if moment == Released {
		k.victimLabels = maps.Clone(k.victimLabels)
		delete(k.victimLabels, appsv1.DefaultDeploymentUniqueLabelKey)
	}
	k.findAttraction()
	k.findRepulsion()
	k.countSpreads()
	k.findVolumes()
	return k
}

// Miss is the rule that keeps a replacement off a node. The zero value is a fit.
type Miss struct {
	Rule reason.Code
	// The sentence is put together only for the few misses that are shown.
	problem, object string
}

// Fits reports whether no rule is broken.
func (m Miss) Fits() bool { return m.Rule == "" }

// Why returns the rule with its sentence.
func (m Miss) Why() reason.Why { return reason.Why{Code: m.Rule, Message: m.problem + m.object} }

var unschedulable = &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// filters are the scheduler's hard filters. None counts on preemption. Distinguish must know all that they read.
var filters = []func(*Check, *cluster.Host) Miss{
	(*Check).nameFit, (*Check).cordonFit, (*Check).closedFit, (*Check).taintFit, (*Check).selectorFit, (*Check).featureFit,
	(*Check).freePorts, (*Check).room, (*Check).volumeFit, (*Check).spreadFit, (*Check).affinityFit,
}

// Node returns the first filter that refuses a node.
func (k *Check) Node(host *cluster.Host) Miss {
	for _, filter := range filters {
		if miss := filter(k, host); !miss.Fits() {
			return miss
		}
	}
	return Miss{}
}

// Misses returns every filter that refuses a node.
func (k *Check) Misses(host *cluster.Host) []Miss {
	var misses []Miss
	for _, filter := range filters {
		if miss := filter(k, host); !miss.Fits() {
			misses = append(misses, miss)
		}
	}
	return misses
}

// Distinguish parts all nodes that break different rules, or differ in SoftTaints or in the rule of their Trap.
func (k *Check) Distinguish(l *Likeness) {
	c := k.cluster
	l.singular.Add(k.Source)
	l.singular.Add(c.Host(k.Pod.Spec.NodeName))
	l.singular.Join(c.nodesWith(trait{kind: "nominees"}, func(host *cluster.Host) bool { return len(host.Nominees) > 0 }))
	l.Split(k.tolerance().alike.sets...)
	l.Split(c.outage.closed, k.selects, k.roomy(yielding{}))
	k.splitByPorts(l)
	k.splitByAbilities(l)
	k.splitByVolumes(l)
	k.splitByTraps(l)
	k.splitByAffinity(l)
	for i, rule := range k.spreads {
		SplitByAmount(l, rule.level, k.skews[i].counts)
	}
}

// Likeness returns a new one that Distinguish has split.
func (k *Check) Likeness() *Likeness {
	l := k.cluster.NewLikeness()
	k.Distinguish(l)
	return l
}

func (k *Check) nameFit(host *cluster.Host) Miss {
	if name := k.Pod.Spec.NodeName; name != "" && name != host.Name {
		return Miss{reason.NodeName, "the template names the node ", name}
	}
	return Miss{}
}

func (k *Check) cordonFit(host *cluster.Host) Miss {
	if host.Cordoned && !k.Tolerates(unschedulable) {
		return Miss{reason.Cordoned, "it is cordoned", ""}
	}
	return Miss{}
}

func (k *Check) taintFit(host *cluster.Host) Miss {
	if taint := k.hardTaint(host); taint != nil {
		return Miss{reason.Taint, "the pod does not tolerate its taint ", taint.Key}
	}
	return Miss{}
}

func (k *Check) selectorFit(host *cluster.Host) Miss {
	if !k.selects.Has(host) {
		return Miss{reason.NodeAffinity, "it does not match the pod's node selector or node affinity", ""}
	}
	return Miss{}
}

func (k *Check) room(host *cluster.Host) Miss {
	now := k.cluster.current(host)
	pods, requested := len(now.Pods), now.Requested
	if k.moment == Gone && host == k.Source && k.cluster.HostOf(k.Victim) == host {
		pods, requested = pods-1, requested.Minus(k.taken())
	}
	for _, pod := range k.nominees(host) {
		pods, requested = pods+1, requested.Plus(pod.Requests)
	}
	if pods >= host.MaxPods {
		return Miss{reason.Resources, "it has all the pods it can take", ""}
	}
	if name := host.Allocatable.Minus(requested).Lacks(k.requests); name != "" {
		return Miss{reason.Resources, "it has too little free ", string(name)}
	}
	return Miss{}
}

func (k *Check) freePorts(host *cluster.Host) Miss {
	if len(k.ports) == 0 {
		return Miss{}
	}
	var holder *cluster.Pod
	for _, pod := range k.occupants(host) {
		for _, port := range pod.HostPorts {
			if slices.ContainsFunc(k.ports, func(own corev1.ContainerPort) bool { return clash(own, port) }) {
				holder = firstByName(holder, pod)
			}
		}
	}
	if holder != nil {
		return Miss{reason.HostPort, "a host port is taken by pod ", holder.String()}
	}
	return Miss{}
}

func (k *Check) splitByPorts(l *Likeness) {
	for _, own := range k.ports {
		taken := k.cluster.NoNodes()
		for _, pod := range k.cluster.usersOfPort(own.HostPort) {
			if slices.ContainsFunc(pod.HostPorts, func(port corev1.ContainerPort) bool { return clash(own, port) }) {
				taken.Add(k.cluster.HostOf(pod))
			}
		}
		l.Split(taken)
	}
}

func clash(a, b corev1.ContainerPort) bool {
	everywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	return a.HostPort == b.HostPort && cmp.Or(a.Protocol, corev1.ProtocolTCP) == cmp.Or(b.Protocol, corev1.ProtocolTCP) &&
		(a.HostIP == b.HostIP || everywhere(a.HostIP) || everywhere(b.HostIP))
}

// nominees returns the pods for which the scheduler keeps the node's room.
func (k *Check) nominees(host *cluster.Host) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(host.Nominees), func(pod *cluster.Pod) bool { return pod.Priority < k.Victim.Priority })
}

// occupants returns the pods that the scheduler counts on a node.
func (k *Check) occupants(host *cluster.Host) []*cluster.Pod {
	pods := slices.Concat(k.cluster.current(host).Pods, k.nominees(host))
	return slices.DeleteFunc(pods, k.isGone)
}

func (k *Check) isGone(pod *cluster.Pod) bool { return pod == k.Victim && k.moment == Gone }

// bound yields the pods on nodes that a term selects at this moment, each with its node.
func (k *Check) bound(term cluster.Term) iter.Seq2[*cluster.Pod, *cluster.Host] {
	return func(yield func(*cluster.Pod, *cluster.Host) bool) {
		if k.moment != Gone && term.Matches(k.namespace, k.victimLabels) && !yield(k.Victim, k.Source) {
			return
		}
		for pod := range k.cluster.Selected(term) {
			if host := k.cluster.HostOf(pod); host != nil && pod != k.Victim && !yield(pod, host) {
				return
			}
		}
	}
}

// selected reports whether a term selects a pod at this moment.
func (k *Check) selected(term cluster.Term, pod *cluster.Pod) bool {
	if pod == k.Victim {
		return term.Matches(k.namespace, k.victimLabels)
	}
	return term.Matches(k.cluster.Namespaces[pod.Namespace], pod.Labels.Set)
}

// firstByName keeps a message the same whatever the order of the pods. The first may be nil.
func firstByName(a, b *cluster.Pod) *cluster.Pod {
	if a == nil || b.Compare(a.Key) < 0 {
		return b
	}
	return a
}
