package state

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// maxHeldEvictions keeps the journal small. Further evictions are admitted.
const maxHeldEvictions = 500

// HeldEviction is somebody else's eviction that the webhook has refused, so that the leader can start the replacement first.
type HeldEviction struct {
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	PodUID    types.UID `json:"podUID"`
	// Since is when it was first refused, by any process.
	Since time.Time `json:"since"`
	// Outcome is empty until the leader is done with it. From then on the eviction is admitted.
	Outcome HoldOutcome `json:"outcome,omitempty"`
}

// HoldOutcome is what came of holding an eviction.
type HoldOutcome string

// The outcomes. All but the first mean that respread gave up.
const (
	// HoldSaved means that the pod left after its replacement was available.
	HoldSaved HoldOutcome = "saved"
	// HoldNoSurge means that the leader found that the pod cannot surge.
	HoldNoSurge HoldOutcome = "no-surge"
	// HoldSurgeFailed means that the surge was refused or undone.
	HoldSurgeFailed HoldOutcome = "surge-failed"
	// HoldTimedOut means that the replacement was not available when the hold ended.
	HoldTimedOut HoldOutcome = "timed-out"
	// HoldPodLeft means that the pod went early in some other way, as by a deletion.
	HoldPodLeft HoldOutcome = "pod-left"
)

// HeldEviction returns the record of a pod's held eviction, or nil.
func (j *Journal) HeldEviction(pod types.UID) *HeldEviction {
	for i := range j.HeldEvictions {
		if j.HeldEvictions[i].PodUID == pod {
			return &j.HeldEvictions[i]
		}
	}
	return nil
}

// CanHoldMore reports whether there is room for another held eviction.
func (j *Journal) CanHoldMore() bool { return len(j.HeldEvictions) < maxHeldEvictions }

// AddHeldEviction reports whether the record is new. Of two records of one pod, the earlier start counts.
func (j *Journal) AddHeldEviction(held HeldEviction) (added bool) {
	known := j.HeldEviction(held.PodUID)
	if known != nil {
		if held.Since.Before(known.Since) {
			known.Since = held.Since
		}
		return false
	}
	if !j.CanHoldMore() {
		return false
	}
	j.HeldEvictions = append(j.HeldEvictions, held)
	return true
}

// ForgetHeldEviction lets a pod's next eviction be held anew.
func (j *Journal) ForgetHeldEviction(pod types.UID) {
	j.HeldEvictions = slices.DeleteFunc(j.HeldEvictions, func(held HeldEviction) bool { return held.PodUID == pod })
}

// SetDrainMove stores the latest record of a drain move in flight, unless somebody has ended that move.
func (j *Journal) SetDrainMove(move Move) {
	isSame := func(other Move) bool { return other.ID == move.ID }
	if slices.ContainsFunc(j.Recent, isSame) {
		return
	}
	i := slices.IndexFunc(j.DrainMoves, isSame)
	if i < 0 {
		j.DrainMoves = append(j.DrainMoves, move)
		return
	}
	j.DrainMoves[i] = move
}

// MovesInFlight returns the leader's drain moves, and then its own move.
func (j *Journal) MovesInFlight() []Move {
	moves := slices.Clone(j.DrainMoves)
	if j.Move != nil {
		moves = append(moves, *j.Move)
	}
	return moves
}
