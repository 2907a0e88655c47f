package planner

import (
	"cmp"
	"iter"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/compare"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/topology"
	"github.com/respread/respread/state"
)

// purpose is why a pod moves. The guards, the fit check and the steering serve every purpose.
// To add one, write a file like spread.go, and add it to purposeOf and decideAgain, which take any other for spread.
// It then obeys every guard and wait that a person's request does.
type purpose interface {
	name() state.Purpose
	// candidates yields the replicas of which one should move, the best choice first.
	candidates(p *planner, a *app) iter.Seq[pick]
	// rate says how good a node is, whether or not the pod could run there.
	rate(move relocation) rating
	// motive says why a move that serves the purpose is made.
	motive(move relocation) fact.Motive
}

// purposeOf returns the purpose of a recorded move, for judging nodes.
func purposeOf(move state.Move) purpose {
	switch move.Purpose {
	case state.ForDrain:
		return drain{}
	case state.ForRequest:
		return request{to: move.RequestedNode}
	default:
		return spread{}
	}
}

// pick is a replica that a purpose names.
type pick struct {
	cluster.Replica
	// bestPossible is a rating that no node can beat, at which a search may end. It is zero if none is known.
	bestPossible rating
	// onlyTo is the one node that serves the purpose, or "".
	onlyTo string
}

// relocation is one replica's change of node, as the layouts see it. They count the replica on from.
type relocation struct {
	from, to *cluster.Host
	layout   *topology.Layout
	// memberLayout counts only the replica's own workload. It is nil unless layout counts more.
	memberLayout *topology.Layout
}

// harmed returns a level at which the relocation makes either layout worse, or nil.
func (r relocation) harmed() *topology.Level {
	level := r.layout.Effect(r.from, r.to).Harmed
	if level == nil && r.memberLayout != nil {
		return r.memberLayout.Effect(r.from, r.to).Harmed
	}
	return level
}

func (r relocation) harmAt(level *topology.Level) fact.Harm {
	return fact.Harm{Target: level.PlaceOf(r.to), Source: level.PlaceOf(r.from)}
}

// rating is what a purpose thinks of one node.
type rating struct {
	// serves is true if a replacement there achieves the purpose, and refused if it does so at too high a price.
	serves, refused bool
	// harmed is a level at which the layout would get worse, if that counts against the node.
	harmed *topology.Level
	// worthSacrifice is true if the purpose would take the node even as a last resort.
	worthSacrifice bool

	// The rest order the nodes that are acceptable. The first that differs decides.
	leavesZone     bool
	replicasOnNode int
	// sacrifice is filled in for every purpose alike, since it depends on the pod.
	sacrifice  fact.Sacrifice
	unlabelled bool
	score      int
}

func (r rating) acceptable() bool { return r.serves && !r.refused }

func (r rating) isLastResort() bool { return r.sacrifice != "" }

// compareRatings puts the better of two acceptable ratings first.
func compareRatings(a, b rating) int {
	return cmp.Or(
		compare.TrueFirst(!a.leavesZone, !b.leavesZone),
		cmp.Compare(a.replicasOnNode, b.replicasOnNode),
		compare.TrueFirst(!a.isLastResort(), !b.isLastResort()),
		compare.TrueFirst(!a.unlabelled, !b.unlabelled),
		cmp.Compare(b.score, a.score),
	)
}

func (r rating) worseThan(other rating) bool { return compareRatings(r, other) > 0 }

// rateByNeighbours is for a purpose that demands no gain. Any other node
// serves, and the best is the one on which the workload ends most spread.
func rateByNeighbours(move relocation) rating {
	neighbours := move.layout.Neighbours(move.from, move.to)
	return rating{
		serves:         move.to != move.from,
		worthSacrifice: true,
		leavesZone:     move.layout.LeavesZone(move.from, move.to),
		replicasOnNode: neighbours.OnNode,
		unlabelled:     neighbours.Unlabelled,
		score:          -neighbours.InDomains,
	}
}
