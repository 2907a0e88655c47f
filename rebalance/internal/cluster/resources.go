package cluster

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// Resources is an amount of each resource, in the scheduler's units.
type Resources struct {
	MilliCPU, Memory, Storage int64
	// Other holds huge pages and extended resources.
	Other map[corev1.ResourceName]int64
}

// NewResources converts a list, leaving out the number of pods.
func NewResources(list corev1.ResourceList) Resources {
	var r Resources
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU:
			r.MilliCPU = quantity.MilliValue()
		case corev1.ResourceMemory:
			r.Memory = quantity.Value()
		case corev1.ResourceEphemeralStorage:
			r.Storage = quantity.Value()
		case corev1.ResourcePods:
		default:
			if quantity.IsZero() {
				continue
			}
			if r.Other == nil {
				r.Other = map[corev1.ResourceName]int64{}
			}
			r.Other[name] = quantity.Value()
		}
	}
	return r
}

// Plus returns the sum.
func (r Resources) Plus(other Resources) Resources { return r.add(other, 1) }

// Minus returns the difference.
func (r Resources) Minus(other Resources) Resources { return r.add(other, -1) }

func (r Resources) add(other Resources, sign int64) Resources {
	r.MilliCPU += sign * other.MilliCPU
	r.Memory += sign * other.Memory
	r.Storage += sign * other.Storage
	if len(other.Other) > 0 {
		sum := make(map[corev1.ResourceName]int64, len(other.Other))
		maps.Copy(sum, r.Other)
		for name, amount := range other.Other {
			sum[name] += sign * amount
		}
		r.Other = sum
	}
	return r
}

// Lacks returns a resource of which r has less than wanted asks for, or "".
func (r Resources) Lacks(wanted Resources) corev1.ResourceName {
	switch {
	case wanted.MilliCPU > max(0, r.MilliCPU):
		return corev1.ResourceCPU
	case wanted.Memory > max(0, r.Memory):
		return corev1.ResourceMemory
	case wanted.Storage > max(0, r.Storage):
		return corev1.ResourceEphemeralStorage
	}
	var first corev1.ResourceName
	for name, amount := range wanted.Other {
		if amount > r.Other[name] && (first == "" || name < first) {
			first = name
		}
	}
	return first
}
