package whatif

import (
	"slices"
	"time"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
)

// startup is how the cluster will differ in a moment, when the pods that are starting are Ready.
// A forecast is made for that moment: until then such a pod serves nobody and no budget protects it,
// so a drain would seem harmless that seconds later is not.
type startup struct {
	starting map[*cluster.Pod]bool
	// superseded are the pods that go as soon as their replacements are Ready: those of a surge or a rolling update.
	superseded map[*cluster.Pod]bool
	// healthyGain is how many healthy pods each budget gains by both. It may be negative.
	healthyGain map[*cluster.Budget]int
	// startingUnder has the starting pods that each budget selects.
	startingUnder map[*cluster.Budget][]*cluster.Pod
}

func findStartup(snapshot *cluster.Snapshot, now time.Time) startup {
	s := startup{
		starting:      map[*cluster.Pod]bool{},
		superseded:    map[*cluster.Pod]bool{},
		healthyGain:   map[*cluster.Budget]int{},
		startingUnder: map[*cluster.Budget][]*cluster.Pod{},
	}
	for _, pod := range snapshot.Pods.All() {
		if snapshot.AboutToBeReady(pod, now) {
			s.starting[pod] = true
		}
	}
	for _, workload := range snapshot.Workloads {
		// Beside a leader that alone is Ready, a new pod may never be.
		if len(snapshot.Standbys(workload, now)) > 0 {
			for _, pod := range workload.Replicas {
				delete(s.starting, pod)
			}
		}
		for _, pod := range s.findSuperseded(workload) {
			s.superseded[pod] = true
		}
	}

	for pod := range s.starting {
		for _, budget := range budgetsOf(snapshot, pod) {
			s.healthyGain[budget]++
			s.startingUnder[budget] = append(s.startingUnder[budget], pod)
		}
	}
	for pod := range s.superseded {
		for _, budget := range budgetsOf(snapshot, pod) {
			s.healthyGain[budget]--
		}
	}
	return s
}

// findSuperseded returns the Ready pods that a Deployment will have too many of: first the released ones, then the oldest.
func (s startup) findSuperseded(workload *cluster.Workload) []*cluster.Pod {
	rollsOut := workload.Kind == owner.Deployment && !workload.Paused && workload.HasSeveralRevisions()
	if len(workload.Released) == 0 && !rollsOut {
		return nil
	}
	replicas := slices.SortedFunc(slices.Values(workload.Replicas), cluster.CompareAges)
	var ready []*cluster.Pod
	surplus := -workload.Desired
	for _, pod := range slices.Concat(workload.Released, replicas) {
		if pod.Ready {
			ready = append(ready, pod)
		}
		if pod.Ready || s.starting[pod] {
			surplus++
		}
	}
	return ready[:min(max(surplus, 0), len(ready))]
}

func budgetsOf(snapshot *cluster.Snapshot, pod *cluster.Pod) []*cluster.Budget {
	return snapshot.Namespaces[pod.Namespace].BudgetsOf(pod.Labels.Set)
}

// countsAsStarted reports whether this course takes a pod for Ready that is not yet.
func (s *simulation) countsAsStarted(pod *cluster.Pod) bool {
	return !s.beforePodsStart && s.startup.starting[pod]
}

// countsAsGone reports whether this course takes a pod for gone that still runs.
func (s *simulation) countsAsGone(pod *cluster.Pod) bool {
	return !s.beforePodsStart && s.startup.superseded[pod]
}

// startingPods returns, by name, those on which this simulation depends: they share a workload, a webhook or a budget with a pod that it touched.
func (s *simulation) startingPods() []*cluster.Pod {
	if len(s.startup.starting) == 0 {
		return nil
	}
	var pods []*cluster.Pod
	for _, watched := range s.watchedInOrder {
		for _, pod := range watched.pods {
			if s.startup.starting[pod] {
				pods = append(pods, pod)
			}
		}
	}
	for _, d := range s.displacedInOrder {
		for _, budget := range d.budgets {
			pods = append(pods, s.startup.startingUnder[budget]...)
		}
	}
	slices.SortFunc(pods, comparePods)
	return slices.Compact(pods)
}
