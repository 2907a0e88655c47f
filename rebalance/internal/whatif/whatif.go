// Package whatif forecasts what a drain, or the loss of nodes, does to every pod.
// It has no client and no clock: the same cluster and question give the same answer.
//
// A simulator holds the cluster and what is known of it. For each set of nodes in question it
// runs simulations, each of which is one course that the event can take. A simulation records
// facts about the pods that it displaces. report.go sorts those into a Forecast, in the words of messages.go.
package whatif

import (
	"errors"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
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
	if q.Each == zone && !slices.ContainsFunc(hosts, hasZone) {
		return Forecast{}, errors.New("no node has a zone label")
	}

	s := newSimulator(in, q)
	var forecast *Forecast
	if q.Each == "" {
		forecast = s.forecast(hosts)
	} else {
		forecast = s.forecastEach(hosts, q.Each)
	}
	forecast.Event = q.Event
	forecast.With = s.drainer
	for _, host := range hosts {
		forecast.Nodes = append(forecast.Nodes, host.Name)
	}
	forecast.Assumptions = s.assumptions()
	return *forecast, nil
}

func hasZone(host *cluster.Host) bool { return host.Zone() != "" }

// forecastEach takes the nodes one node or zone at a time.
func (s *simulator) forecastEach(hosts []*cluster.Host, kind string) *Forecast {
	targets, hostsOf := groupByTarget(hosts, kind)
	trials := map[string]*Forecast{}
	for _, target := range targets {
		trials[target] = s.forecast(hostsOf[target])
	}
	slices.SortStableFunc(targets, func(a, b string) int { return worstFirst(trials[a], trials[b]) })
	all := &Forecast{}
	for _, target := range targets {
		all.addTrial(target, trials[target])
	}
	all.conclude()
	return all
}

// forecast is the answer for one set of nodes. After a drain the pods stay where it has put them, and the nodes are open again.
func (s *simulator) forecast(hosts []*cluster.Host) *Forecast {
	defer s.cluster.Reopen()
	defer clear(s.replacements)
	start := s.cluster.Checkpoint()
	likely := s.simulate(hosts, course{})
	forecast := likely.report()

	tooEarly := len(likely.startingPods()) > 0
	uncertain := likely.fewChoices && len(forecast.Pending)+len(forecast.Blocked) == 0
	if tooEarly {
		s.cluster.Undo(start)
		early := s.simulate(hosts, course{beforePodsStart: true})
		early.reportOutagesBeyond(likely, forecast)
	}
	if uncertain {
		s.cluster.Undo(start)
		forecast.Unknown = append(forecast.Unknown, s.findWorseCourse(likely)...)
	}
	forecast.conclude()

	if s.event == Lose {
		s.cluster.Undo(start)
		return forecast
	}
	if tooEarly || uncertain {
		s.cluster.Undo(start)
		likely = s.simulate(hosts, course{})
	}
	s.continueFrom(likely)
	return forecast
}

// The order of evictions and the scheduler's choices are not known, so other courses are tried.
const (
	// mostEffort bounds all of them together, in checks of one node for one pod.
	mostEffort    = 100_000
	fewestCourses = 4
	mostCourses   = 200
)

// findWorseCourse returns one problem that some other course has and the likely one has not, or none.
func (s *simulator) findWorseCourse(likely *simulation) []Problem {
	start := s.cluster.Checkpoint()
	defer s.cluster.Undo(start)
	courses := min(max(mostEffort/likely.effort, fewestCourses), mostCourses)
	for seed := 1; seed <= courses; seed++ {
		other := s.simulate(likely.hosts, course{seed: seed})
		problem, found := other.worseThan(likely)
		if found {
			return []Problem{problem}
		}
		s.cluster.Undo(start)
	}
	return nil
}
