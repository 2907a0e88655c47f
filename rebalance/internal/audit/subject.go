package audit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
)

// subject is the workload under audit, with what its checks share.
type subject struct {
	*auditor
	*cluster.Workload
	unit *unit
	plan plannedFor

	// placed are the replicas that are on a node of the snapshot.
	placed []*cluster.Pod
	// unready are those of them that are not Ready, though their node is.
	unready []*cluster.Pod
	// onlyLeaderIsReady is true if some of those seem to be standbys, which are never Ready.
	onlyLeaderIsReady bool
	// replacement is that of the youngest replica, which shows what admission
	// adds to the template. It is nil while no replica is placed.
	replacement *scheduling.Replacement
	// template is nil where the controller is unknown, or absent from a dump.
	template *corev1.Pod
	outage   outage
	// stranded is nil if every replica would come back after a restart.
	stranded *strandedReplica

	// These are the results of pool and rulesFix, once they were asked for.
	cachedPool     *pool
	cachedRulesFix *Fix
}

func (a *auditor) newSubject(workload *cluster.Workload, u *unit) *subject {
	s := &subject{auditor: a, Workload: workload, unit: u, plan: a.planned[workload.Ref], placed: a.onNodes(workload.Replicas)}
	s.unready = filter(s.placed, func(pod *cluster.Pod) bool { return !pod.Ready && a.cluster.HostOf(pod).Ready })
	s.onlyLeaderIsReady = len(a.cluster.Standbys(workload, a.in.Now)) > 0
	s.outage = s.findOutage()
	if s.Template != "" {
		s.template = s.Template.Decode()
	}
	if len(s.placed) > 0 {
		youngest := slices.MaxFunc(s.placed, func(a, b *cluster.Pod) int { return a.Created().Compare(b.Created()) })
		s.replacement = a.cluster.Replacement(workload, youngest)
	}
	if !s.Unknown {
		s.stranded = s.findStranded()
	}
	return s
}

// pool returns the nodes that the workload is meant for: all of them, while no replica is placed.
func (s *subject) pool() *pool {
	if s.replacement == nil {
		return s.anywhere
	}
	if s.cachedPool == nil {
		s.cachedPool = s.poolOf(s.replacement.At(scheduling.Gone))
	}
	return s.cachedPool
}

// runningPod returns the pod as it runs, or nil. An unknown controller's pods are not judged by their spec.
func (s *subject) runningPod() *corev1.Pod {
	if s.replacement == nil || s.Unknown {
		return nil
	}
	return s.replacement.Pod
}

// writtenPod returns the pod as its owner wrote it, or the nearest thing to that, or nil.
func (s *subject) writtenPod() *corev1.Pod {
	if s.template != nil {
		return s.template
	}
	return s.runningPod()
}

func (s *subject) isDeployment() bool { return s.Kind == owner.Deployment }

func (s *subject) namespace() *cluster.Namespace { return s.cluster.Namespaces[s.Ref.Namespace] }

// onNodes returns the pods that are on a node of the snapshot.
func (a *auditor) onNodes(pods []*cluster.Pod) []*cluster.Pod {
	return filter(pods, func(pod *cluster.Pod) bool { return a.cluster.HostOf(pod) != nil })
}

// soleHost returns the node that has all of the pods, or nil.
func (a *auditor) soleHost(pods []*cluster.Pod) *cluster.Host {
	if len(pods) == 0 {
		return nil
	}
	for _, pod := range pods {
		if pod.Node != pods[0].Node {
			return nil
		}
	}
	return a.cluster.HostOf(pods[0])
}
