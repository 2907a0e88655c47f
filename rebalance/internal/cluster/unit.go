package cluster

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
)

// Unit is the workloads whose pods are replicas of each other: a group, or one workload that is in none.
type Unit struct {
	// Members has one or more, in the order of Snapshot.Workloads. The first identifies the unit.
	Members []*Workload
	// Group is nil for a workload that is in none.
	Group *Group
}

// Replica is a pod with the workload that would replace it.
type Replica struct {
	*Pod
	Workload *Workload
}

// Unit returns the workload's group, or else the workload alone.
func (w *Workload) Unit() Unit { return Unit{Members: w.Members(), Group: w.Group} }

// SpreadUnit returns what is spread as one with the workload. That is its Unit, unless
// each member of its group has a zone to itself, within which it is spread alone.
func (w *Workload) SpreadUnit() Unit {
	if w.KeepsZone() {
		return Unit{Members: []*Workload{w}, Group: w.Group}
	}
	return w.Unit()
}

// KeepsZone reports whether the workload is in a group whose members each have a zone to themselves.
func (w *Workload) KeepsZone() bool { return w.Group != nil && w.Group.Zoned }

// Units yields each group, and each workload that is in none, in the order of Snapshot.Workloads.
func (s *Snapshot) Units() iter.Seq[Unit] {
	return func(yield func(Unit) bool) {
		for _, w := range s.Workloads {
			if w.Group != nil && w.Group.Members[0] != w {
				continue
			}
			if !yield(w.Unit()) {
				return
			}
		}
	}
}

// First returns the member that stands for the unit.
func (u Unit) First() *Workload { return u.Members[0] }

// GroupName is "" for a workload that is in no group.
func (u Unit) GroupName() string {
	if u.Group == nil {
		return ""
	}
	return u.Group.Name
}

// Desired returns how many replicas the members want in all.
func (u Unit) Desired() int {
	total := 0
	for _, member := range u.Members {
		total += member.Desired
	}
	return total
}

// IsSingle reports whether the unit is known to want just one replica.
func (u Unit) IsSingle() bool {
	return u.Group == nil && u.First().Desired == 1 && !u.First().Unknown
}

// Replicas yields those of all members.
func (u Unit) Replicas() iter.Seq[Replica] {
	return func(yield func(Replica) bool) {
		for _, member := range u.Members {
			for _, pod := range member.Replicas {
				if !yield(Replica{Pod: pod, Workload: member}) {
					return
				}
			}
		}
	}
}

// Quorum is how many replicas of a Unit must stay up for it to work.
type Quorum struct {
	// Majority is 0 if nothing says that it needs one.
	Majority int
	// Budget is the one from which that was inferred. It is nil if a mark says so.
	Budget *Budget
}

// Majority returns that of the workload's Quorum.
func (s *Snapshot) Majority(w *Workload) int { return s.Quorum(w).Majority }

// Quorum finds out whether a workload's Unit needs a majority. The quorum mark says so,
// and so does a budget over all of a group or StatefulSet that keeps more than half up.
func (s *Snapshot) Quorum(w *Workload) Quorum {
	unit := w.Unit()
	total := unit.Desired()
	majority := total/2 + 1
	if s.quorumMark(unit).Yes() && total > 1 {
		return Quorum{Majority: majority}
	}
	if !s.BudgetDecidesQuorum(w) {
		return Quorum{}
	}
	for _, budget := range s.Namespaces[w.Ref.Namespace].BudgetsOf(w.Traits.Labels.Set) {
		if !budget.DeniesQuorum && budget.Keeps(total) >= majority && unit.isSelectedBy(budget.Selector) {
			return Quorum{Majority: majority, Budget: budget}
		}
	}
	return Quorum{}
}

// BudgetDecidesQuorum reports whether a budget would be taken as a sign that the workload's Unit needs a majority.
func (s *Snapshot) BudgetDecidesQuorum(w *Workload) bool {
	unit := w.Unit()
	hasIdentities := w.Group != nil || w.KeepsNames()
	return hasIdentities && unit.Desired() >= 3 && w.Traits != nil && s.quorumMark(unit) == ""
}

// quorumMark returns that of the first member that has one.
func (s *Snapshot) quorumMark(unit Unit) mark.Answer {
	for _, member := range unit.Members {
		if answer := s.MarksOf(member, member.firstReplica()).Quorum; answer != "" {
			return answer
		}
	}
	return ""
}

// isSelectedBy reports whether a selector names every member. One that selects everything says nothing of them.
func (u Unit) isSelectedBy(selector labels.Selector) bool {
	for _, member := range u.Members {
		if !selector.Matches(member.Traits.Labels.Set) {
			return false
		}
	}
	return !selector.Empty()
}
