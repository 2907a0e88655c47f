package audit

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// outage is a workload's want of replicas because of nodes that are down. The zero value is none.
type outage struct {
	available int
	nodes     []string
}

// indexEvicted finds the pods that were evicted from a node that is down. They are
// no replicas any more, and stay Terminating for as long as the node is.
func (a *auditor) indexEvicted() {
	a.evictedFrom = map[cluster.Key][]string{}
	for _, host := range a.cluster.Hosts {
		if host.Ready {
			continue
		}
		for _, pod := range host.Pods {
			if pod.Terminating {
				owner := cluster.Key{Namespace: pod.Namespace, Name: pod.Owner.Name}
				a.evictedFrom[owner] = append(a.evictedFrom[owner], host.Name)
			}
		}
	}
}

func (s *subject) findOutage() outage {
	available := len(s.servingPods())
	if available >= s.Desired {
		return outage{}
	}
	var nodes []string
	owners := map[string]bool{s.Ref.Name: true}
	for _, pod := range slices.Concat(s.Replicas, s.Released) {
		owners[pod.Owner.Name] = true
		if s.isOnNodeThatIsDown(pod) {
			nodes = append(nodes, pod.Node)
		}
	}
	for owner := range owners {
		nodes = append(nodes, s.evictedFrom[cluster.Key{Namespace: s.Ref.Namespace, Name: owner}]...)
	}
	slices.Sort(nodes)
	return outage{available: available, nodes: slices.Compact(nodes)}
}

func (a *auditor) isOnNodeThatIsDown(pod *cluster.Pod) bool {
	host := a.cluster.HostOf(pod)
	return host != nil && !host.Ready
}

// checkOutage finds a workload that is short now because a node is down.
func (s *subject) checkOutage() *Finding {
	down, available := s.outage.nodes, s.outage.available
	if len(down) == 0 {
		return nil
	}
	brief := fmt.Sprintf("%d of %d left without %s", available, s.Desired, down[0])
	if len(down) > 1 {
		brief += fmt.Sprintf(" and %d more", len(down)-1)
	}
	nodes := nodesNamed(down, len(down))
	message := fmt.Sprintf("%s %s down (not Ready), which leaves %d of %s available%s",
		nodes, english.PluralWord(len(down), "is", "are"), available, english.Plural(s.Desired, "replica", ""), s.whatFollowsOutage())
	// No command: on a node that is only cut off, the old pod may still be running.
	fix := advice("Bring back %s. Once a node is surely powered off, deleting it, or giving it the taint %s:NoExecute, has its pods replaced at once.",
		nodes, corev1.TaintNodeOutOfService)
	return s.finding(NodeDown, High, fix, brief, message)
}

// whatFollowsOutage returns the end of a sentence, or "".
func (s *subject) whatFollowsOutage() string {
	if s.KeepsNames() {
		return "; a StatefulSet's pod stays stuck there until the node is back, deleted or marked out of service"
	}
	if s.Unknown || !slices.ContainsFunc(s.placed, s.isOnNodeThatIsDown) {
		return ""
	}
	seconds := s.replacement.Failover()
	if seconds == nil {
		return "; it tolerates that for ever, so no replacement will start"
	}
	return fmt.Sprintf("; replacements start no sooner than %d s after a node is found down", *seconds)
}
