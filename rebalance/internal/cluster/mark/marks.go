// Package mark reads the labels, annotations and taints with which users and other tools
// say something about a pod, a workload or a node.
package mark

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The labels and annotations with which users speak to respread.
const (
	CriticalKey = "respread.io/critical"
	IgnoreKey   = "respread.io/ignore"
	MovableKey  = "respread.io/movable"
	StrategyKey = "respread.io/strategy"
	WindowsKey  = "respread.io/windows"
	GroupKey    = "respread.io/group"
	QuorumKey   = "respread.io/quorum"
	AcceptKey   = "respread.io/accept"
	// OrderScaleDownKey, when "false", keeps respread from writing deletion costs.
	OrderScaleDownKey = "respread.io/order-scale-down"

	// DefaultContainerKey is kubectl's annotation that names a pod's main container.
	DefaultContainerKey = "kubectl.kubernetes.io/default-container"
)

// Keys lists every label and annotation of a pod that is read as a mark.
var Keys = slices.Concat(OptsOut.Keys(), RestartsOthers.Keys(), DisposableVolumes.Keys(), []string{
	CriticalKey, IgnoreKey, MovableKey, StrategyKey, WindowsKey, GroupKey, QuorumKey, AcceptKey, OrderScaleDownKey,
	groupSizeKey, DefaultContainerKey,
})

// Answer is a mark's yes or no. It is empty where there is no mark.
type Answer string

// Yes reports whether the answer is "true".
func (a Answer) Yes() bool { return strings.EqualFold(string(a), "true") }

// Marks is what an object's labels and annotations ask of respread.
type Marks struct {
	Critical bool
	// NoScaleDownOrder is true if OrderScaleDownKey is "false".
	NoScaleDownOrder bool
	// OptOut is the key that forbids moves, or "". RestartsOthers is a key too.
	OptOut, RestartsOthers string
	// Protected is for how long from a pod's start Karpenter's mark forbids moves.
	Protected       time.Duration
	Movable, Quorum Answer
	// These are as the user wrote them.
	Strategy, Windows, Group, Accept string
}

// ProtectedKey is the mark from which Marks.Protected comes.
const ProtectedKey = karpenterKey

// Read returns an object's marks. An annotation wins over a label of the same key.
func Read(labels, annotations map[string]string) Marks {
	marks := readSet(annotations).Within(readSet(labels))
	if annotations[groupSizeKey] == "1" {
		marks.RestartsOthers = ""
	}
	return marks
}

// ReadPod is Read for a pod, whose spec may opt out too.
func ReadPod(pod *corev1.PodTemplateSpec) Marks {
	marks := Read(pod.Labels, pod.Annotations)
	// The Eviction API does not ask the responders, and respread has no other way to remove a pod.
	if marks.OptOut == "" && len(pod.Spec.EvictionResponders) > 0 {
		marks.OptOut = evictionRespondersField
	}
	return marks
}

// IsDisposable reports whether a pod's annotations tell cluster-autoscaler that one of its local volumes may be lost.
func IsDisposable(annotations map[string]string, volume string) bool {
	return Answer(annotations[safeToEvictKey]).Yes() || slices.Contains(strings.Split(annotations[safeVolumesKey], ","), volume)
}

func readSet(set map[string]string) Marks {
	if len(set) == 0 {
		return Marks{}
	}
	marks := Marks{
		Critical:         Answer(set[CriticalKey]).Yes(),
		NoScaleDownOrder: strings.EqualFold(set[OrderScaleDownKey], "false"),
		RestartsOthers:   RestartsOthers.In(set),
		Movable:          Answer(set[MovableKey]),
		Quorum:           Answer(set[QuorumKey]),
		Strategy:         set[StrategyKey],
		Windows:          set[WindowsKey],
		Group:            set[GroupKey],
		Accept:           set[AcceptKey],
	}
	if protected, limited := limitedProtection(set[karpenterKey]); limited {
		marks.Protected = protected
		set = maps.Clone(set)
		delete(set, karpenterKey)
	}
	marks.OptOut = OptsOut.In(set)
	// As with Karpenter's mark, any value that is not understood opts out: a typo must not cost a pod.
	if value, found := set[IgnoreKey]; found && !strings.EqualFold(value, "false") {
		marks.OptOut = IgnoreKey
	}
	return marks
}

// limitedProtection reads the values of Karpenter's mark that do not forbid moves for good: a duration, and "false".
func limitedProtection(value string) (protected time.Duration, limited bool) {
	if value == "" {
		return 0, false
	}
	if strings.EqualFold(value, "false") {
		return 0, true
	}
	protected, err := time.ParseDuration(value)
	return protected, err == nil && protected > 0
}

// Within adds the marks of what an object is part of. Its own choices win, but it cannot lift an opt-out.
func (m Marks) Within(outer Marks) Marks {
	return Marks{
		Critical:         m.Critical || outer.Critical,
		NoScaleDownOrder: m.NoScaleDownOrder || outer.NoScaleDownOrder,
		OptOut:           cmp.Or(m.OptOut, outer.OptOut),
		RestartsOthers:   cmp.Or(m.RestartsOthers, outer.RestartsOthers),
		Protected:        max(m.Protected, outer.Protected),
		Movable:          cmp.Or(m.Movable, outer.Movable),
		Quorum:           cmp.Or(m.Quorum, outer.Quorum),
		Strategy:         cmp.Or(m.Strategy, outer.Strategy),
		Windows:          cmp.Or(m.Windows, outer.Windows),
		Group:            cmp.Or(m.Group, outer.Group),
		Accept:           strings.Trim(m.Accept+","+outer.Accept, ","),
	}
}
