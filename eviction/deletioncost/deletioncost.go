// Package deletioncost reads the annotation by which a controller orders its pods when it
// scales down, and tells the costs that respread set from those that somebody else did.
package deletioncost

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// MarkKey is the annotation that repeats the cost that respread wrote. Whoever
// changes or removes the cost leaves it behind, and that shows the change.
const MarkKey = "respread.io/deletion-cost"

// IsKey reports whether an annotation is the cost or its mark.
func IsKey(key string) bool { return key == corev1.PodDeletionCost || key == MarkKey }

// Setter says who decided a pod's cost.
type Setter uint8

const (
	// Nobody has set a cost.
	Nobody Setter = iota
	// Respread set the cost, which is then positive.
	Respread
	// Other is anybody else.
	Other
	// Overwriter is somebody else who changed or removed a cost of respread's.
	Overwriter
)

// Cost is a pod's deletion cost. The zero value is that of a pod that has none.
type Cost struct {
	// Value is what the pod's controller sees. The pod with the lowest goes first.
	Value int32
	SetBy Setter
}

// Read returns the cost of a pod with these annotations.
func Read(annotations map[string]string) Cost {
	text, hasCost := annotations[corev1.PodDeletionCost]
	mark, hasMark := annotations[MarkKey]
	if !hasCost && !hasMark {
		return Cost{}
	}
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		// The ReplicaSet controller, too, takes a cost that it cannot read as 0.
		value = 0
	}
	switch {
	case !hasMark:
		return Cost{Value: int32(value), SetBy: Other}
	case mark == text && value > 0:
		return Cost{Value: int32(value), SetBy: Respread}
	default:
		return Cost{Value: int32(value), SetBy: Overwriter}
	}
}

// IsOwn reports whether respread set the cost.
func (c Cost) IsOwn() bool { return c.SetBy == Respread }

// IsForeign reports whether somebody else has decided the cost.
func (c Cost) IsForeign() bool { return c.SetBy == Other || c.SetBy == Overwriter }

// Wish is what the pod's owner says that its loss costs. A cost of respread's says nothing of that.
func (c Cost) Wish() int32 {
	if c.IsOwn() {
		return 0
	}
	return c.Value
}
