// Package whatif forecasts what a drain, or the loss of nodes, does to every pod.
// It has no client and no clock: the same cluster and question give the same answer.
package whatif

import (
	"errors"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/scheduling"
)

// Ask answers a question. It is an error if a target matches no node.
func Ask(in planner.Input, q Question) (Forecast, error) {
	if err := q.Validate(); err != nil {
		return Forecast{}, err
	}
	hosts, err := q.hosts(in.Cluster.Hosts)
	if err != nil {
		return Forecast{}, err
	}
	w := newWorld(in, q)
	var forecast *Forecast
	if q.Each == "" {
		forecast = w.try(hosts)
	} else if forecast, err = w.tryEach(hosts, q.Each); err != nil {
		return Forecast{}, err
	}
	forecast.Event = q.Event
	for _, host := range hosts {
		forecast.Nodes = append(forecast.Nodes, host.Name)
	}
	forecast.Assumptions = []string{"An autoscaler may add a node, which is not counted. Where room is tight, the scheduler's choices decide."}
	if q.Event == Lose {
		forecast.Assumptions = append(forecast.Assumptions, "Times follow Kubernetes' defaults, for nodes that stay dead and are not deleted.")
	}
	return *forecast, nil
}

func (w *world) tryEach(hosts []*cluster.Host, kind string) (*Forecast, error) {
	targets, members := split(hosts, kind)
	if len(members[zone+"/"+noZone]) == len(hosts) {
		return nil, errors.New("no node has a zone label")
	}
	trials := map[string]*Forecast{}
	for _, target := range targets {
		trials[target] = w.try(members[target])
	}
	slices.SortStableFunc(targets, func(a, b string) int { return worstFirst(trials[a], trials[b]) })
	all := &Forecast{}
	for _, target := range targets {
		all.add(target, trials[target])
	}
	all.conclude()
	return all, nil
}

// The order of evictions and the scheduler's choices are not known, so a trial is played again with others.
const (
	// replayEffort bounds all of a trial's replays, in checks of one node for one pod.
	replayEffort           = 100_000
	fewestPlays, mostPlays = 4, 200
)

// try forecasts the event for some nodes. After a drain the pods stay where it has put them, and the nodes are open again.
func (w *world) try(hosts []*cluster.Host) *Forecast {
	defer w.Reopen()
	start := w.Checkpoint()
	likely := w.play(hosts, 0)
	forecast := likely.report()
	if likely.tight && len(forecast.Pending)+len(forecast.Blocked) == 0 {
		for n := range min(max(replayEffort/likely.effort, fewestPlays), mostPlays) {
			w.Undo(start)
			if risk := w.play(hosts, n+1).worseThan(likely); risk != nil {
				forecast.Unknown = append(forecast.Unknown, *risk)
				break
			}
		}
		w.Undo(start)
		likely = w.play(hosts, 0)
	}
	if w.event == Drain {
		w.keep(likely)
	} else {
		w.Undo(start)
	}
	forecast.conclude()
	return forecast
}

// world is the cluster on paper, with what all trials share.
type world struct {
	*scheduling.Cluster
	in    planner.Input
	event Event
	// owners has the workload of each shape of pod that has one.
	owners map[*cluster.Shape]*cluster.Workload
	// duties has, for each pod, what stops working when too few such pods serve.
	duties map[*cluster.Pod][]*duty
	// spent is what earlier drains have taken from each budget for good.
	spent map[*cluster.Budget]int
	// models saves the work that siblings' replacements have in common.
	models         map[siblings]*scheduling.Replacement
	lowestPriority int32
}

// siblings is what pods share whose replacements differ only in their volumes.
type siblings struct {
	shape  *cluster.Shape
	labels *cluster.Labels
}

func newWorld(in planner.Input, q Question) *world {
	w := &world{
		in: in, event: q.Event, owners: map[*cluster.Shape]*cluster.Workload{},
		spent: map[*cluster.Budget]int{}, models: map[siblings]*scheduling.Replacement{},
	}
	if q.AfterPlan {
		w.Cluster = planner.After(in)
	} else {
		w.Cluster = scheduling.New(in.Cluster)
		w.Schedulers = in.Policy.SchedulerNames
	}
	for _, workload := range w.Workloads {
		for _, pod := range workload.Replicas {
			w.owners[pod.Shape] = workload
		}
	}
	for shape := range w.ByShape {
		w.lowestPriority = min(w.lowestPriority, shape.Priority)
	}
	w.findDuties()
	return w
}

// keep makes a drain the start of the next. Whoever runs an upgrade waits for the
// replacements, and those that had no place get one when the nodes are back.
func (w *world) keep(p *play) {
	w.Reopen()
	p.schedule()
	for budget, count := range p.spent {
		w.spent[budget] += count
	}
}

// replacement returns that of a pod which is on a node.
func (w *world) replacement(workload *cluster.Workload, pod *cluster.Pod) *scheduling.Replacement {
	// A model holds a whole decoded pod.
	const mostModels = 4096
	key := siblings{pod.Shape, pod.Labels}
	if w.models[key] == nil {
		if len(w.models) == mostModels {
			clear(w.models)
		}
		w.models[key] = w.Replacement(workload, pod)
	}
	return w.models[key].For(pod)
}
