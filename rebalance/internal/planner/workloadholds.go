package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
)

// workloadHold says why a subject cannot spare any replica now. It reads the pods
// and not the counts in a workload's status, which lag behind them.
func (p *planner) workloadHold(s *subject) reason.Why {
	if !p.anyKnownOrMovable(s) {
		return cmp.Or(unread(s.Workload), unknownController(s.Workload))
	}
	kin, members := s.MembersOfAnyVersion(), s.Members()
	for _, guard := range []struct {
		ask   func(*cluster.Workload) reason.Why
		about []*cluster.Workload
	}{{unread, kin}, {stillReleased, kin}, {p.rollout, kin}, {scaling, kin}, {p.anyUnavailable, kin}, {p.backOff, members}, {p.unsettled, members}} {
		for _, w := range guard.about {
			if why := guard.ask(w); why.Blocks() {
				if len(guard.about) > 1 {
					why.Message = w.Ref.Name + ": " + why.Message
				}
				return why
			}
		}
	}
	return reason.Why{}
}

// unread finds a controller whose own status must say that it is at rest, and is not known. No consent replaces that.
func unread(w *cluster.Workload) reason.Why {
	switch {
	case w.Unreadable != "":
		return reason.UnreadableController.Because("its pods belong to a %s, which respread cannot read: %s", w.Ref.Kind, w.Unreadable)
	case w.Unknown && w.Kind.Custom:
		return reason.UnknownController.Because("its pods belong to a %s, and the cluster or dump has no such kind", w.Ref.Kind)
	}
	return reason.Why{}
}

func (p *planner) anyKnownOrMovable(s *subject) bool {
	for r := range s.replicas {
		if !r.owner.Unknown || p.Movable(r.owner, r.Pod) {
			return true
		}
	}
	return false
}

// short reports whether a workload has fewer available replicas than it asks for.
func (p *planner) short(w *cluster.Workload) bool {
	available := 0
	for _, pod := range w.Replicas {
		if !p.unavailable(w, pod).Blocks() {
			available++
		}
	}
	return available < w.Desired
}

func (p *planner) rollout(w *cluster.Workload) reason.Why {
	if w.Busy != "" {
		return reason.Rollout.Because("%s", w.Busy)
	}
	for _, pod := range w.Replicas {
		switch first := w.Replicas[0].Owner; {
		case scheduling.Outdated(w, pod) && !w.OnDelete:
			return reason.Rollout.Because("pod %s is not yet of revision %s", pod.Name, w.Revision)
		case pod.Owner != first:
			return reason.Rollout.Because("it has pods of both %s %s and %s", first.Kind, first.Name, pod.Owner.Name)
		}
	}
	if w.Kind.ViaReplicaSets && len(w.Replicas) > 0 {
		return p.replicaSetRollout(w, w.Replicas[0].Owner)
	}
	return reason.Why{}
}

func (p *planner) replicaSetRollout(w *cluster.Workload, owner cluster.Owner) reason.Why {
	if !p.Cluster.Has(cluster.ReplicaSets) {
		return reason.Why{}
	}
	current := false
	for _, set := range w.Sets {
		if set.UID != owner.UID && set.Desired > 0 {
			return reason.Rollout.Because("another revision is being rolled out")
		}
		if set.UID == owner.UID {
			current = (w.Revision == "" || set.Revision == w.Revision) && set.Desired == len(w.Replicas) && !set.Deleting
		}
	}
	// Where the Deployment itself wants another number, scaling says it better.
	if !current && w.Desired == len(w.Replicas) {
		return reason.Rollout.Because("ReplicaSet %s is on its way out or being resized", owner.Name)
	}
	return reason.Why{}
}

func scaling(w *cluster.Workload) reason.Why {
	switch {
	case w.Deleting:
		return reason.Scaling.Because("it is being deleted")
	case w.Unknown && w.Leaving > 0:
		return reason.Scaling.Because("a pod is stopping, and its controller does not say how many it wants")
	case len(w.Replicas) != w.Desired:
		return reason.Scaling.Because("it has %d replicas and wants %d", len(w.Replicas), w.Desired)
	}
	return reason.Why{}
}

func (p *planner) anyUnavailable(w *cluster.Workload) reason.Why {
	for _, pod := range w.Replicas {
		if why := p.unavailable(w, pod); why.Blocks() {
			return why
		}
	}
	return reason.Why{}
}

func (p *planner) unavailable(w *cluster.Workload, pod *cluster.Pod) reason.Why {
	switch host := p.cluster.HostOf(pod); {
	case !pod.Ready:
		return reason.Unavailable.Because("pod %s is not Ready", pod.Name)
	case host == nil || !host.Ready:
		// A pod goes on looking Ready for a while after its node has died.
		return reason.Unavailable.Because("pod %s is on node %s, which is not Ready", pod.Name, pod.Node)
	case w.MinReadySeconds > 0 && p.before(pod.ReadySince.Add(time.Duration(w.MinReadySeconds)*time.Second)):
		return reason.Unavailable.Because("pod %s has been Ready for less than minReadySeconds", pod.Name)
	}
	return reason.Why{}
}

func (p *planner) unsettled(w *cluster.Workload) reason.Why {
	var newest *cluster.Pod
	for _, pod := range w.Replicas {
		if !p.ownReplacement(pod) && (newest == nil || pod.ReadySince.After(newest.ReadySince)) {
			newest = pod
		}
	}
	if newest != nil && p.settling(newest.ReadySince) && !p.onlyGrew(w) {
		return reason.Settling.Because("pod %s has been Ready for less than %s", newest.Name, p.Policy.Settle)
	}
	return reason.Why{}
}

// onlyGrew reports whether a workload has been on one node for the settle time, and has only got more
// replicas there since. An autoscaler that never rests must not keep it there.
func (p *planner) onlyGrew(w *cluster.Workload) bool {
	var settled, recent []*cluster.Pod
	for _, pod := range w.Replicas {
		switch {
		case pod.Node != w.Replicas[0].Node:
			return false
		case p.settling(pod.ReadySince):
			recent = append(recent, pod)
		default:
			settled = append(settled, pod)
		}
	}
	// A recent one that is no younger than the others is not new: it was unready.
	return len(settled) > 1 && byAge(slices.MinFunc(recent, byAge), slices.MaxFunc(settled, byAge)) > 0
}

// ownReplacement reports whether a move made the pod, and it has stayed Ready since.
func (p *planner) ownReplacement(pod *cluster.Pod) bool {
	// The kubelet's clock is not respread's.
	const clockSkew = 5 * time.Second
	ended, own := p.own[pod.UID]
	return own && pod.ReadySince.Before(ended.Add(clockSkew))
}
