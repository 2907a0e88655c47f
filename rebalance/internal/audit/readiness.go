package audit

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/state"
)

// checkReadiness finds a workload that is down, or depends on one node, because replicas are missing or not Ready.
func (s *subject) checkReadiness() *Finding {
	if s.onlyLeaderIsReady {
		fix := advice("If that is by design, give it no PodDisruptionBudget, which would block drains, and let its rollouts take all replicas down. " +
			"Otherwise find out why the others are not Ready.")
		return s.finding(UnreadyReplicas, Low, fix, "only the leader is Ready",
			fmt.Sprintf("of its %d replicas only the holder of its Lease is Ready, so none serves while another takes over", s.Desired))
	}
	// A node that is down, and a pod that fits nowhere, have findings of their own.
	explained := len(s.outage.nodes) > 0 || s.stranded != nil && len(s.placed) < s.Desired
	if explained || s.isUnseen(s.Workload) || s.isStarting() || s.Desired == 0 {
		return nil
	}
	available := len(s.servingPods())
	brief := fmt.Sprintf("%d of %d available", available, s.Desired)
	fix := advice("Find out why its pods are missing or not Ready. Their Events and logs usually say.")
	if len(s.unit.serving) == 0 {
		return s.finding(UnreadyReplicas, High, fix, brief, "it has no available replica")
	}
	host := s.soleHost(s.unit.serving)
	if len(s.unready) == 0 || host == nil || available >= s.Desired || s.hasOneNode() {
		return nil
	}
	message := fmt.Sprintf("it has %d of %s available, and only node %s has one that is", available, english.Plural(s.Desired, "replica", ""), host.Name)
	return s.finding(UnreadyReplicas, High, fix, brief, message)
}

func (s *subject) isStarting() bool {
	return slices.ContainsFunc(s.unready, func(pod *cluster.Pod) bool { return s.cluster.AboutToBeReady(pod, s.in.Now) })
}

// servingPods returns the workload's own pods that take requests now.
func (s *subject) servingPods() []*cluster.Pod {
	return filter(s.cluster.TrafficTargets(s.Workload), s.cluster.Serves)
}

// checkFailedStart finds a workload whose last surge showed that a new pod does not become Ready.
func (s *subject) checkFailedStart() *Finding {
	failed := s.in.FailedStart(s.Workload)
	if failed == nil {
		return nil
	}
	fix := advice("Give a new pod what it waits for. The finding ends once a new pod is Ready. If that only needs a lock that the old pod holds, set %s: %s.",
		mark.StrategyKey, state.Evict)
	message := fmt.Sprintf("the new pod of its last move never became Ready: it was waiting for %s; the next node failure would find the same", failed.WaitingFor)
	return s.finding(FailedStart, High, fix, "new pods do not start", message)
}
