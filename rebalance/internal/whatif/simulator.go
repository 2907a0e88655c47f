package whatif

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/state"
)

// simulator holds what all simulations for one question share.
type simulator struct {
	in    planner.Input
	event Event
	// drainer is "" for a loss, and onlyPods is nil unless some pods are to stay.
	drainer  Drainer
	onlyPods sets.Set[cluster.Key]
	// cluster is where pods are moved. A simulation leaves it changed, and its caller undoes that.
	cluster *scheduling.Cluster
	// planStopped is why respread would not make the moves from which the forecast starts, or "".
	planStopped string

	// lacksPods is true for a dump that cannot have all the pods of its nodes.
	lacksPods bool
	// podSets has, for each pod, what stops working when too few such pods serve.
	podSets        map[*cluster.Pod][]*podSet
	startup        startup
	controlPlane   cluster.ControlPlane
	lowestPriority int32
	searchOrder    []*cluster.Host
	zones          map[string]zoneHealth

	// earlier is what the drains before this one have used up for good.
	earlier       usage
	followsADrain bool
	// replacements saves the work that the replacements of siblings have in common, for one set of nodes.
	replacements map[replacementKey]*scheduling.Replacement
}

// usage is what evictions have used up.
type usage struct {
	// away counts the healthy pods of each budget that are gone and not replaced.
	away map[*cluster.Budget]int
	// jobFailures counts the pods that each Job has lost, and podFailures how often one pod and its replacements were among them.
	jobFailures map[*cluster.Job]int
	podFailures map[*cluster.Pod]int
}

func newUsage() usage {
	return usage{away: map[*cluster.Budget]int{}, jobFailures: map[*cluster.Job]int{}, podFailures: map[*cluster.Pod]int{}}
}

func (u usage) add(more usage) {
	for budget, count := range more.away {
		u.away[budget] += count
	}
	for job, count := range more.jobFailures {
		u.jobFailures[job] += count
	}
	for pod, count := range more.podFailures {
		u.podFailures[pod] += count
	}
}

// replacementKey is what pods share whose replacements differ only in their volumes.
type replacementKey struct {
	shape  *cluster.Shape
	labels *cluster.Labels
}

func replacementKeyOf(pod *cluster.Pod) replacementKey {
	return replacementKey{shape: pod.Shape, labels: pod.Labels}
}

func newSimulator(in planner.Input, q Question) *simulator {
	s := &simulator{
		in:           in,
		event:        q.Event,
		drainer:      q.drainer(in.Cluster),
		onlyPods:     q.Pods,
		lacksPods:    in.Cluster.LacksPods(),
		controlPlane: in.Cluster.ControlPlane(),
		searchOrder:  searchOrder(in.Cluster.Hosts),
		zones:        countZones(in.Cluster.Hosts),
		earlier:      newUsage(),
		replacements: map[replacementKey]*scheduling.Replacement{},
	}
	if q.AfterPlan {
		var plan planner.Plan
		s.cluster, plan = planner.After(in)
		s.planStopped = plan.Stopped
	} else {
		s.cluster = scheduling.New(in.Cluster)
		s.cluster.Schedulers = in.Policy.SchedulerNames
	}
	for shape := range in.Cluster.ByShape() {
		s.lowestPriority = min(s.lowestPriority, shape.Priority)
	}
	s.startup = findStartup(in.Cluster, in.Now)
	s.findPodSets()
	return s
}

// continueFrom makes a drain the start of the next. Whoever runs an upgrade waits for the
// replacements, and those that had no place get one when the nodes are back.
func (s *simulator) continueFrom(drain *simulation) {
	s.cluster.Reopen()
	drain.schedule()
	s.earlier.add(drain.used)
	s.followsADrain = true
}

// replacementOf needs a pod that is on a node.
func (s *simulator) replacementOf(workload *cluster.Workload, pod *cluster.Pod) *scheduling.Replacement {
	// Each holds a whole decoded pod.
	const mostKept = 4096
	key := replacementKeyOf(pod)
	if s.replacements[key] == nil {
		if len(s.replacements) == mostKept {
			clear(s.replacements)
		}
		s.replacements[key] = s.cluster.Replacement(workload, pod)
	}
	return s.replacements[key].For(pod)
}

// refOf names what a pod belongs to. A pod with no controller stands for itself.
func (s *simulator) refOf(pod *cluster.Pod) state.Workload {
	if workload := s.in.Cluster.WorkloadOf(pod); workload != nil {
		return workload.Ref
	}
	if workload := s.in.Cluster.ReleasedFrom(pod); workload != nil {
		return workload.Ref
	}
	if pod.Owner.Kind == "" {
		return state.Workload{Kind: cluster.Pods.Name, Namespace: pod.Namespace, Name: pod.Name}
	}
	return state.Workload{Kind: pod.Owner.Kind, Namespace: pod.Namespace, Name: pod.Owner.Name}
}
