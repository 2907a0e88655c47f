package cluster

import (
	"slices"
	"time"
)

// rolloutHashLabel is Argo Rollouts' name for the revision of a pod. It adds that label to the selectors of its Services.
const rolloutHashLabel = "rollouts-pod-template-hash"

// TrafficTargets returns the pods to which a workload's users are sent while those pods are Ready. That
// is its replicas and its released pods, but not a revision that is kept from users, such as a blue-green preview.
func (s *Snapshot) TrafficTargets(w *Workload) []*Pod {
	pods := s.ActiveReplicas(w)
	if len(w.Released) == 0 {
		return pods
	}
	return slices.Concat(pods, w.Released)
}

// HasSeveralRevisions reports whether its replicas belong to more than one ReplicaSet.
func (w *Workload) HasSeveralRevisions() bool {
	return slices.ContainsFunc(w.Replicas, func(pod *Pod) bool { return pod.Owner != w.Replicas[0].Owner })
}

// ActiveReplicas is TrafficTargets without the released pods.
func (s *Snapshot) ActiveReplicas(w *Workload) []*Pod {
	if !w.HasSeveralRevisions() {
		return w.Replicas
	}
	service := s.Services.Get(Key{Namespace: w.Ref.Namespace, Name: w.ActiveService})
	if service != nil {
		return service.selectFrom(w.Replicas)
	}
	if w.ActiveRevision != "" {
		return podsWhere(w.Replicas, func(pod *Pod) bool { return pod.Labels.Get(rolloutHashLabel) == w.ActiveRevision })
	}
	return s.guessActiveReplicas(w)
}

// guessActiveReplicas is for a controller that names no Service. Where Services
// tell its revisions apart, the oldest one that they select is the active one.
func (s *Snapshot) guessActiveReplicas(w *Workload) []*Pod {
	var oldest *Pod
	for _, service := range s.Services.In(w.Ref.Namespace) {
		selected := service.selectFrom(w.Replicas)
		if len(selected) == len(w.Replicas) {
			if w.Unknown {
				continue // It may be blue-green, and this Service for metrics.
			}
			return w.Replicas
		}
		for _, pod := range selected {
			if oldest == nil || CompareAges(pod, oldest) < 0 {
				oldest = pod
			}
		}
	}
	if oldest == nil {
		return w.Replicas
	}
	return podsWhere(w.Replicas, func(pod *Pod) bool { return pod.Owner == oldest.Owner })
}

// CompareAges orders pods from the oldest to the youngest, and those of one age by name.
func CompareAges(a, b *Pod) int {
	if !a.Created().Equal(b.Created()) {
		return a.Created().Compare(b.Created())
	}
	return a.Compare(b.Key)
}

func (s *Service) selectFrom(pods []*Pod) []*Pod {
	if len(s.Selector) == 0 {
		return nil
	}
	selector := s.Selector.AsSelectorPreValidated()
	return podsWhere(pods, func(pod *Pod) bool { return selector.Matches(pod.Labels.Set) })
}

func podsWhere(pods []*Pod, wanted func(*Pod) bool) []*Pod {
	var found []*Pod
	for _, pod := range pods {
		if wanted(pod) {
			found = append(found, pod)
		}
	}
	return found
}

// Standbys returns the other replicas of a workload of which only the leader is Ready, as far as one look
// can tell: its one Ready replica holds a Lease, and the others run without a fault. For any other workload it is nil.
func (s *Snapshot) Standbys(w *Workload, now time.Time) []*Pod {
	var leader *Pod
	for _, pod := range w.Replicas {
		if !pod.Ready {
			continue
		}
		if leader != nil {
			return nil
		}
		leader = pod
	}
	if leader == nil || !s.Leads(leader, now) {
		return nil
	}
	return podsWhere(w.Replicas, func(pod *Pod) bool { return !pod.Ready && !pod.Starting && s.runsWithoutFault(pod) })
}

func (s *Snapshot) runsWithoutFault(pod *Pod) bool {
	host := s.Host(pod.Node)
	return host != nil && host.Ready && !pod.Terminating && !pod.Failing
}

// A pod that takes longer than this is stuck, and no longer starting.
const (
	longestPending  = time.Hour
	longestNotReady = 10 * time.Minute
)

// AboutToBeReady reports whether a pod is on its way to being Ready: it has a node, it is young, and nothing has gone wrong.
// A standby looks the same at first.
func (s *Snapshot) AboutToBeReady(pod *Pod, now time.Time) bool {
	if pod.Ready || !s.runsWithoutFault(pod) {
		return false
	}
	age := now.Sub(pod.Created().Add(pod.Started))
	if pod.Starting {
		// A dump may leave the time out.
		return pod.Created().IsZero() || age < longestPending
	}
	return age < longestNotReady
}
