package state

import (
	"slices"
	"time"
)

// Halt stops moves while a move has left a workload short of replicas: all moves, or those in its namespace.
type Halt struct {
	Workload Workload  `json:"workload"`
	Since    time.Time `json:"since"`
	// Replicas is how many the workload had, for one whose controller does not say how many it wants.
	Replicas int `json:"replicas,omitzero"`
}

// halt puts a halt first, in place of any earlier one of its workload.
func (j *Journal) halt(halt Halt) {
	j.liftHalts(halt.Workload)
	j.Halts = slices.Insert(j.Halts, 0, halt)
}

func (j *Journal) liftHalts(workloads ...Workload) {
	var kept []Halt
	for _, halt := range j.Halts {
		if !slices.Contains(workloads, halt.Workload) {
			kept = append(kept, halt)
		}
	}
	j.Halts = kept
}
