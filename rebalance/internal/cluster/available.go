package cluster

import (
	"time"

	"github.com/respread/respread/eviction/availability"
)

// HealthOn returns the pod's health on a node, which is nil if it has none. The
// node is passed in because a forecast may have put the pod on another.
func (p *Pod) HealthOn(host *Host) availability.Health {
	return availability.Health{
		Ready:       p.Ready,
		ReadySince:  p.ReadySince(),
		Terminating: p.Terminating,
		NodeDown:    host == nil || !host.Ready,
	}
}

// Health returns the pod's health on the node where the snapshot has it.
func (s *Snapshot) Health(pod *Pod) availability.Health { return pod.HealthOn(s.Host(pod.Node)) }

// AvailableReplicas counts a workload's available replicas.
func (s *Snapshot) AvailableReplicas(w *Workload, now time.Time) int {
	count := 0
	for _, pod := range w.Replicas {
		if s.Health(pod).IsAvailable(w.MinReadySeconds, now) {
			count++
		}
	}
	return count
}
