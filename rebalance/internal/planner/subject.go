package planner

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
)

// subject is what gets spread as one: a workload, or the members of a group.
type subject struct {
	// Workload is the first of members.
	*cluster.Workload
	members  []*cluster.Workload
	layout   *layout
	priority int32
	// majority is how many replicas must stay up, or 0.
	majority int
	// passedOver is when its move was last abandoned, if the one before was too.
	passedOver time.Time
	// last is the latest replacement that was judged, from which the next is derived, and lastOwner its workload.
	last      *scheduling.Replacement
	lastOwner *cluster.Workload
}

// replica is a pod with the workload that would replace it.
type replica struct {
	*cluster.Pod
	owner *cluster.Workload
}

// countedWith returns the workloads whose replicas are spread together with this one's, itself among them.
func countedWith(w *cluster.Workload) []*cluster.Workload {
	if w.Group != nil && w.Group.Zoned {
		return []*cluster.Workload{w}
	}
	return w.Members()
}

func (p *planner) newSubject(w *cluster.Workload) *subject { return p.subjectWith(w, p.newLayout(w)) }

func (p *planner) subjectWith(w *cluster.Workload, l *layout) *subject {
	members := countedWith(w)
	s := &subject{Workload: members[0], members: members, layout: l, priority: math.MinInt32}
	if len(members) == len(w.Members()) {
		s.majority = p.Cluster.Majority(w)
	}
	for _, member := range members {
		for _, pod := range member.Replicas {
			s.priority = max(s.priority, pod.Priority)
		}
		if at := p.abandoned[member.Ref]; at.After(s.passedOver) {
			s.passedOver = at
		}
	}
	return s
}

// subjects returns what is critical and may move or be held, or matters otherwise, the most endangered first.
// It counts the critical workloads that have replicas.
func (p *planner) subjects(matters func(*cluster.Workload) bool) (subjects []*subject, critical int) {
	for _, w := range p.Cluster.Workloads {
		members := countedWith(w)
		if members[0] != w || !slices.ContainsFunc(members, func(m *cluster.Workload) bool { return len(m.Replicas) > 0 && p.Critical(m) }) {
			continue
		}
		critical += len(members)
		if l := p.newLayout(w); p.cluster.NoShortcuts || single(w) || !l.spread() || matters(w) {
			subjects = append(subjects, p.subjectWith(w, l))
		} else {
			p.spare = l
		}
	}
	slices.SortFunc(subjects, byDanger)
	return subjects, critical
}

func single(w *cluster.Workload) bool { return w.Desired == 1 && !w.Unknown && w.Group == nil }

// byDanger lets the others have their turn before a move that keeps being abandoned is tried again.
func byDanger(a, b *subject) int {
	return cmp.Or(
		a.passedOver.Compare(b.passedOver),
		trueFirst(a.layout.onOneNode(), b.layout.onOneNode()),
		trueFirst(a.majorityIn() != "", b.majorityIn() != ""),
		cmp.Compare(b.priority, a.priority),
		cluster.CompareWorkloads(a.Ref, b.Ref),
	)
}

// majorityIn names the node or zone whose loss would cost the subject its majority, or is "".
func (s *subject) majorityIn() string {
	if s.majority == 0 || s.layout.total < s.majority {
		return ""
	}
	for _, level := range s.layout.levels[:2] {
		if domain, count := level.fullest(); len(level.Names) > 1 && s.layout.total-count < s.majority {
			return level.domainName(domain)
		}
	}
	return ""
}

// context is what every sentence about the subject ends with.
func (s *subject) context() string {
	text := ""
	if place := s.majorityIn(); place != "" {
		text = fmt.Sprintf("; the loss of %s would leave it without its majority", place)
	}
	if s.Group != nil {
		text += fmt.Sprintf(" (group %s: %s)", s.Group.Name, s.Group.Why)
	}
	return text
}

func (s *subject) groupName() string {
	if s.Group == nil {
		return ""
	}
	return s.Group.Name
}

func (s *subject) replicas(yield func(replica) bool) {
	for _, member := range s.members {
		for _, pod := range member.Replicas {
			if !yield(replica{pod, member}) {
				return
			}
		}
	}
}

// victims returns a node's replicas in the order in which they are offered up:
// by cost, then the youngest, then by name.
func (p *planner) victims(s *subject, host *cluster.Host) []replica {
	var victims []replica
	primary := map[replica]bool{}
	for r := range s.replicas {
		if p.cluster.HostOf(r.Pod) != host {
			continue
		}
		if last := len(victims) - 1; last >= 0 && p.twins(r, victims[last]) {
			primary[r] = primary[victims[last]]
		} else {
			primary[r] = p.primaryMark(s, r) != ""
		}
		victims = append(victims, r)
	}
	slices.SortFunc(victims, func(a, b replica) int {
		return cmp.Or(trueFirst(!primary[a], !primary[b]), p.byCost(a.Pod, b.Pod), b.Created.Compare(a.Created), cmp.Compare(a.Name, b.Name))
	})
	return victims
}

// byCost puts first the pod whose restart hurts less: one that holds no Lease, then the lowest deletion cost.
func (p *planner) byCost(a, b *cluster.Pod) int {
	return cmp.Or(trueFirst(!p.Cluster.Leads(a, p.Now), !p.Cluster.Leads(b, p.Now)), cmp.Compare(a.DeletionCost, b.DeletionCost))
}

func (p *planner) hasCheaper(s *subject, victim *cluster.Pod) bool {
	for r := range s.replicas {
		if p.byCost(r.Pod, victim) < 0 {
			return true
		}
	}
	return false
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
