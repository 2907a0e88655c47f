package scheduling

import (
	"iter"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// Moment is what has become of the victim when the scheduler looks at the replacement.
type Moment int

const (
	// Terminating means that the victim keeps its room and its affinities, but counts for no spread rule.
	Terminating Moment = iota
	// Gone means that the victim no longer exists.
	Gone
	// Released means that the victim of a surge is still serving, without its pod-template-hash label.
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
	volumes    []volumeNeed
	// soft is nil until nodes are scored.
	soft *softRules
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

// Rejection is the rule that keeps a replacement off a node. The zero value is a fit.
type Rejection struct {
	Rule reason.Code
	// The sentence is put together only for the few rejections that are shown.
	problem, object string
}

// Fits reports whether no rule is broken.
func (r Rejection) Fits() bool { return r.Rule == "" }

// Why returns the rule with its sentence.
func (r Rejection) Why() reason.Why { return reason.Why{Code: r.Rule, Message: r.problem + r.object} }

var unschedulable = &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// filters are the scheduler's hard filters. None counts on preemption. Distinguish must know all that they read.
var filters = []func(*Check, *cluster.Host) Rejection{
	(*Check).nameFit,
	(*Check).cordonFit,
	(*Check).closedFit,
	(*Check).taintFit,
	(*Check).selectorFit,
	(*Check).featureFit,
	(*Check).portFit,
	(*Check).resourceFit,
	(*Check).volumeFit,
	(*Check).spreadFit,
	(*Check).affinityFit,
}

// Node returns the first filter that refuses a node.
func (k *Check) Node(host *cluster.Host) Rejection {
	for _, filter := range filters {
		if rejection := filter(k, host); !rejection.Fits() {
			return rejection
		}
	}
	return Rejection{}
}

// Rejections returns every filter that refuses a node.
func (k *Check) Rejections(host *cluster.Host) []Rejection {
	var rejections []Rejection
	for _, filter := range filters {
		if rejection := filter(k, host); !rejection.Fits() {
			rejections = append(rejections, rejection)
		}
	}
	return rejections
}

// Distinguish separates all nodes that break different rules, or differ in SoftTaints or in the rule of their StartFailure.
func (k *Check) Distinguish(classes *nodeset.Partition) {
	c := k.cluster
	classes.Isolate(k.Source)
	classes.Isolate(c.Host(k.Pod.Spec.NodeName))
	classes.IsolateAll(c.nodesWith(trait{kind: "nominees"}, func(host *cluster.Host) bool { return len(host.Nominees) > 0 }))
	classes.Split(k.tolerance().classes.Sets()...)
	classes.Split(c.outage.closed, k.selects, k.nodesWithRoom(preemption{}))
	k.splitByPorts(classes)
	k.splitByFeatures(classes)
	k.splitByStartFailures(classes)
	k.DistinguishMoment(classes)
}

// DistinguishMoment is all that is left of Distinguish, once a check of the same replacement at another moment has split the classes.
func (k *Check) DistinguishMoment(classes *nodeset.Partition) {
	k.splitByVolumes(classes)
	k.splitByAffinity(classes)
	for i, rule := range k.spreads {
		nodeset.SplitByAmount(classes, rule.level, k.skews[i].counts)
	}
}

// Partition returns a new partition that Distinguish has split.
func (k *Check) Partition() *nodeset.Partition {
	classes := k.cluster.NewPartition()
	k.Distinguish(classes)
	return classes
}

func (k *Check) nameFit(host *cluster.Host) Rejection {
	name := k.Pod.Spec.NodeName
	if name != "" && name != host.Name {
		return Rejection{reason.NodeName, "the template names the node ", name}
	}
	return Rejection{}
}

func (k *Check) cordonFit(host *cluster.Host) Rejection {
	if host.Cordoned && !k.Tolerates(unschedulable) {
		return Rejection{reason.Cordoned, "it is cordoned", ""}
	}
	return Rejection{}
}

func (k *Check) taintFit(host *cluster.Host) Rejection {
	if taint := k.hardTaint(host); taint != nil {
		return Rejection{reason.Taint, "the pod does not tolerate its taint ", taint.Key}
	}
	return Rejection{}
}

func (k *Check) selectorFit(host *cluster.Host) Rejection {
	if !k.selects.Has(host) {
		return Rejection{reason.NodeAffinity, "it does not match the pod's node selector or node affinity", ""}
	}
	return Rejection{}
}

// nominees returns the pods for which the scheduler keeps the node's room: those that are nominated for it, and of no lower priority.
func (k *Check) nominees(host *cluster.Host) []*cluster.Pod {
	var pods []*cluster.Pod
	for _, pod := range host.Nominees {
		if pod.Priority >= k.Victim.Priority {
			pods = append(pods, pod)
		}
	}
	return pods
}

// occupants returns the pods that the scheduler counts on a node.
func (k *Check) occupants(host *cluster.Host) []*cluster.Pod {
	present := k.cluster.PodsOn(host)
	pods := make([]*cluster.Pod, 0, len(present))
	for _, pod := range present {
		if !k.isGone(pod) {
			pods = append(pods, pod)
		}
	}
	return append(pods, k.nominees(host)...)
}

func (k *Check) isGone(pod *cluster.Pod) bool { return pod == k.Victim && k.moment == Gone }

// isTerminating reports whether a pod is on its way out at this moment. No spread rule counts it then.
func (k *Check) isTerminating(pod *cluster.Pod) bool {
	return pod.Terminating || pod == k.Victim && k.moment == Terminating
}

// victimHasLeft reports whether a node's pods include the victim, though at this moment it is gone.
func (k *Check) victimHasLeft(host *cluster.Host) bool {
	return k.moment == Gone && host == k.Source && k.cluster.HostOf(k.Victim) == host
}

// bound yields the pods on nodes that a term selects at this moment, each with its node.
func (k *Check) bound(term cluster.Term) iter.Seq2[*cluster.Pod, *cluster.Host] {
	return func(yield func(*cluster.Pod, *cluster.Host) bool) {
		// The victim's labels depend on the moment, so the index cannot find it.
		if k.moment != Gone && term.Matches(k.namespace, k.victimLabels) {
			if !yield(k.Victim, k.Source) {
				return
			}
		}
		for pod := range k.cluster.SelectedPods(term) {
			host := k.cluster.HostOf(pod)
			if host == nil || pod == k.Victim {
				continue
			}
			if !yield(pod, host) {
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
