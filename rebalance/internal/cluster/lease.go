package cluster

import (
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Lease is the record of a Lease that has a holder.
type Lease struct {
	Namespace, Holder string
	Duration          time.Duration
	// Renewed is zero if the Lease does not say.
	Renewed time.Time
}

func newLease(lease *coordinationv1.Lease) *Lease {
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	if lease.Namespace == corev1.NamespaceNodeLease || holder == "" {
		return nil
	}
	return &Lease{
		Namespace: lease.Namespace,
		Holder:    holder,
		Duration:  time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
		Renewed:   ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).UTC(),
	}
}

// renews reports whether the record differs from an older one only as it does every few seconds.
func (l *Lease) renews(old *Lease) bool {
	return old != nil && l != nil && l.Holder == old.Holder
}

// leaseSlack allows for the holder's clock, and for a dump that took a while.
const leaseSlack = time.Minute

// indexLeases files each Lease under every pod name that its holder may stand for. By custom
// a holder is the host name, perhaps with a separator and more.
func (s *Snapshot) indexLeases(leases Records[Lease]) {
	s.leases = map[string][]*Lease{}
	for _, lease := range leases.All() {
		for name := lease.Holder; name != ""; name = withoutLastPart(name) {
			s.leases[name] = append(s.leases[name], lease)
			// A pod beside the Lease is the one that is meant.
			if s.Pods.Get(Key{lease.Namespace, name}) != nil {
				break
			}
		}
	}
}

func withoutLastPart(name string) string {
	separator := strings.LastIndexAny(name, "_-.")
	if separator < 0 {
		return ""
	}
	return name[:separator]
}

// Leads reports whether a pod seems to hold a Lease that is current.
func (s *Snapshot) Leads(pod *Pod, now time.Time) bool {
	return slices.ContainsFunc(s.leases[pod.Name], func(lease *Lease) bool {
		return lease.isCurrentFor(pod, now) && s.couldHold(pod, lease)
	})
}

// Leaders returns the pods of which Leads is true.
func (s *Snapshot) Leaders(now time.Time) sets.Set[*Pod] {
	leaders := sets.New[*Pod]()
	for _, namespace := range s.Namespaces {
		for _, pod := range s.possibleLeaders(namespace) {
			if s.Leads(pod, now) {
				leaders.Insert(pod)
			}
		}
	}
	return leaders
}

// possibleLeaders goes by the holders' names, unless the namespace has fewer pods than there are names.
func (s *Snapshot) possibleLeaders(namespace *Namespace) []*Pod {
	if len(namespace.Pods) <= len(s.leases) {
		return namespace.Pods
	}
	byName := s.Pods.in(namespace.Name)
	var pods []*Pod
	for name := range s.leases {
		if pod := byName[name]; pod != nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// isCurrentFor rules out a Lease that has run out, or that an earlier pod of the same name renewed.
func (l *Lease) isCurrentFor(pod *Pod, now time.Time) bool {
	if l.Renewed.IsZero() {
		return true
	}
	expires := l.Renewed.Add(l.Duration + leaseSlack)
	return now.Before(expires) && !l.Renewed.Before(pod.Created())
}

// couldHold rules out a pod of the same name in another namespace.
func (s *Snapshot) couldHold(pod *Pod, lease *Lease) bool {
	if lease.Namespace == pod.Namespace {
		return true
	}
	if s.Pods.Get(Key{lease.Namespace, pod.Name}) != nil {
		return false
	}
	// A generated name is unique anywhere, and some add-ons keep their Lease in kube-system.
	return pod.Owner.generatesNames() || lease.Namespace == metav1.NamespaceSystem
}
