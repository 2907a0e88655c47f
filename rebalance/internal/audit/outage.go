package audit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/words"
)

// outage is a workload's want of replicas because of nodes that are down. The zero value is none.
type outage struct {
	available int
	nodes     []string
}

// indexEvicted finds the pods that were evicted from a node that is down. They are
// no replicas any more, and stay Terminating for as long as the node is.
func (a *auditor) indexEvicted() {
	a.evicted = map[cluster.Key][]string{}
	for _, host := range a.cluster.Hosts {
		for _, pod := range host.Pods {
			if !host.Ready && pod.Terminating {
				key := cluster.Key{Namespace: pod.Namespace, Name: pod.Owner.Name}
				a.evicted[key] = append(a.evicted[key], host.Name)
			}
		}
	}
}

func (s *subject) findOutage() outage {
	o := outage{available: len(s.serving(s.placed))}
	if o.available >= s.Desired {
		return outage{}
	}
	owners := map[string]bool{s.Ref.Name: true}
	for _, pod := range s.Replicas {
		owners[pod.Owner.Name] = true
		if host := s.cluster.HostOf(pod); host != nil && !host.Ready {
			o.nodes = append(o.nodes, host.Name)
		}
	}
	for owner := range owners {
		o.nodes = append(o.nodes, s.evicted[cluster.Key{Namespace: s.Ref.Namespace, Name: owner}]...)
	}
	slices.Sort(o.nodes)
	o.nodes = slices.Compact(o.nodes)
	return o
}

// checkOutage finds a workload that is short now because a node is down.
func (s *subject) checkOutage() *Finding {
	o := s.outage
	if len(o.nodes) == 0 {
		return nil
	}
	verb, brief := "is", fmt.Sprintf("%d of %d left without %s", o.available, s.Desired, o.nodes[0])
	if len(o.nodes) > 1 {
		verb, brief = "are", fmt.Sprintf("%s and %d more", brief, len(o.nodes)-1)
	}
	next := ""
	switch {
	case s.KeepsNames():
		next = "; a StatefulSet's pod stays stuck there until the node is back, deleted or marked out of service"
	case s.Unknown || s.next == nil || !slices.ContainsFunc(s.placed, func(pod *cluster.Pod) bool { return !s.cluster.HostOf(pod).Ready }):
	case s.next.Failover() == nil:
		next = "; it tolerates that for ever, so no replacement will start"
	default:
		next = fmt.Sprintf("; replacements start no sooner than %d s after a node is found down", *s.next.Failover())
	}
	// No command: on a node that is only cut off, the old pod may still be running.
	fix := advice("Bring back %s. Once a node is surely powered off, deleting it, or giving it the taint %s:NoExecute, has its pods replaced at once.",
		nodesNamed(o.nodes, len(o.nodes)), corev1.TaintNodeOutOfService)
	return s.finding(NodeDown, High, fix, brief, "%s %s down (not Ready), which leaves %d of %s available%s",
		nodesNamed(o.nodes, len(o.nodes)), verb, o.available, words.Plural(s.Desired, "replica"), next)
}
