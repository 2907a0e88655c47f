package state

import (
	"slices"
	"strings"
	"time"
)

// These bounds keep the journal far below the megabyte that a ConfigMap can hold.
const (
	maxRecent      = 50
	maxMemories    = 300
	maxHolds       = 100
	maxLayoutNodes = 50
	maxTextBytes   = 512
)

const (
	day = 24 * time.Hour
	// A refusal evicted nothing, so it is tried again this many times sooner.
	refusalDiscount = 30
	maxBackOff      = day
)

// Memory returns what is remembered of a workload, or nil.
func (j *Journal) Memory(workload Workload) *Memory {
	for i := range j.Workloads {
		if j.Workloads[i].Workload == workload {
			return &j.Workloads[i]
		}
	}
	return nil
}

// End files a move that has its outcome, and draws the consequences: the hourly
// count, a back-off that starts at backOff and doubles, or a halt. Filing a move
// a second time changes nothing.
func (j *Journal) End(move Move, backOff time.Duration) {
	if j.Move != nil && j.Move.ID == move.ID {
		j.Move = nil
	}
	j.DrainMoves = slices.DeleteFunc(j.DrainMoves, func(m Move) bool { return m.ID == move.ID })
	if slices.ContainsFunc(j.Recent, func(m Move) bool { return m.ID == move.ID }) {
		return
	}
	if move.Outcome == Stalled && move.Cause != StillReleased {
		j.halt(Halt{Workload: move.Workload, Since: move.Ended, Replicas: move.Before.Replicas})
	}
	j.creditRequest(move)
	move.Before = Baseline{}
	j.Recent = append(j.Recent, move)
	if move.Outcome == Abandoned && !move.Evicted && move.Cause == "" {
		return
	}

	memory := j.Memory(move.Workload)
	if memory == nil {
		j.Workloads = append(j.Workloads, Memory{Workload: move.Workload})
		memory = &j.Workloads[len(j.Workloads)-1]
	}
	memory.learn(move, backOff)
	// The hourly limit is on what respread starts by itself or is asked for. A drain would evict in any case.
	if move.Evicted && move.Purpose != ForDrain {
		j.Evictions = append(j.Evictions, move.evictedAt())
	}
}

func (m *Move) evictedAt() time.Time {
	if at, known := m.Reached(StepEvicted); known {
		return at
	}
	return m.Ended
}

// startFailed reports whether a surge's new pod never became Ready, whether or not the old pod could be handed back then.
func (m *Move) startFailed() bool {
	return m.Cause == NeverReady || m.Cause == StillReleased && m.WaitingFor != ""
}

// learn notes what an ended move means for the workload's next one.
func (m *Memory) learn(move Move, backOff time.Duration) {
	m.Updated = move.Ended
	if move.Evicted && m.Finished && move.Purpose == ForSpread {
		m.Finished, m.Layout = false, nil
		m.Restacks = append(m.Restacks, move.evictedAt())
	}
	// Both outcomes come only once a new pod is available.
	if move.Outcome == Spread || move.Outcome == NoGain {
		m.FailedStart = nil
	}
	switch {
	case move.Outcome == Spread:
		m.Failures, m.Outcome, m.BackOffUntil = 0, "", time.Time{}
	case move.startFailed():
		m.FailedStart = &FailedStart{At: move.Ended, WaitingFor: clip(move.WaitingFor)}
		// Each try keeps all other moves waiting, so the pause between tries is no shorter than one.
		m.fail(move, max(backOff, move.Ended.Sub(move.Started)))
	case move.Outcome == Stalled:
		// Once the halt is over, a move that went nowhere or stalled twice would only bring it back.
		if move.To == move.From || m.Outcome == Stalled {
			m.fail(move, backOff)
		}
		m.Outcome = Stalled
	case move.Outcome == Refused:
		m.fail(move, backOff/refusalDiscount)
	case move.Outcome == NoGain, move.Cause == NoBetterNode, move.Cause == StillGated:
		m.fail(move, backOff)
	}
}

