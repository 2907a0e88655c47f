package cluster

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/state"
)

// latestDrainExpiry allows for a clock that is ahead. No drain writes a later time, and a wrong one must not stop respread for good.
const latestDrainExpiry = 10 * time.Minute

func readDrainExpiry(node *corev1.Node) time.Time {
	seconds, err := strconv.ParseInt(node.Annotations[state.DrainAnnotation], 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

// HasLiveDrain reports whether a `respread drain` is at work on the node.
func (n *Node) HasLiveDrain(now time.Time) bool {
	return n.DrainExpiry.After(now) && n.DrainExpiry.Sub(now) <= latestDrainExpiry
}

// LiveDrains returns the nodes on which a `respread drain` is at work, by name.
func (s *Snapshot) LiveDrains(now time.Time) []*Host {
	var hosts []*Host
	for _, host := range s.Hosts {
		if host.HasLiveDrain(now) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// IsUnderLiveDrain reports whether a `respread drain` is at work on a pod's node.
func (s *Snapshot) IsUnderLiveDrain(pod *Pod, now time.Time) bool {
	host := s.Host(pod.Node)
	return host != nil && host.HasLiveDrain(now)
}
