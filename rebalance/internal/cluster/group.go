package cluster

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
)

// noGroup is the value of mark.GroupKey that keeps a workload out of every group.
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

// MembersOfAnyVersion returns the members, and the workloads that would be members but for
// the version of their image. An upgrade takes the members out of their group one by one.
func (w *Workload) MembersOfAnyVersion() []*Workload {
	if w.anyVersion == nil {
		return w.Members()
	}
	return w.anyVersion
}

// program is what workloads that have no group mark must have in common to be replicas of each other.
type program struct{ repository, shard string }

func programOf(image string, podLabels labels.Set) program {
	return program{repository: podspec.Repository(image), shard: podLabels[mark.Shard.In(podLabels)]}
}

// findGroups joins the workloads that share a group mark, and of the others those that run one program and are linked.
func (s *Snapshot) findGroups(namespace *Namespace) {
	byMark := map[string][]*Workload{}
	byProgram := map[program][]*Workload{}
	for _, w := range namespace.Workloads {
		scaledToZero := w.Desired == 0 && len(w.Replicas) == 0
		if scaledToZero || w.Traits == nil {
			continue
		}
		name := s.groupMark(w)
		if name == "" {
			byProgram[w.Traits.program] = append(byProgram[w.Traits.program], w)
		} else if !strings.EqualFold(name, noGroup) {
			byMark[name] = append(byMark[name], w)
		}
	}
	for name, members := range byMark {
		s.addGroup(name, "they share "+mark.GroupKey, members)
	}

	var budgets map[*Workload][]*Budget
	for _, workloads := range byProgram {
		if len(workloads) < 2 {
			continue
		}
		if budgets == nil {
			budgets = namespace.budgetsOfOneProgram()
		}
		for _, linked := range findLinked(workloads, budgets) {
			s.addGroupsByImage(linked)
		}
	}
}

func (s *Snapshot) groupMark(w *Workload) string {
	if w.Traits.Group != "" {
		return w.Traits.Group
	}
	return s.MarksOf(w, w.firstReplica()).Group
}

func (s *Snapshot) addGroupsByImage(linked *linkedSet) {
	byImage := map[string][]*Workload{}
	for _, w := range linked.members {
		w.anyVersion = linked.members
		byImage[w.Traits.Image] = append(byImage[w.Traits.Image], w)
	}
	for _, members := range byImage {
		s.addGroup(commonName(members), "they run one image, and "+linked.why, members)
	}
}

func (s *Snapshot) addGroup(name, why string, members []*Workload) {
	if len(members) < 2 {
		return
	}
	group := &Group{Name: name, Why: why, Members: members, Zoned: s.eachHasOwnZone(members)}
	if group.Zoned {
		group.Why += ", with a zone for each"
	}
	for _, w := range members {
		w.Group = group
	}
}

// eachHasOwnZone reports whether each member's rules ask for a zone of its own, and its pods are all in one.
func (s *Snapshot) eachHasOwnZone(members []*Workload) bool {
	taken := map[string]bool{}
	for _, w := range members {
		if !w.Traits.OwnZone {
			return false
		}
		zones := s.zonesOf(w)
		if len(zones) == 0 {
			continue
		}
		if len(zones) > 1 || zones[0] == "" || taken[zones[0]] {
			return false
		}
		taken[zones[0]] = true
	}
	return true
}

// zonesOf returns each zone in which a workload has a replica, with "" for nodes that are in none.
func (s *Snapshot) zonesOf(w *Workload) []string {
	var zones []string
	for _, pod := range w.Replicas {
		host := s.Host(pod.Node)
		if host != nil && !slices.Contains(zones, host.Zone()) {
			zones = append(zones, host.Zone())
		}
	}
	return zones
}

// commonName returns the words with which all the names begin, or else the first name and a count.
func commonName(members []*Workload) string {
	first, others := members[0].Ref.Name, members[1:]
	common := strings.Split(first, "-")
	for _, w := range others {
		words := strings.Split(w.Ref.Name, "-")
		same := 0
		for same < min(len(common), len(words)) && common[same] == words[same] {
			same++
		}
		common = common[:same]
	}
	if len(common) == 0 {
		return fmt.Sprintf("%s+%d", first, len(others))
	}
	return strings.Join(common, "-")
}
