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

// Preempting judges a node as it would be once its terminating pods, and those that the replacement may preempt, are gone.
func (k *Check) Preempting(host *cluster.Host) Rejection {
	rejection := k.Node(host)
	if !causedByPods(rejection) {
		return rejection
	}
	pods := k.preemptible(host)
	if len(pods) == 0 {
		return rejection
	}
	return k.without(pods, host)
}

// causedByPods reports whether a rejection could end when some of the node's pods are gone.
func causedByPods(rejection Rejection) bool {
	switch rejection.Rule {
	case reason.PodAntiAffinity, reason.TopologySpread, reason.VolumeInUse:
		return true
	default:
		return isLackOfRoom(rejection)
	}
}

// isLackOfRoom reports whether a rejection is for something that any pod takes up, whatever its labels.
func isLackOfRoom(rejection Rejection) bool {
	return rejection.Rule == reason.Resources || rejection.Rule == reason.HostPort || rejection.Rule == reason.VolumeLimit
}

// Preempted returns the pods that the scheduler would delete from a node on which Preempting fits,
// sorted by PreemptionRank. Like the scheduler, it spares all that it can, the highest rank first.
func (k *Check) Preempted(host *cluster.Host) []*cluster.Pod {
	pods := k.preemptible(host)
	slices.SortFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(PreemptionRank(a), PreemptionRank(b)), b.Created().Compare(a.Created()), a.Compare(b.Key))
	})
	enough := sort.Search(len(pods), func(n int) bool { return k.without(pods[:n], host).Fits() })
	pods = pods[:enough]
	// The last one is needed, or fewer would have been enough.
	for i := len(pods) - 2; i >= 0; i-- {
		fewer := slices.Concat(pods[:i], pods[i+1:])
		if k.without(fewer, host).Fits() {
			pods = fewer
		}
	}
	return pods
}

// PreemptionRank is lowest for the pods that the scheduler preempts first.
func PreemptionRank(pod *cluster.Pod) int32 {
	if pod.Terminating {
		return math.MinInt32
	}
	return pod.Priority
}

// preemption says which pods make way for a replacement. In the zero value none does.
type preemption struct {
	enabled bool
	// below is the lowest priority that stays, unless its pod is terminating.
	below int32
}

func (p preemption) removes(pod *cluster.Pod) bool {
	return p.enabled && (pod.Terminating || pod.Priority < p.below)
}

func (k *Check) preemption() preemption {
	if ptr.Deref(k.Pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever {
		return preemption{enabled: true, below: math.MinInt32}
	}
	return preemption{enabled: true, below: k.Victim.Priority}
}

// preemptible returns the pods on a node that would make way for the replacement.
func (k *Check) preemptible(host *cluster.Host) []*cluster.Pod {
	preemption := k.preemption()
	var pods []*cluster.Pod
	for _, pod := range k.cluster.PodsOn(host) {
		if preemption.removes(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// PreemptionCandidates narrows some nodes to those on which Preempting may fit.
func (k *Check) PreemptionCandidates(among nodeset.Set) nodeset.Set {
	if k.cluster.NoShortcuts {
		return among
	}
	withRoom := k.nodesWithRoom(k.preemption())
	withRoom.Add(k.Source)
	withRoom.Keep(among)
	// Any other rejection than for room can end only on a node that has a pod which some rule counts.
	candidates := k.Partition().Where(withRoom, k.lacksOnlyRoom)
	for _, pod := range k.podsThatRulesCount() {
		candidates.Add(k.cluster.HostOf(pod))
	}
	candidates.Keep(withRoom)
	return candidates
}

func (k *Check) lacksOnlyRoom(host *cluster.Host) bool {
	for _, rejection := range k.Rejections(host) {
		if !isLackOfRoom(rejection) {
			return false
		}
	}
	return true
}

// podsThatRulesCount returns the pods that matter to the replacement's affinities, spread rules and claims.
func (k *Check) podsThatRulesCount() []*cluster.Pod {
	terms := slices.Concat(k.attracts, k.repels)
	for _, rule := range k.spreads {
		terms = append(terms, rule.Term)
	}
	var pods []*cluster.Pod
	for _, term := range terms {
		pods = slices.AppendSeq(pods, k.cluster.SelectedPods(term))
	}
	for _, repeller := range k.repelledBy {
		pods = append(pods, repeller.pods...)
	}
	for _, need := range k.volumes {
		pods = append(pods, k.cluster.usersOf(need.key)...)
	}
	return pods
}

// without judges a node as it would be without some pods.
func (k *Check) without(pods []*cluster.Pod, host *cluster.Host) Rejection {
	defer k.cluster.Undo(k.cluster.Checkpoint())
	for _, pod := range pods {
		k.cluster.Remove(pod)
	}
	return k.At(k.moment).Node(host)
}
