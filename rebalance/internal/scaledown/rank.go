package scaledown

import (
	"cmp"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/compare"
)

// ranked is a replica in its place.
type ranked struct {
	*replica
	// keepsCost is true if its cost already puts it there, among the others of which that is true.
	keepsCost bool
}

// ranking builds the order from the pod that goes last to the one that goes first. Each next pod is
// one with the fewest neighbours among those before it. Where each domain lies within one of the level above,
// as nodes do in zones, that gives the best subset of every size, whichever of several such pods is taken.
// So that choice is made to save writes.
type ranking struct {
	order []ranked
	// inOrder are the pods left whose costs may still be right, the highest first.
	inOrder []*replica
	// unranked are the pods left that need a new cost wherever they go.
	unranked    []*replica
	hasOnDemand bool
}

// rank returns the replicas in the order in which to keep them.
func rank(replicas []*replica) []ranked {
	byCost := slices.Clone(replicas)
	slices.SortFunc(byCost, func(a, b *replica) int {
		return cmp.Or(
			cmp.Compare(b.DeletionCost.Value, a.DeletionCost.Value),
			cmp.Compare(a.groupNeighbours, b.groupNeighbours),
			a.Created().Compare(b.Created()),
			cmp.Compare(a.Name, b.Name),
		)
	})
	r := ranking{order: make([]ranked, 0, len(replicas))}
	for i, each := range byCost {
		isTied := i > 0 && each.DeletionCost.Value == byCost[i-1].DeletionCost.Value
		if each.DeletionCost.IsOwn() && !isTied {
			r.inOrder = append(r.inOrder, each)
		} else {
			r.unranked = append(r.unranked, each)
		}
	}
	for range replicas {
		r.keep(r.takeNext())
	}
	return r.order
}

// takeNext removes one of the best replicas from those that are left.
func (r *ranking) takeNext() ranked {
	inOrder := r.firstBest(r.inOrder)
	unranked := r.firstBest(r.unranked)
	// Above 0, the best unranked replica is better than any other.
	advantage := 1
	switch {
	case unranked < 0:
		advantage = -1
	case inOrder >= 0:
		advantage = r.compare(r.inOrder[inOrder], r.unranked[unranked])
	}

	switch {
	case advantage <= 0 && inOrder == 0:
		return ranked{replica: take(&r.inOrder, 0), keepsCost: true}
	case advantage >= 0:
		return ranked{replica: take(&r.unranked, unranked)}
	case inOrder == 1:
		// One write moves the first down, and a later one may stay as it is.
		r.unranked = append(r.unranked, take(&r.inOrder, 0))
		return ranked{replica: take(&r.inOrder, 0), keepsCost: true}
	default:
		// One write moves it up past all the others.
		return ranked{replica: take(&r.inOrder, inOrder)}
	}
}

func take(replicas *[]*replica, i int) *replica {
	taken := (*replicas)[i]
	*replicas = slices.Delete(*replicas, i, i+1)
	return taken
}

// firstBest returns an index, or -1 for no replicas.
func (r *ranking) firstBest(replicas []*replica) int {
	best := -1
	for i, each := range replicas {
		if best < 0 || r.compare(each, replicas[best]) < 0 {
			best = i
		}
	}
	return best
}

// compare puts first the replica that is better to keep next: the one with fewer neighbours,
// level by level, then one on an on-demand node while there is none, and then a leader.
func (r *ranking) compare(a, b *replica) int {
	for level := range a.domains {
		if order := a.domains[level].kept - b.domains[level].kept; order != 0 {
			return order
		}
	}
	if !r.hasOnDemand && a.isOnDemand() != b.isOnDemand() {
		return compare.TrueFirst(a.isOnDemand(), b.isOnDemand())
	}
	return compare.TrueFirst(a.leads, b.leads)
}

func (r *ranking) keep(next ranked) {
	r.order = append(r.order, next)
	for _, domain := range next.domains {
		domain.kept++
	}
	if next.isOnDemand() {
		r.hasOnDemand = true
	}
}

// removesCoLocatedFirst reports whether a workload's controller starts with the node that has most of its pods.
// A ReplicaSet counts those through its owner, so one that has none does not.
func removesCoLocatedFirst(w *cluster.Workload) bool { return w.Kind.ViaReplicaSets }

// ownOrderSuffices reports whether no scale-down could end worse without costs than with them.
func ownOrderSuffices(w *cluster.Workload, replicas []*replica) bool {
	first := replicas[0]
	// anyMayGo are those among which the controller's choice is as good as random.
	var anyMayGo []*replica
	var crowdedNode *domain
	for _, each := range replicas {
		if each.leads != first.leads || each.isOnDemand() != first.isOnDemand() {
			return false
		}
		switch {
		case each.node().replicas == 1 || !removesCoLocatedFirst(w):
			anyMayGo = append(anyMayGo, each)
		case crowdedNode == nil:
			crowdedNode = each.node()
		case crowdedNode != each.node():
			// The controller counts only once, so it may empty one node and leave the other crowded.
			return false
		}
	}
	for level, domain := range first.domains {
		allInOne := domain.replicas == len(replicas)
		if !allInOne && shareADomain(anyMayGo, level) {
			return false
		}
	}
	return true
}

func shareADomain(replicas []*replica, level int) bool {
	seen := map[*domain]bool{}
	for _, each := range replicas {
		if seen[each.domains[level]] {
			return true
		}
		seen[each.domains[level]] = true
	}
	return false
}
