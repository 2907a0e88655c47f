package state

import (
	"fmt"
	"slices"
	"time"
)

// These bounds keep the journal small.
const (
	maxSuspensions     = 100
	maxPastSuspensions = 20
)

// ErrTooManySuspensions means that the journal has no room for another suspension.
var ErrTooManySuspensions = fmt.Errorf("%d suspensions are in force already", maxSuspensions)

// Suspension stops all moves at an operator's wish.
type Suspension struct {
	Reason string `json:"reason,omitempty"`
	// Author is who asked for it. Early releases did not record that.
	Author string    `json:"author,omitempty"`
	Since  time.Time `json:"since"`
	// Until is zero for a suspension that lasts until it is lifted.
	Until time.Time `json:"until,omitzero"`
	// Lifted is set if it was ended before its time.
	Lifted Lifting `json:"lifted,omitzero"`
}

// Lifting is the early end of a suspension.
type Lifting struct {
	At time.Time `json:"at"`
	By string    `json:"by,omitempty"`
	// Replaced is true if a suspension with the same reason took its place.
	Replaced bool `json:"replaced,omitzero"`
}

// End returns when the suspension ended or will end, or zero if it lasts until it is lifted.
func (s Suspension) End() time.Time {
	if s.wasLifted() {
		return s.Lifted.At
	}
	return s.Until
}

func (s Suspension) wasLifted() bool { return !s.Lifted.At.IsZero() }

// ID tells a suspension from all others, and sorts by its start.
func (s Suspension) ID() string {
	return s.Since.UTC().Format("20060102T150405.000000000Z") + "-" + s.Reason
}

// IsLaterThan tells which of two copies of a suspension to keep.
func (s Suspension) IsLaterThan(other Suspension) bool { return s.wasLifted() && !other.wasLifted() }

func (s Suspension) inForce(now time.Time) bool { return s.Until.IsZero() || now.Before(s.Until) }

func (s Suspension) outlasts(other Suspension) bool {
	return !other.Until.IsZero() && s.inForce(other.Until)
}

// SuspensionsInForce returns them in the order in which they began.
func (j *Journal) SuspensionsInForce(now time.Time) []Suspension {
	var inForce []Suspension
	for _, suspension := range j.Suspensions {
		if suspension.inForce(now) {
			inForce = append(inForce, suspension)
		}
	}
	return inForce
}

// LongestSuspension returns the suspension in force that ends last, or nil. Of equals it takes the newest.
func (j *Journal) LongestSuspension(now time.Time) *Suspension {
	var longest *Suspension
	for _, suspension := range j.SuspensionsInForce(now) {
		if longest == nil || !longest.outlasts(suspension) {
			longest = &suspension
		}
	}
	return longest
}

// Suspended reports whether any suspension is in force.
func (j *Journal) Suspended(now time.Time) bool { return j.LongestSuspension(now) != nil }

// KnownSuspensions returns all that the journal holds, ended or not.
func (j *Journal) KnownSuspensions() []Suspension {
	return slices.Concat(j.PastSuspensions, j.Suspensions)
}

// Suspend puts a suspension in force beside the others. It takes the place of one with the same
// reason, and returns that. Two that give no reason may have different ones, so both stay.
func (j *Journal) Suspend(suspension Suspension) (replaced []Suspension, err error) {
	replacing := Lifting{At: suspension.Since, By: suspension.Author, Replaced: true}
	replaced = j.Lift(replacing, func(other Suspension) bool {
		return other.Reason != "" && other.Reason == suspension.Reason
	})
	if len(j.Suspensions) >= maxSuspensions {
		return nil, ErrTooManySuspensions
	}
	j.Suspensions = append(j.Suspensions, suspension)
	return replaced, nil
}

// SuspendAtLeast is Suspend, except that it leaves a longer suspension with the same reason as it is.
func (j *Journal) SuspendAtLeast(suspension Suspension) error {
	for _, other := range j.Suspensions {
		if other.Reason == suspension.Reason && other.outlasts(suspension) {
			return nil
		}
	}
	_, err := j.Suspend(suspension)
	return err
}

// Lift ends the chosen suspensions among those in force, and returns them.
// They join the past suspensions, as do those whose time is over.
func (j *Journal) Lift(lifting Lifting, chosen func(Suspension) bool) (lifted []Suspension) {
	var kept []Suspension
	for _, suspension := range j.Suspensions {
		switch {
		case !suspension.inForce(lifting.At):
			j.PastSuspensions = append(j.PastSuspensions, suspension)
		case chosen(suspension):
			suspension.Lifted = lifting
			lifted = append(lifted, suspension)
		default:
			kept = append(kept, suspension)
		}
	}
	j.Suspensions = kept
	// All that were just lifted stay, so that the leader can copy them into its history.
	excess := max(0, len(j.PastSuspensions)-maxPastSuspensions)
	j.PastSuspensions = append(j.PastSuspensions[excess:], lifted...)
	return lifted
}
