package audit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// subject is a workload under audit.
type subject struct {
	*auditor
	*cluster.Workload
	outlook
	unit *unit
	// placed are the replicas that are on a node of the snapshot.
	placed []*cluster.Pod
	// workings is set only while the checks run, since it is large.
	*workings
}

// workings is what the checks of one workload share.
type workings struct {
	// next is the replacement of the youngest replica, which shows what admission
	// adds to the template. It is nil while no replica is placed.
	next *scheduling.Replacement
	// template is nil where the controller is unknown, or absent from a dump.
	template *corev1.Pod
	outage   outage
	stranded stranding
	// meantFor and repaired are the results of pool and rulesFix, once they were asked for.
	meantFor *pool
	repaired *Fix
}

func (s *subject) prepare() {
	s.workings = &workings{outage: s.findOutage()}
	if s.Template != "" {
		s.template = s.Template.Decode()
	}
	if len(s.placed) > 0 {
		youngest := slices.MaxFunc(s.placed, func(a, b *cluster.Pod) int { return a.Created.Compare(b.Created) })
		s.next = s.cluster.Replacement(s.Workload, youngest)
	}
	if !s.Unknown {
		s.stranded = s.findStranded()
	}
}

// pool returns the nodes that the workload is meant for: all of them, while no replica is placed.
func (s *subject) pool() *pool {
	switch {
	case s.meantFor != nil:
	case s.next != nil:
		s.meantFor = s.poolOf(s.next.At(scheduling.Gone))
	default:
		s.meantFor = s.anywhere
	}
	return s.meantFor
}

// running returns the pod as it runs, or nil. An unknown controller's pods are not judged by their spec.
func (s *subject) running() *corev1.Pod {
	if s.next == nil || s.Unknown {
		return nil
	}
	return s.next.Pod
}

// written returns the pod as its owner wrote it, or the nearest thing to that, or nil.
func (s *subject) written() *corev1.Pod { return cmp.Or(s.template, s.running()) }

// rolls reports whether its template is rolled out as a Deployment's is.
func (s *subject) rolls() bool { return s.Kind == owner.Deployment }

// isSingle leaves out the members of a group, and unknown controllers, many of which make one pod each by design.
func (s *subject) isSingle() bool { return s.Desired == 1 && !s.Unknown && s.Group == nil }

func (s *subject) namespace() *cluster.Namespace { return s.cluster.Namespaces[s.Ref.Namespace] }

// soleHost returns the node that has all of the pods, or nil.
func (a *auditor) soleHost(pods []*cluster.Pod) *cluster.Host {
	if len(pods) == 0 || slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return pod.Node != pods[0].Node }) {
		return nil
	}
	return a.cluster.HostOf(pods[0])
}

// count returns how many of the pods are in each domain of a level.
func (a *auditor) count(level *nodeset.Level, pods []*cluster.Pod) map[nodeset.Domain]int {
	counts := map[nodeset.Domain]int{}
	for _, pod := range pods {
		if domain := level.Of(a.cluster.HostOf(pod)); domain != nodeset.Nowhere {
			counts[domain]++
		}
	}
	return counts
}
