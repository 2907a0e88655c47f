package state

import "time"

// ClearBackOffs forgets each workload's back-off, failures and restacks. A failed start stays: it is a fact, and no wait.
func (j *Journal) ClearBackOffs() {
	for i, memory := range j.Workloads {
		j.Workloads[i] = Memory{
			Workload:    memory.Workload,
			Finished:    memory.Finished,
			Layout:      memory.Layout,
			FailedStart: memory.FailedStart,
			Updated:     memory.Updated,
		}
	}
	j.AllBackOffUntil = time.Time{}
}
