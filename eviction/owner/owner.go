// Package owner knows the kinds of controller whose pods respread moves. Each kind
// has one adapter, which the cluster model, the planner, the mover and the dump reader share.
package owner

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Kinds lists every adapter.
func Kinds() []*Kind {
	return []*Kind{Deployment, StatefulSet, ReplicaSet, ReplicationController, rollout, cloneSet, kruiseStatefulSet}
}

// Object is an API object of some kind.
type Object interface {
	metav1.Object
	runtime.Object
	Unmarshal([]byte) error
}

// Kind is the adapter for one kind of controller.
type Kind struct {
	schema.GroupKind
	// Versions are those that the adapter can read, the preferred first.
	Versions []string
	// Resource and Short are its names in URLs and for kubectl.
	Resource, Short string
	// Custom is true for a kind that a cluster may lack.
	Custom bool
	// ViaReplicaSets is true if its pods belong to ReplicaSets that belong to it.
	ViaReplicaSets bool
	// KeepsNames is true if a replacement has its predecessor's name, and so waits until that is gone.
	KeepsNames bool
	// CanSurge is true if a pod can be taken from it while the replacement starts.
	CanSurge bool
	// ReadsDeletionCosts is true if a scale-down removes the pods with the lowest pod-deletion-cost first.
	ReadsDeletionCosts bool
	// Unversioned is true if a change to its template leaves no trace in its status or its pods.
	Unversioned bool
	// New returns an empty object, and Read reads one.
	New  func() Object
	Read func(Object) State
}

// State is what one controller says of itself.
type State struct {
	Intent
	// Available is how many replicas its status counts as that.
	Available int
	// Each of these is nil if it is kept elsewhere.
	Selector *metav1.LabelSelector
	Template *corev1.PodTemplateSpec
}

// Intent is the part of a State that tells what the controller will do about a missing pod.
type Intent struct {
	Desired         int
	MinReadySeconds int32
	// Busy is why it is not at rest, or "".
	Busy string
	// Paused is true while it applies no change to its template.
	Paused bool
	// Revision is the one that new pods get, where its pods or ReplicaSets can be compared with that.
	Revision string
	// Failure is why it last failed to create a pod, or "".
	Failure string

	// Recreate, MaxSurge and MaxUnavailable are a Deployment's strategy.
	Recreate                 bool
	MaxSurge, MaxUnavailable *intstr.IntOrString
	// OnDelete is true if it updates a pod only when that is deleted.
	OnDelete bool
	// Partitioned is true if it updates only the pods from some ordinal on.
	Partitioned bool
	// InOrder is true if it makes no pod while one with a lower ordinal is not Ready.
	InOrder bool
	// FreshClaims is true if it deletes a pod's PersistentVolumeClaims with the pod.
	FreshClaims bool
	// ReusesClaims is true if it gives a new pod any of its claims that no pod uses, and names the pod after them.
	ReusesClaims bool
	// ActiveService names the Service through which users reach only one of its revisions, as in a
	// blue-green rollout. ActiveRevision is that revision, by its status. Both are empty where all revisions serve.
	ActiveService, ActiveRevision string
}

// Name returns the kind as state.Workload has it: with its group, unless it is built in.
func (k *Kind) Name() string {
	if k.Custom {
		return k.String()
	}
	return k.Kind
}

// Path returns the URL path of a version of the kind's API.
func (k *Kind) Path(version string) string {
	if k.Group == "" {
		return "/api/" + version
	}
	return "/apis/" + k.Group + "/" + version
}

// Named returns the adapter with that Name, or nil.
func Named(name string) *Kind {
	return find(func(k *Kind) bool { return k.Name() == name })
}

// Of returns the adapter of a kind, or nil. Other API groups reuse the names of built-in kinds.
func Of(kind schema.GroupKind) *Kind {
	return find(func(k *Kind) bool { return k.GroupKind == kind })
}

// Parse returns the first adapter that kubectl would take a text for, such as sts or rollouts.argoproj.io, or nil.
func Parse(text string) *Kind {
	name, group, _ := strings.Cut(strings.ToLower(text), ".")
	return find(func(k *Kind) bool {
		return slices.Contains([]string{k.Short, k.Resource, strings.ToLower(k.Kind)}, name) &&
			(group == "" || group == k.Group || group == strings.TrimSuffix(k.Versions[0]+"."+k.Group, "."))
	})
}

func find(match func(*Kind) bool) *Kind {
	for _, kind := range Kinds() {
		if match(kind) {
			return kind
		}
	}
	return nil
}

// adapt completes a kind with the function that reads its objects.
func adapt[T any, P interface {
	*T
	Object
}](kind Kind, read func(P) State) *Kind {
	kind.New = func() Object { return P(new(T)) }
	kind.Read = func(object Object) State { return read(object.(P)) }
	return &kind
}

// unsettled returns what keeps any kind of controller from being at rest, or "".
func unsettled(meta metav1.Object, observed int64, paused bool) string {
	switch {
	case paused:
		return "its rollout is paused"
	case observed < meta.GetGeneration():
		return "its controller has not yet seen its latest change"
	}
	return ""
}
