package whatif

import (
	"math/rand/v2"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
)

// course picks one of the ways in which an event can go. The zero value is the likely
// one, in which pods go by name and the scheduler follows its preferences.
type course struct {
	// seed, unless 0, gives another order of evictions and other choices of nodes.
	seed int
	// beforePodsStart has the event happen at once, while the pods that are starting are not Ready.
	beforePodsStart bool
}

// simulation is one course of the event, for one set of nodes.
type simulation struct {
	*simulator
	course
	hosts []*cluster.Host
	// random is nil in the likely course.
	random *rand.Rand

	// displaced has the pods that have to leave their nodes.
	displaced        map[*cluster.Pod]*displacedPod
	displacedInOrder []*displacedPod
	// notEvicted are still on a node that is drained. waiting are gone, and have no replacement on a node.
	notEvicted, waiting []*displacedPod
	used                usage

	// planner is nil unless respread has a part in the drain. webhookGap is why its webhook would have none.
	planner    *planner.Drain
	webhookGap reason.Why

	// watched has the sets of all pods that were touched.
	watched        map[*podSet]*servingCount
	watchedInOrder []*servingCount

	// taintDelays has, for a loss, the seconds until the last dead node of each zone gets the taint
	// that evicts its pods. A zone in which none gets it is left out.
	taintDelays map[string]int
	// controlPlaneFault is zero unless a loss stops the control plane.
	controlPlaneFault controlPlaneFault
	// noNodeReasons saves the work of explaining siblings that all fit nowhere.
	noNodeReasons map[replacementKey]reason.Why

	// cursor is the place in searchOrder at which the last search stopped, and effort counts the checks of a node so far.
	cursor, effort int
	// fewChoices is true if some replacement had few nodes to choose from.
	fewChoices bool
}

// simulate lets the event happen to some nodes, and leaves the cluster as it is then.
func (s *simulator) simulate(hosts []*cluster.Host, course course) *simulation {
	run := &simulation{
		simulator:     s,
		course:        course,
		hosts:         hosts,
		displaced:     map[*cluster.Pod]*displacedPod{},
		used:          newUsage(),
		watched:       map[*podSet]*servingCount{},
		noNodeReasons: map[replacementKey]reason.Why{},
		cursor:        hosts[0].Index,
	}
	if course.seed != 0 {
		run.random = rand.New(rand.NewPCG(uint64(course.seed), 0))
	}
	s.cluster.Reopen()

	var pods []*cluster.Pod
	for _, host := range hosts {
		pods = append(pods, s.cluster.PodsOn(host)...)
	}
	pods = slices.DeleteFunc(pods, s.isLeftAlone)
	slices.SortFunc(pods, comparePods)
	for _, pod := range pods {
		run.watch(pod)
		if !pod.Terminating && !pod.Owner.BindsToNode() && !run.countsAsGone(pod) {
			run.displace(pod)
		}
	}
	if s.event == Drain {
		run.drain(pods)
	} else {
		run.lose(pods)
	}
	return run
}

func (s *simulator) isLeftAlone(pod *cluster.Pod) bool {
	return s.onlyPods != nil && !s.onlyPods.Has(pod.Key) && !pod.Terminating
}

func comparePods(a, b *cluster.Pod) int { return a.Compare(b.Key) }

// remove takes a pod off its node, and has its controller make another.
func (s *simulation) remove(d *displacedPod) {
	if s.serves(d.Pod) {
		s.countAway(d, 1)
	}
	s.cluster.Remove(d.Pod)
	if d.job != nil {
		s.countJobFailure(d)
	}
	if d.surging {
		// Its replacement is waiting already.
		d.surging = false
		return
	}
	if s.isReplaced(d) && d.stuck == notStuck {
		s.waiting = append(s.waiting, d)
	}
}

func (s *simulation) countAway(d *displacedPod, pods int) {
	for _, budget := range d.budgets {
		s.used.away[budget] += pods
	}
}

// serves reports whether a pod, or its replacement, is available at this point of the simulation.
func (s *simulation) serves(pod *cluster.Pod) bool {
	if s.countsAsGone(pod) {
		return false
	}
	if s.countsAsStarted(pod) {
		return s.canRun(pod)
	}
	return s.cluster.Serves(pod) && s.canRun(pod)
}

// canRun reports whether a pod, or its replacement, is on a node on which it can run.
func (s *simulation) canRun(pod *cluster.Pod) bool {
	host := s.cluster.HostOf(pod)
	if host == nil || !s.isUp(host) {
		return false
	}
	d := s.displaced[pod]
	return d == nil || d.stuck == notStuck && !d.cannotRun.Blocks()
}

// isUp reports whether a pod that is bound to a node would start.
func (s *simulation) isUp(host *cluster.Host) bool { return host.Ready && !s.cluster.Dead(host) }

// shuffle does nothing in the likely course.
func (s *simulation) shuffle(pods []*displacedPod) {
	if s.random == nil {
		return
	}
	s.random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
}

// halfTheTime is false in the likely course.
func (s *simulation) halfTheTime() bool { return s.random != nil && s.random.IntN(2) == 0 }
