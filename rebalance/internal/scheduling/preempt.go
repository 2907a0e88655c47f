package scheduling

import (
	"cmp"
	"math"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// Preempting is Node as it would be once the node's terminating pods, and those that the replacement may preempt, are gone.
func (k *Check) Preempting(host *cluster.Host) Rejection {
	rejection := k.Node(host)
	switch rejection.Rule {
	case reason.Resources, reason.HostPort, reason.PodAntiAffinity, reason.TopologySpread, reason.VolumeLimit, reason.VolumeInUse:
		if pods := k.giveWay(host); len(pods) > 0 {
			return k.without(pods, host)
		}
	}
	return rejection
}

// Preempted returns the pods that the scheduler would delete from a node on which
// Preempting fits. They are sorted by PreemptionRank. Like the scheduler, it spares all that it can, the worthiest first.
func (k *Check) Preempted(host *cluster.Host) []*cluster.Pod {
	pods := k.giveWay(host)
	slices.SortFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(PreemptionRank(a), PreemptionRank(b)), b.Created.Compare(a.Created), a.Compare(b.Key))
	})
	pods = pods[:sort.Search(len(pods), func(n int) bool { return k.without(pods[:n], host).Fits() })]
	for i := len(pods) - 2; i >= 0; i-- {
		if fewer := slices.Concat(pods[:i], pods[i+1:]); k.without(fewer, host).Fits() {
			pods = fewer
		}
	}
	return pods
}

// PreemptionRank orders pods by how loath the scheduler is to preempt them.
func PreemptionRank(pod *cluster.Pod) int32 {
	if pod.Terminating {
		return math.MinInt32
	}
	return pod.Priority
}

// yielding says which pods make way. In the zero value none does.
type yielding struct {
	any bool
	// below is the lowest priority that stays, unless its pod is terminating.
	below int32
}

func (y yielding) yields(pod *cluster.Pod) bool {
	return y.any && (pod.Terminating || pod.Priority < y.below)
}

func (k *Check) yielding() yielding {
	if ptr.Deref(k.Pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever {
		return yielding{true, math.MinInt32}
	}
	return yielding{true, k.Victim.Priority}
}

func (k *Check) giveWay(host *cluster.Host) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(k.cluster.PodsOn(host)), func(pod *cluster.Pod) bool { return !k.yielding().yields(pod) })
}

// PreemptionCandidates narrows some nodes to those on which Preempting may fit.
func (k *Check) PreemptionCandidates(among nodeset.Set) nodeset.Set {
	c := k.cluster
	if c.NoShortcuts {
		return among
	}
	roomy := k.roomy(k.yielding())
	roomy.Add(k.Source)
	roomy.Keep(among)
	// Pods that no rule counts only take room, ports and attachments.
	lasting := func(rejection Rejection) bool {
		return rejection.Rule != reason.Resources && rejection.Rule != reason.HostPort && rejection.Rule != reason.VolumeLimit
	}
	worth := k.Partition().Where(roomy, func(host *cluster.Host) bool { return !slices.ContainsFunc(k.Rejections(host), lasting) })
	terms := slices.Concat(k.attracts, k.repels)
	var counted []*cluster.Pod
	for _, rule := range k.spreads {
		terms = append(terms, rule.Term)
	}
	for _, term := range terms {
		counted = slices.AppendSeq(counted, c.Selected(term))
	}
	for _, repeller := range k.repelledBy {
		counted = append(counted, repeller.pods...)
	}
	for _, need := range k.volumes {
		counted = append(counted, c.usersOf(need.key)...)
	}
	for _, pod := range counted {
		worth.Add(c.HostOf(pod))
	}
	return worth.And(roomy)
}

func (k *Check) without(pods []*cluster.Pod, host *cluster.Host) Rejection {
	defer k.cluster.Undo(k.cluster.Checkpoint())
	for _, pod := range pods {
		k.cluster.Remove(pod)
	}
	return k.At(k.moment).Node(host)
}
