package state

import "time"

// Suspension stops all moves at an operator's wish.
type Suspension struct {
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
	// Until is zero for a suspension that lasts until it is lifted.
	Until time.Time `json:"until,omitzero"`
}

func (s Suspension) inForce(now time.Time) bool { return s.Until.IsZero() || now.Before(s.Until) }

// LongestSuspension returns the suspension in force that ends last, or nil.
func (j *Journal) LongestSuspension(now time.Time) *Suspension {
	var longest *Suspension
	for _, suspension := range j.Suspensions {
		if suspension.inForce(now) && (longest == nil || !longest.Until.IsZero() && suspension.inForce(longest.Until)) {
			longest = &suspension
		}
	}
	return longest
}

// Suspended reports whether any suspension is in force.
func (j *Journal) Suspended(now time.Time) bool { return j.LongestSuspension(now) != nil }
