package state

import (
	"slices"
	"time"
)

// KnownMoves returns the journal's moves, oldest first, with the one in flight last.
func (j *Journal) KnownMoves() []Move {
	moves := slices.Clone(j.Recent)
	if j.Move != nil {
		moves = append(moves, *j.Move)
	}
	return moves
}

// ClearBackOffs forgets each workload's back-off, failures and restacks. A failed start stays: it is a fact, and no wait.
func (j *Journal) ClearBackOffs() {
	for i, memory := range j.Workloads {
		j.Workloads[i] = Memory{
			Workload:    memory.Workload,
			Finished:    memory.Finished,
			Layout:      memory.Layout,
			FailedStart: memory.FailedStart,
			Clearings:   memory.Clearings + 1,
			Updated:     memory.Updated,
		}
	}
	j.AllBackOffUntil = time.Time{}
}
