package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
)

// noGroup is the value of GroupKey that keeps a workload out of every group.
const noGroup = "none"

// Group is workloads of one namespace whose pods are replicas of each other.
type Group struct {
	Name string
	// Why says what makes them one.
	Why string
	// Members has two or more, in the order of Snapshot.Workloads.
	Members []*Workload
	// Zoned is true where the members' own rules give each a zone, and each is in its own.
	Zoned bool
}

// Members returns those of the workload's group, or else the workload alone.
func (w *Workload) Members() []*Workload {
	if w.Group == nil {
		return []*Workload{w}
	}
	return w.Group.Members
}

// MembersOfAnyVersion returns the members, and the workloads that would be members but for the version of
// their image. An upgrade takes the members out of their group one by one.
func (w *Workload) MembersOfAnyVersion() []*Workload {
	if w.anyVersion == nil {
		return w.Members()
	}
	return w.anyVersion
}

// program is what workloads must have in common to be replicas of each other.
type program struct{ namespace, repository, shard string }

func (s *Snapshot) findGroups() {
	marked, alike := map[Key][]*Workload{}, map[program][]*Workload{}
	for _, w := range s.Workloads {
		if w.Desired == 0 && len(w.Replicas) == 0 || w.Traits == nil {
			continue
		}
		switch name := cmp.Or(w.Traits.Group, s.MarksOf(w, w.firstReplica()).Group); {
		case strings.EqualFold(name, noGroup):
		case name != "":
			key := Key{w.Ref.Namespace, name}
			marked[key] = append(marked[key], w)
		default:
			key := program{w.Ref.Namespace, podspec.Repository(w.Traits.Image), w.Traits.Labels.Get(mark.Shard.In(w.Traits.Labels.Set))}
			alike[key] = append(alike[key], w)
		}
	}
	for key, members := range marked {
		s.addGroup(key.Name, "they share "+mark.GroupKey, members)
	}
	maps.DeleteFunc(alike, func(_ program, workloads []*Workload) bool { return len(workloads) < 2 })
	if len(alike) == 0 {
		return
	}
	budgets := s.budgetsOfOneProgram()
	for _, workloads := range alike {
		for _, family := range families(workloads, budgets) {
			byImage := map[string][]*Workload{}
			for _, w := range family.members {
				w.anyVersion, byImage[w.Traits.Image] = family.members, append(byImage[w.Traits.Image], w)
			}
			for _, members := range byImage {
				s.addGroup(commonName(members), "they run one image, and "+family.why, members)
			}
		}
	}
}

// budgetsOfOneProgram returns each workload's budgets, but for those that select unrelated workloads too.
func (s *Snapshot) budgetsOfOneProgram() map[*Workload][]*Budget {
	budgets, programs, mixed := map[*Workload][]*Budget{}, map[*Budget]string{}, map[*Budget]bool{}
	for _, w := range s.Workloads {
		if namespace := s.Namespaces[w.Ref.Namespace]; len(namespace.Budgets) > 0 && w.Traits != nil && w.Desired > 0 {
			budgets[w] = namespace.BudgetsOf(w.Traits.Labels.Set)
			for _, budget := range budgets[w] {
				programs[budget] = cmp.Or(programs[budget], podspec.Repository(w.Traits.Image))
				mixed[budget] = mixed[budget] || programs[budget] != podspec.Repository(w.Traits.Image)
			}
		}
	}
	for w := range budgets {
		budgets[w] = slices.DeleteFunc(budgets[w], func(budget *Budget) bool { return mixed[budget] })
	}
	return budgets
}

type family struct {
	members []*Workload
	why     string
}

// families joins the workloads that one budget selects, or whose placement rules select each other.
func families(workloads []*Workload, budgets map[*Workload][]*Budget) []*family {
	of := map[*Workload]*family{}
	join := func(a, b *Workload, why string) {
		kept, joined := cmp.Or(of[a], &family{members: []*Workload{a}}), cmp.Or(of[b], &family{members: []*Workload{b}})
		if kept == joined {
			return
		}
		kept.why, kept.members, of[a] = cmp.Or(kept.why, joined.why, why), append(kept.members, joined.members...), kept
		for _, w := range joined.members {
			of[w] = kept
		}
	}
	firstUnder, watchers := map[*Budget]*Workload{}, selectors.Index[*Workload]{}
	for _, w := range workloads {
		for _, budget := range budgets[w] {
			if first := firstUnder[budget]; first == nil {
				firstUnder[budget] = w
			} else {
				join(first, w, "PodDisruptionBudget "+budget.Name+" selects them all")
			}
		}
	}
	for _, w := range workloads {
		earlier := watchers.Candidates(w.Traits.Labels.Set)
		slices.SortFunc(earlier, func(a, b *Workload) int { return CompareWorkloads(a.Ref, b.Ref) })
		for _, other := range earlier {
			if other.Traits.avoids(w.Traits) && w.Traits.avoids(other.Traits) {
				join(other, w, "their placement rules select each other")
			}
		}
		for _, selector := range w.Traits.Peers {
			watchers.Add(selector, w)
		}
	}
	var found []*family
	for w, f := range of {
		if f.members[0] == w {
			found = append(found, f)
		}
	}
	for _, f := range found {
		slices.SortFunc(f.members, func(a, b *Workload) int { return CompareWorkloads(a.Ref, b.Ref) })
	}
	return found
}

func (s *Snapshot) addGroup(name, why string, members []*Workload) {
	if len(members) < 2 {
		return
	}
	group := &Group{Name: name, Why: why, Members: members, Zoned: s.zoned(members)}
	if group.Zoned {
		group.Why += ", with a zone for each"
	}
	for _, w := range members {
		w.Group = group
	}
}

func (s *Snapshot) zoned(members []*Workload) bool {
	tenants := map[string]*Workload{}
	for _, w := range members {
		home := ""
		for _, pod := range w.Replicas {
			if host := s.hosts[pod.Node]; host != nil {
				home = cmp.Or(home, host.Zone())
				if tenants[home] = cmp.Or(tenants[home], w); home == "" || home != host.Zone() || tenants[home] != w {
					return false
				}
			}
		}
		if !w.Traits.OwnZone {
			return false
		}
	}
	return true
}

// commonName returns the words with which all the names begin, or else the first name and a count.
func commonName(members []*Workload) string {
	common := strings.Split(members[0].Ref.Name, "-")
	for _, w := range members[1:] {
		words, same := strings.Split(w.Ref.Name, "-"), 0
		for same < min(len(common), len(words)) && common[same] == words[same] {
			same++
		}
		common = common[:same]
	}
	return cmp.Or(strings.Join(common, "-"), fmt.Sprintf("%s+%d", members[0].Ref.Name, len(members)-1))
}
