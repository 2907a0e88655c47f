package state

import (
	"slices"
	"time"
)

// KnownMoves returns the journal's moves, oldest first, with those in flight last.
func (j *Journal) KnownMoves() []Move { return slices.Concat(j.Recent, j.MovesInFlight()) }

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
