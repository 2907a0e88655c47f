package planner

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// DefaultBackoff is the first wait after a move that did not help.
const DefaultBackoff = 30 * time.Minute

func (p *planner) readJournal() {
	p.own, p.abandoned = map[types.UID]time.Time{}, map[state.Workload]time.Time{}
	times := map[state.Workload]int{}
	for _, move := range p.Journal.Recent {
		if move.ReplacementUID != "" {
			p.own[move.ReplacementUID] = move.Ended
		}
		// Once is what any restart of respread does, and costs a workload no place.
		if times[move.Workload]++; move.Outcome != state.Abandoned {
			delete(times, move.Workload)
			delete(p.abandoned, move.Workload)
		} else if times[move.Workload] > 1 {
			p.abandoned[move.Workload] = move.Ended
		}
	}
	p.memories, p.revised = map[state.Workload]*state.Memory{}, map[state.Workload]bool{}
	for _, memory := range p.Journal.Workloads {
		p.memories[memory.Workload] = &memory
	}
	p.halts = slices.DeleteFunc(slices.Clone(p.Journal.Halts), p.recovered)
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

func (p *planner) backOff(w *cluster.Workload) reason.Why {
	if memory := p.memories[w.Ref]; memory != nil && !waitsAfterFailedStart(memory) {
		p.noticeRestart(w, memory)
		how := "ended as " + string(memory.Outcome)
		if memory.Outcome == state.NoGain && p.lastMove(w).Outcome == state.Refused {
			how = "was refused, and the pod was then restarted to no gain"
		}
		if p.before(memory.BackOffUntil) {
			return reason.BackingOff.Because("its last move %s; the next try is at %s", how, stamp(memory.BackOffUntil))
		}
	}
	if p.before(p.Journal.AllBackOffUntil) {
		return reason.BackingOff.Because("more workloads back off than the journal can list, so all wait until %s", stamp(p.Journal.AllBackOffUntil))
	}
	return reason.Why{}
}

// noticeRestart finds a victim that its operator restarted, unsteered, after refusing the eviction.
func (p *planner) noticeRestart(w *cluster.Workload, memory *state.Memory) {
	if memory.Outcome != state.Refused || len(w.Replicas) == 0 {
		return
	}
	move := p.lastMove(w)
	youngest := slices.MaxFunc(w.Replicas, byAge)
	if move.Outcome != state.Refused || slices.ContainsFunc(w.Replicas, func(pod *cluster.Pod) bool { return pod.UID == move.PodUID }) {
		return
	}
	// A rollout leaves no older replica, and a restart that comes much later has another cause.
	backOff, oldest := cmp.Or(p.Backoff, DefaultBackoff), slices.MinFunc(w.Replicas, byAge)
	if len(w.Replicas) > 1 && oldest.Created.After(move.Ended) || youngest.Created.After(move.Ended.Add(backOff)) {
		return
	}
	move.ReplacementUID, move.To = youngest.UID, youngest.Node
	if helped, _ := p.landed(move); !helped {
		memory.Restarted(youngest.Created, backOff)
		p.revised[w.Ref] = true
	}
}

func byAge(a, b *cluster.Pod) int { return a.Created.Compare(b.Created) }

// restacking is asked when a subject has a move to make. If it had none before, it may have been stacked again.
func (p *planner) restacking(s *subject) (why reason.Why) {
	for _, member := range s.members {
		memory := p.memories[member.Ref]
		if memory == nil {
			continue
		}
		if memory.Finished {
			if p.stackedAgain(s, memory) {
				memory.Restack(p.Now, p.Policy.RestackLimit, cmp.Or(p.Backoff, DefaultBackoff))
			}
			memory.Finished, memory.Layout, p.revised[member.Ref] = false, nil, true
		}
		if p.Policy.RestackLimit > 0 && p.before(memory.RestackUntil) {
			why = reason.KeepsRestacking.Because("its replicas were co-located again %d times in a day, so something undoes the moves, perhaps an autoscaler; the next try is at %s",
				len(memory.Restacks), stamp(memory.RestackUntil))
		}
	}
	return why
}

// stackedAgain reports whether the layout has got worse, other than by a node that was away for a while.
func (p *planner) stackedAgain(s *subject, memory *state.Memory) bool {
	was := memory.Layout
	if was == nil {
		return true // An earlier release kept no layout.
	}
	if s.layout.crowding() <= was.Crowding {
		return false
	}
	now := s.layout.nodeIDs()
	left := slices.DeleteFunc(slices.Clone(was.Nodes), func(id string) bool { return slices.Contains(now, id) })
	return len(left) == 0 || slices.ContainsFunc(left, func(id string) bool {
		host := p.hostByID(id)
		// A drain between two looks leaves no trace. It passes from node to node, though,
		// while what undoes a move takes the replica from the node that has just got it.
		return host == nil || !host.InService() || id == was.Target && !host.ReadySince.After(memory.Updated)
	})
}

// finish notes the layout of a subject that has no move to make, for a lasting reason.
func (p *planner) finish(s *subject) {
	for _, member := range s.members {
		switch memory := p.memories[member.Ref]; {
		case memory == nil:
		case !memory.Finished && !slices.ContainsFunc(s.members, p.changing):
			memory.Finished, p.revised[member.Ref] = true, true
			memory.Layout = &state.Layout{Crowding: s.layout.crowding(), Nodes: s.layout.nodeIDs()}
			if host := p.Cluster.Host(p.lastMove(member).To); host != nil {
				memory.Layout.Target = nodeID(host)
			}
		}
	}
}

// noticeAbsence notes that the last move's target is out of service, so that a replica which leaves it was drained.
func (p *planner) noticeAbsence() {
	away := map[string]bool{}
	for host := range p.unhealthy.All() {
		away[nodeID(host)] = !host.InService()
	}
	for workload, memory := range p.memories {
		if was := memory.Layout; was != nil && away[was.Target] {
			memory.Layout, p.revised[workload] = &state.Layout{Crowding: was.Crowding, Nodes: was.Nodes}, true
		}
	}
}

func (p *planner) changing(w *cluster.Workload) bool {
	return len(w.Replicas) != w.Desired || p.short(w)
}

// nodeID is short, to keep the journal small, and differs for a new node of the same name.
func nodeID(host *cluster.Host) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(host.Name+string(host.UID))))
}

func (p *planner) hostByID(id string) *cluster.Host {
	if i := slices.IndexFunc(p.Cluster.Hosts, func(host *cluster.Host) bool { return nodeID(host) == id }); i >= 0 {
		return p.Cluster.Hosts[i]
	}
	return nil
}

func (l *layout) nodeIDs() []string {
	var ids []string
	for node := range l.levels[0].counts {
		ids = append(ids, nodeID(l.hosts[node]))
	}
	slices.Sort(ids)
	return ids
}

// crowding is the chance in a million that two replicas share a domain, summed over the levels.
func (l *layout) crowding() int {
	pairs := 0
	for _, level := range l.levels {
		for _, count := range level.counts {
			pairs += count * (count - 1)
		}
	}
	return int(1e6 * int64(pairs) / int64(max(1, l.total*(l.total-1))))
}
