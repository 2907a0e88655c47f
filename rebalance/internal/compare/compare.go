// Package compare has the comparisons that package cmp lacks.
package compare

import "time"

// TrueFirst compares two booleans as cmp.Compare would, with true before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// Sooner returns the earlier of two times, where the zero time means never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
