package state

import "time"

// SuspendAtLeast puts a suspension with an end in force, unless one is already that lasts longer.
func (j *Journal) SuspendAtLeast(suspension Suspension) {
	if !j.Suspended(suspension.Until) {
		j.Suspensions = []Suspension{suspension}
	}
}

// Resume lifts the suspension and every halt.
func (j *Journal) Resume() {
	j.Suspensions, j.Halts = nil, nil
}

// ClearBackOffs forgets each workload's back-off, failures and restacks. A failed start stays: it is a fact, and no wait.
func (j *Journal) ClearBackOffs() {
	for i, memory := range j.Workloads {
		j.Workloads[i] = Memory{Workload: memory.Workload, Finished: memory.Finished, Layout: memory.Layout, FailedStart: memory.FailedStart, Updated: memory.Updated}
	}
	j.AllBackOffUntil = time.Time{}
}
