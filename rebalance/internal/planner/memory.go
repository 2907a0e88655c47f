package planner

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/state"
)

// recollection is what the planner takes from the journal.
type recollection struct {
	// replacements holds the pods that moves have caused, each with the end of its move.
	replacements map[types.UID]time.Time
	// abandoned holds the workloads whose last two moves were abandoned, each with when.
	abandoned map[state.Workload]time.Time
	// memories are copies of the journal's, with what this look has added. revised lists those that it has changed.
	memories map[state.Workload]*state.Memory
	revised  map[state.Workload]bool
	// halts are those that still have their cause, and recovered the workloads of the others.
	halts     []state.Halt
	recovered []state.Workload
	// evictionsLeft is how many more the hourly limit allows.
	evictionsLeft int
}

func (p *planner) readJournal() {
	p.recollection = recollection{
		replacements:  map[types.UID]time.Time{},
		abandoned:     map[state.Workload]time.Time{},
		memories:      map[state.Workload]*state.Memory{},
		revised:       map[state.Workload]bool{},
		evictionsLeft: p.Policy.MovesPerHour,
	}
	p.readRecentMoves()
	for _, memory := range p.Journal.Workloads {
		p.memories[memory.Workload] = &memory
	}
	for _, halt := range p.Journal.Halts {
		if p.hasRecovered(halt) {
			p.recovered = append(p.recovered, halt.Workload)
		} else {
			p.halts = append(p.halts, halt)
		}
	}
	for _, eviction := range p.Journal.Evictions {
		if p.before(eviction.Add(time.Hour)) {
			p.evictionsLeft--
		}
	}
}

func (p *planner) readRecentMoves() {
	lastWasAbandoned := map[state.Workload]bool{}
	for _, move := range p.Journal.Recent {
		if move.ReplacementUID != "" {
			p.replacements[move.ReplacementUID] = move.Ended
		}
		isAbandoned := move.Outcome == state.Abandoned
		// Once is what any restart of respread does, and costs a workload no place.
		if isAbandoned && lastWasAbandoned[move.Workload] {
			p.abandoned[move.Workload] = move.Ended
		} else {
			delete(p.abandoned, move.Workload)
		}
		lastWasAbandoned[move.Workload] = isAbandoned
	}
}

// hasRecovered reports whether a halt has lost its cause.
func (p *planner) hasRecovered(halt state.Halt) bool {
	w := p.Cluster.Workload(halt.Workload)
	if w == nil {
		// An unknown controller is seen only through its pods, so one that had a single pod may still be there.
		return halt.Replicas != 1
	}
	if p.unreadController(w) != nil {
		return false
	}
	// An unknown controller seems to want as many pods as it has.
	return !p.isShort(w) && (!w.Unknown || w.Desired >= halt.Replicas)
}

func (p *planner) isRemembered(w *cluster.Workload) bool { return p.memories[w.Ref] != nil }

func (p *planner) revisedMemories() []state.Memory {
	var memories []state.Memory
	for _, workload := range slices.SortedFunc(maps.Keys(p.revised), cluster.CompareWorkloads) {
		memories = append(memories, *p.memories[workload])
	}
	return memories
}

// lastMove returns the latest ended move of a workload, or the zero Move.
func (p *planner) lastMove(w *cluster.Workload) state.Move {
	for _, move := range slices.Backward(p.Journal.Recent) {
		if move.Workload == w.Ref && move.Outcome != state.Abandoned {
			return move
		}
	}
	return state.Move{}
}

func (p *planner) backOff(w *cluster.Workload) fact.Obstacle {
	memory := p.memories[w.Ref]
	if memory != nil && !waitsAfterFailedStart(memory) && p.before(memory.BackOffUntil) {
		return fact.BackingOff{
			Outcome:               memory.Outcome,
			RestartedAfterRefusal: memory.Outcome == state.NoGain && p.lastMove(w).Outcome == state.Refused,
			Until:                 memory.BackOffUntil,
		}
	}
	if p.before(p.Journal.AllBackOffUntil) {
		return fact.AllBackingOff{Until: p.Journal.AllBackOffUntil}
	}
	return nil
}

// reviseMemory draws conclusions from the fact that an app has a move to make.
func (p *planner) reviseMemory(c *candidate) {
	members := c.owner.Members()
	if !slices.ContainsFunc(members, p.isRemembered) {
		return
	}
	for _, member := range members {
		p.noticeRestart(member)
	}
	// A layout counts as co-located again only once it has lasted.
	if p.firstOf(members, (*planner).backOff) == nil && p.firstOf(members, (*planner).unsettled) == nil {
		p.noticeRestack(c.app)
	}
}

// noticeRestart finds a victim that its operator restarted, unsteered, after refusing the eviction.
func (p *planner) noticeRestart(w *cluster.Workload) {
	memory := p.memories[w.Ref]
	if memory == nil || memory.Outcome != state.Refused || len(w.Replicas) == 0 {
		return
	}
	move := p.lastMove(w)
	if move.Outcome != state.Refused || hasReplica(w, move.PodUID) {
		return
	}
	oldest, youngest := slices.MinFunc(w.Replicas, byCreation), slices.MaxFunc(w.Replicas, byCreation)
	wasRollout := len(w.Replicas) > 1 && oldest.Created().After(move.Ended)
	cameMuchLater := youngest.Created().After(move.Ended.Add(p.firstBackoff()))
	if wasRollout || cameMuchLater {
		return
	}
	move.ReplacementUID, move.To = youngest.UID, youngest.Node
	if helped, _ := p.landed(move); !helped {
		memory.Restarted(youngest.Created(), p.firstBackoff())
		p.revised[w.Ref] = true
	}
}
