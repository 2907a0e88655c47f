package whatif

import (
	"strconv"
	"strings"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
)

// displacedPod is a pod that has to leave its node, with what becomes of it in one simulation.
type displacedPod struct {
	*cluster.Pod
	from    *cluster.Host
	budgets []*cluster.Budget
	// workload and replacement are nil if nothing makes a replacement.
	workload    *cluster.Workload
	replacement *scheduling.Replacement
	// released is true for the old pod of a surge. It needs no replacement, since the surge has made one.
	released bool
	// job is nil for a pod of no Job, and for one whose Job could not be read.
	job *cluster.Job

	treatment treatment
	// keptBecause is set with the treatment keep.
	keptBecause reason.Why
	// steeredTo is the node to which respread would send the replacement, or nil.
	steeredTo *cluster.Host
	// surging is true while the pod runs and its replacement looks for a node.
	surging bool
	// waitedInVain is true once the drain has given up waiting for a better time to move the pod.
	waitedInVain bool

	// stuck is why the pod of a dead node is not replaced, or its replacement does not start.
	stuck stuckCause
	// cannotRun is why the replacement cannot run on the node that it got.
	cannotRun reason.Why
	// preempted are the pods that had to make room for the replacement.
	preempted []*cluster.Pod
	// mayReturn is true if the scheduler could put the replacement on a cordoned or dead node.
	mayReturn bool
}

// moment is when the replacement is scheduled.
func (d *displacedPod) moment() scheduling.Moment {
	if d.surging {
		return scheduling.Released
	}
	return scheduling.Gone
}

// displace returns the one record of a pod that is on a node.
func (s *simulation) displace(pod *cluster.Pod) *displacedPod {
	if known := s.displaced[pod]; known != nil {
		return known
	}
	snapshot := s.in.Cluster
	d := &displacedPod{
		Pod:      pod,
		from:     s.cluster.HostOf(pod),
		budgets:  budgetsOf(snapshot, pod),
		workload: snapshot.WorkloadOf(pod),
		released: snapshot.ReleasedFrom(pod) != nil,
	}
	if pod.Owner.IsJob() {
		d.job = snapshot.JobOf(pod)
		d.workload = s.workloadOfJob(pod)
	}
	if d.workload != nil && !d.workload.Deleting {
		d.replacement = s.replacementOf(d.workload, pod)
	}
	s.displaced[pod] = d
	s.displacedInOrder = append(s.displacedInOrder, d)
	return d
}

// workloadOfJob stands in for a Job, which the snapshot does not count as a workload.
func (s *simulator) workloadOfJob(pod *cluster.Pod) *cluster.Workload {
	return &cluster.Workload{
		Ref:        s.refOf(pod),
		Kind:       &owner.Kind{},
		Controller: cluster.UnreadController(pod.Owner.UID),
		Inferred:   true,
		// Other API groups have a kind of the same name.
		Unknown: !pod.Owner.Is(cluster.Jobs),
	}
}

// isReplaced reports whether a controller would make another pod for one that is gone.
func (s *simulation) isReplaced(d *displacedPod) bool {
	return d.replacement != nil && !s.fateOfJob(d).endsThePod()
}

// unreadyPredecessor returns a replica that must be Ready before the controller creates this one's replacement, and is not.
func (s *simulation) unreadyPredecessor(d *displacedPod) *cluster.Pod {
	if !d.workload.InOrder {
		return nil
	}
	for _, pod := range d.workload.Replicas {
		if ordinal(pod) < ordinal(d.Pod) && !s.serves(pod) {
			return pod
		}
	}
	return nil
}

func ordinal(pod *cluster.Pod) int {
	suffix := pod.Name[strings.LastIndexByte(pod.Name, '-')+1:]
	number, _ := strconv.Atoi(suffix) // A pod with no number waits for none.
	return number
}
