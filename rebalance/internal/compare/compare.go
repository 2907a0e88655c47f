// Package compare has the comparison that package cmp lacks.
package compare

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