// Revise takes in what a look at the cluster has shown: changed memories, and the workloads whose
// halts are over. A memory that was cleared or had a move filed since is left as it is.
func (j *Journal) Revise(memories []Memory, recovered []Workload) {
	for _, revised := range memories {
		memory := j.Memory(revised.Workload)
		if memory != nil && memory.Updated.Equal(revised.Updated) && memory.Clearings == revised.Clearings {
			*memory = revised
		}
	}
	j.liftHalts(recovered...)
}

func (m *Memory) fail(move Move, wait time.Duration) {
	m.Outcome, m.BackOffUntil = move.Outcome, move.Ended.Add(doubled(wait, m.Failures))
	m.Failures++
}

// Restarted turns a refusal into a move without gain, with its full back-off, since the victim was restarted after all.
func (m *Memory) Restarted(at time.Time, backOff time.Duration) {
	m.Outcome, m.BackOffUntil = NoGain, at.Add(doubled(backOff, m.Failures-1))
}

// Restack notes that the workload was co-located again. From the limit-th time in a
// day on, that earns a wait that starts at backOff and doubles. A limit of 0 is none.
func (m *Memory) Restack(now time.Time, limit int, backOff time.Duration) {
	m.Restacks = append(since(slices.Clone(m.Restacks), now.Add(-day)), now)
	if limit > 0 && len(m.Restacks) >= limit {
		m.RestackUntil = now.Add(doubled(backOff, len(m.Restacks)-limit))
	}
}

func doubled(wait time.Duration, times int) time.Duration {
	limit := max(maxBackOff, wait)
	for i := 0; i < times && 0 < wait && wait < limit; i++ {
		wait *= 2
	}
	return min(wait, limit)
}

// trim drops what no longer matters and bounds the rest.
func (j *Journal) trim(now time.Time) {
	j.Recent = j.Recent[max(0, len(j.Recent)-maxRecent):]
	for i := range j.Recent {
		j.Recent[i].Detail = clip(j.Recent[i].Detail)
	}
	j.Holds = j.Holds[:min(len(j.Holds), maxHolds)]
	for i := range j.Holds {
		j.Holds[i].Message = clip(j.Holds[i].Message)
	}
	j.Evictions = since(j.Evictions, now.Add(-time.Hour))

	// A memory outlives its back-off by a day, so that the next failure doubles it. A failed start lasts until it is disproved.
	j.Workloads = slices.DeleteFunc(j.Workloads, func(m Memory) bool {
		return m.FailedStart == nil && now.Sub(m.Updated) > day && now.Sub(m.BackOffUntil) > day && now.Sub(m.RestackUntil) > day
	})
	for i := range j.Workloads {
		j.Workloads[i].Restacks = since(j.Workloads[i].Restacks, now.Add(-day))
		if layout := j.Workloads[i].Layout; layout != nil {
			layout.Nodes = layout.Nodes[:min(len(layout.Nodes), maxLayoutNodes)]
		}
	}
	if len(j.Workloads) > maxMemories {
		slices.SortStableFunc(j.Workloads, func(a, b Memory) int { return b.BackOffUntil.Compare(a.BackOffUntil) })
		// No back-off may be cut short, so the longest of those dropped binds everyone.
		if until := j.Workloads[maxMemories].BackOffUntil; until.After(j.AllBackOffUntil) {
			j.AllBackOffUntil = until
		}
		j.Workloads = j.Workloads[:maxMemories]
	}
}

func since(times []time.Time, start time.Time) []time.Time {
	return slices.DeleteFunc(times, func(t time.Time) bool { return t.Before(start) })
}

// clip shortens a text without splitting a character.
func clip(text string) string {
	const ellipsis = "..."
	if len(text) <= maxTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxTextBytes-len(ellipsis)], "") + ellipsis
}
