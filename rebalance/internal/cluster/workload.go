package cluster

import (
	"cmp"
	"strings"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/state"
)

// Workload is a controller with its replicas.
type Workload struct {
	Ref state.Workload
	// Controller is inferred from the pods, and has no template, when the controller
	// is of an unknown kind or its kind is absent.
	*Controller
	// Kind is the controller's adapter. For an unknown one it is that of no kind, which can do nothing special.
	Kind *owner.Kind
	// Unknown is true if respread has no adapter for the controller, or could not read an object that needs one.
	Unknown bool
	// Unreadable says why its kind could not be read. It is "" if the cluster lacks the kind.
	Unreadable string
	// Traits is nil where neither a template nor a pod is known.
	Traits *Traits
	// Inferred is true if the Controller was not read, but inferred from the pods.
	Inferred bool
	// Replicas are its pods that are neither finished nor terminating, sorted by name.
	Replicas []*Pod
	// Released are the pods that a surge took from its ReplicaSet, and that still run. They are sorted by name, and are no replicas.
	Released []*Pod
	// Leaving are its terminating pods, sorted by name.
	Leaving []*Pod
	// Sets are its ReplicaSets that have or want pods.
	Sets []*Controller
	// Group is nil for a workload that is in none.
	Group *Group

	// anyVersion is nil unless it is linked to other workloads of its program.
	anyVersion []*Workload
}

// KeepsNames reports whether a replacement gets the victim's name, and so waits until that is gone.
func (w *Workload) KeepsNames() bool { return w.Kind.KeepsNames || w.ReusesClaims }

// CreationFailure returns what the workload or one of its ReplicaSets reports about failing to create pods, or "".
func (w *Workload) CreationFailure() string {
	if w.Failure != "" {
		return w.Failure
	}
	for _, set := range w.Sets {
		if set.Failure != "" {
			return set.Failure
		}
	}
	return ""
}

func (w *Workload) firstReplica() *Pod {
	if len(w.Replicas) == 0 {
		return nil
	}
	return w.Replicas[0]
}

// CompareWorkloads orders workloads by namespace, name and kind.
func CompareWorkloads(a, b state.Workload) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind))
}

// MarksOf returns the marks of a workload's replica, which may be nil, within those of the workload and its namespace.
func (s *Snapshot) MarksOf(w *Workload, pod *Pod) mark.Marks {
	marks := w.Marks.Within(s.Namespaces[w.Ref.Namespace].Marks)
	if pod != nil {
		marks = pod.Marks.Within(marks)
	}
	return marks
}

func compareByName(a, b *Pod) int { return strings.Compare(a.Name, b.Name) }

func compareByRef(a, b *Workload) int { return CompareWorkloads(a.Ref, b.Ref) }
