package planner

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/topology"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// A workload restacks when it was spread as far as it could be, and is co-located again. If it does
// that too often in a day, something undoes the moves, so the planner remembers each finished layout.

// isFinal reports whether a workload that has no move, for this obstacle or none, has gone as far as it can.
func isFinal(obstacle fact.Obstacle) bool {
	switch fact.Why(obstacle).Code {
	case "", reason.AlreadyEven, reason.WouldUnbalance, reason.NoTarget, reason.PackedOnPurpose, reason.OptedOut, reason.HostPath, reason.Primary:
		return true
	default:
		return false
	}
}

// noteIfFinished remembers the layout of an app that has no move, if it has gone as far as it can.
func (p *planner) noteIfFinished(a *app, obstacle fact.Obstacle) {
	for _, member := range a.Members {
		memory := p.memories[member.Ref]
		if memory == nil || memory.Finished || !isFinal(obstacle) || slices.ContainsFunc(a.Members, p.isChanging) {
			continue
		}
		memory.Finished = true
		memory.Layout = &state.Layout{Crowding: a.layout.Crowding(), Nodes: nodeIDs(a.layout)}
		if host := p.Cluster.Host(p.lastMove(member).To); host != nil {
			memory.Layout.Target = nodeID(host)
		}
		p.revised[member.Ref] = true
	}
}

func (p *planner) isChanging(w *cluster.Workload) bool {
	return len(w.Replicas) != w.Desired || p.isShort(w)
}

// noticeRestack is for an app that has a move to make. If it had finished, it may have restacked.
func (p *planner) noticeRestack(a *app) {
	for _, member := range a.Members {
		memory := p.memories[member.Ref]
		if memory == nil || !memory.Finished {
			continue
		}
		if p.hasRestacked(a, memory) {
			memory.Restack(p.Now, p.Policy.RestackLimit, p.firstBackoff())
		}
		memory.Finished = false
		memory.Layout = nil
		p.revised[member.Ref] = true
	}
}

// hasRestacked reports whether the layout has got worse, other than by a node that was away for a while.
func (p *planner) hasRestacked(a *app, memory *state.Memory) bool {
	was := memory.Layout
	if was == nil {
		return true // An earlier release kept no layout.
	}
	if a.layout.Crowding() <= was.Crowding {
		return false
	}
	inUse := nodeIDs(a.layout)
	anyNodeWasLeft := false
	for _, id := range was.Nodes {
		if slices.Contains(inUse, id) {
			continue
		}
		anyNodeWasLeft = true
		host := p.hostByID(id)
		if host == nil || !host.InService() {
			return true
		}
		// A drain between two looks leaves no trace. It passes from node to node, though,
		// while what undoes a move takes the replica from the node that has just got it.
		if id == was.Target && !host.ReadySince.After(memory.Updated) {
			return true
		}
	}
	return !anyNodeWasLeft
}

func (c *candidate) keepsRestacking() fact.Obstacle {
	p := c.planner
	if p.Policy.RestackLimit == 0 {
		return nil
	}
	for _, member := range slices.Backward(c.app.Members) {
		memory := p.memories[member.Ref]
		if memory != nil && p.before(memory.RestackUntil) {
			return fact.CoLocatedAgain{Times: len(memory.Restacks), Until: memory.RestackUntil}
		}
	}
	return nil
}

// forgetTargetsOutOfService makes sure that a replica which leaves such a node counts as drained, and not as restacked.
func (p *planner) forgetTargetsOutOfService() {
	outOfService := map[string]bool{}
	for host := range p.unhealthy.All() {
		outOfService[nodeID(host)] = !host.InService()
	}
	for workload, memory := range p.memories {
		if was := memory.Layout; was != nil && outOfService[was.Target] {
			memory.Layout = &state.Layout{Crowding: was.Crowding, Nodes: was.Nodes}
			p.revised[workload] = true
		}
	}
}

// nodeID is short, to keep the journal small, and differs for a new node of the same name.
func nodeID(host *cluster.Host) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(host.Name+string(host.UID))))
}

func nodeIDs(layout *topology.Layout) []string {
	var ids []string
	for _, host := range layout.Hosts() {
		ids = append(ids, nodeID(host))
	}
	slices.Sort(ids)
	return ids
}

func (p *planner) hostByID(id string) *cluster.Host {
	for _, host := range p.Cluster.Hosts {
		if nodeID(host) == id {
			return host
		}
	}
	return nil
}
