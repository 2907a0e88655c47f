package whatif

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// podSet is something that works only while enough of its pods serve: a workload, a group of them, or the Service of some webhooks.
type podSet struct {
	pods []*cluster.Pod
	// standbys are not Ready, and one of them will be once the leader is gone.
	standbys []*cluster.Pod
	// majority is how many it needs, or 0 if one will do.
	majority int
	// group names a group of several workloads.
	group string
	// webhooks names those that the pods answer for.
	webhooks []string
	// previews is true if the workload has other pods too, to which its Service sends nothing.
	previews bool
}

func (s *simulator) findPodSets() {
	s.podSets = map[*cluster.Pod][]*podSet{}
	for unit := range s.in.Cluster.Units() {
		s.addPodSet(s.podSetOf(unit))
	}
	byService := map[cluster.Key]*podSet{}
	for _, hook := range s.in.Cluster.Webhooks {
		set := byService[hook.Service]
		if set == nil {
			pods, _ := s.cluster.Backends(hook.Service)
			set = &podSet{pods: pods}
			byService[hook.Service] = set
			s.addPodSet(set)
		}
		if !slices.Contains(set.webhooks, hook.Name) {
			set.webhooks = append(set.webhooks, hook.Name)
		}
	}
}

func (s *simulator) podSetOf(unit cluster.Unit) *podSet {
	snapshot := s.in.Cluster
	set := &podSet{majority: snapshot.Majority(unit.First()), group: unit.GroupName()}
	for _, member := range unit.Members {
		if member.Deleting {
			continue
		}
		targets := snapshot.TrafficTargets(member)
		set.pods = append(set.pods, targets...)
		set.standbys = append(set.standbys, snapshot.Standbys(member, s.in.Now)...)
		if len(targets) < len(member.Replicas) {
			set.previews = true
		}
	}
	return set
}

func (s *simulator) addPodSet(set *podSet) {
	for _, pod := range set.pods {
		s.podSets[pod] = append(s.podSets[pod], set)
	}
}

// servingCount is how many pods of a set serve before the event, and at its worst moment.
type servingCount struct {
	*podSet
	before, lowest int
	// first is the first of its pods that the event touched.
	first *cluster.Pod
}

// watch must be called before a pod stops serving, and recount afterwards.
func (s *simulation) watch(pod *cluster.Pod) {
	for _, set := range s.podSets[pod] {
		if s.watched[set] != nil {
			continue
		}
		serving := s.countServing(set)
		count := &servingCount{podSet: set, before: serving, lowest: serving, first: pod}
		s.watched[set] = count
		s.watchedInOrder = append(s.watchedInOrder, count)
	}
}

// recount notes how many pods serve now in the sets of these pods.
func (s *simulation) recount(pods []*cluster.Pod) {
	done := map[*podSet]bool{}
	for _, pod := range pods {
		for _, set := range s.podSets[pod] {
			if done[set] {
				continue
			}
			done[set] = true
			count := s.watched[set]
			count.lowest = min(count.lowest, s.countServing(set))
		}
	}
}

func (s *simulation) countServing(set *podSet) int {
	serving := 0
	for _, pod := range set.pods {
		if s.serves(pod) {
			serving++
		}
	}
	return serving
}

// needed is how many pods keep the set as good as it was.
func (c *servingCount) needed() int {
	if c.before < c.majority {
		return 1
	}
	return max(1, c.majority)
}

// goesDown reports whether the event stops something that worked.
func (c *servingCount) goesDown() bool { return c.before > 0 && c.lowest < c.needed() }

// takesDown reports whether this simulation stops a set that worked.
func (s *simulation) takesDown(set *podSet) bool {
	count := s.watched[set]
	return count != nil && count.goesDown()
}

// recovery says whether and when a set that went down works again.
type recovery struct {
	happens bool
	// byStandby is true if it needs no new pod.
	byStandby bool
	// afterSeconds is when enough replacements are created.
	afterSeconds int
}

func (s *simulation) recoveryOf(count *servingCount) recovery {
	// A standby needs the API server to take the Lease.
	if slices.ContainsFunc(count.standbys, s.isUntouched) && !s.controlPlaneFault.exists() {
		return recovery{happens: true, byStandby: true}
	}
	var delays []int
	for _, pod := range count.pods {
		willServe := s.serves(pod) || s.startup.starting[pod] && s.canRun(pod)
		if willServe {
			delays = append(delays, s.secondsUntilReplaced(pod))
		}
	}
	if len(delays) < count.needed() {
		return recovery{}
	}
	slices.Sort(delays)
	return recovery{happens: true, afterSeconds: delays[count.needed()-1]}
}

func (s *simulation) isUntouched(pod *cluster.Pod) bool { return s.displaced[pod] == nil }
