// Package scenario describes a cluster state and its one right outcome, and checks respread against it.
package scenario

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/tools"
)

// Scenario is a cluster state and what respread must make of it.
type Scenario struct {
	Name string
	// Since, if set, is the first version of Kubernetes that has what the scenario needs.
	Since string
	// Nodes defaults to n1, n2 and n3 in zone a.
	Nodes []*corev1.Node
	// Objects are created first. Before runs next, ahead of the workloads.
	Objects   []cluster.Object
	Before    func(*World)
	Workloads []Case
	// Prepare runs when the workloads and nodes are there.
	Prepare func(*World)
	Flags   []string

	// Outcomes lists how the moves end. It defaults to "spread" for each eviction.
	Outcomes []string
	// Surges is set when no replica may ever be missing.
	Surges bool
	// Steers, if set, is a regular expression for the nodes that get the steering taint, such as "n1 n2".
	Steers string
	// Then checks more, given the verdict and the log of the second run.
	Then func(w *World, verdict judge.Verdict, second respread.Log)
}

// NoNodes is the Steers of a scenario in which no node may be tainted.
const NoNodes = "^$"

// Case is a workload and its fate. With no fate it must stay where it is.
type Case struct {
	cluster.Workload
	// Evicts names the node of each evicted pod, sorted, each as a regular expression. Each must be one of the original pods.
	Evicts string
	// Ends is a regular expression for the sorted nodes of the Ready pods at the end, such as "n1 n[23]".
	Ends string
	// Held is the reason that stands at the end, and Because a regular expression for part of its detail.
	Held, Because string
	since         string
}

// Since leaves the case out before this version of Kubernetes, whose API server would drop a field that it needs.
func (c Case) Since(first string) Case {
	c.since = first
	return c
}

// Moves returns a workload whose pods on these nodes are evicted.
func Moves(workload cluster.Workload, evicts, ends string) Case {
	return Case{Workload: workload, Evicts: evicts, Ends: ends}
}

// Holds returns a workload that is left alone for a reason.
func Holds(workload cluster.Workload, reason, because string) Case {
	return Case{Workload: workload, Held: reason, Because: because}
}

// Run sets the scenario up in the cluster, runs respread twice, and judges both runs.
func (s Scenario) Run(t *testing.T, c cluster.Cluster) {
	t.Helper()
	if s.Since != "" {
		tools.SkipBefore(t, s.Since, s.Name)
	}
	s.Workloads = slices.DeleteFunc(slices.Clone(s.Workloads), func(c Case) bool { return c.since != "" && !tools.Since(c.since) })
	w := Begin(t, c)
	s.setUp(w)
	w.Watch()

	evictions := 0
	for _, c := range s.Workloads {
		evictions += len(strings.Fields(c.Evicts))
	}
	outcomes, exit := s.Outcomes, 0
	if outcomes == nil {
		outcomes = slices.Repeat([]string{"spread"}, evictions)
	}
	if slices.Contains(outcomes, "stalled") {
		exit = 1
	}
	log := w.Once(exit, s.Flags...)
	verdict := w.Verdict()
	w.ExpectKept(verdict, evictions)
	if got := log.Outcomes(); !slices.Equal(got, outcomes) {
		t.Errorf("moves ended as %v, want %v", got, outcomes)
	}
	if (s.Surges || log.OnlySurged()) && verdict.MostDown > 0 {
		t.Errorf("Ready replicas fell %d below the desired count", verdict.MostDown)
	}
	if got := strings.Join(verdict.Steered, " "); s.Steers != "" && !matchesWhole(s.Steers, got) {
		t.Errorf("steered away from %q, want %q", got, s.Steers)
	}
	for _, c := range s.Workloads {
		c.check(w, verdict, log)
	}
	if t.Failed() {
		return
	}

	second := w.Once(0, s.Flags...)
	w.ExpectKept(w.Verdict(), evictions)
	if moves := second.Records("moving"); len(moves) > 0 {
		t.Errorf("the second run started moves: %+v", moves)
	}
	if s.Then != nil {
		s.Then(w, verdict, second)
	}
}

func (s Scenario) setUp(w *World) {
	w.Create(s.Objects...)
	if s.Before != nil {
		s.Before(w)
	}
	nodes := s.Nodes
	if nodes == nil {
		nodes = cluster.Nodes(3)
	}
	var workloads []cluster.Workload
	for _, c := range s.Workloads {
		workloads = append(workloads, c.Workload)
	}
	w.Build(nodes, workloads...)
	if s.Prepare != nil {
		s.Prepare(w)
	}
}

func (c Case) check(w *World, verdict judge.Verdict, log respread.Log) {
	var from []string
	for _, pod := range verdict.Evicted {
		if pod.App != c.Name || pod.Namespace != c.Meta().Namespace {
			continue
		}
		from = append(from, cluster.Alias(w.Cluster, pod.Node))
		if !pod.Original {
			w.T.Errorf("%s was evicted, though it was itself a replacement", pod.Name)
		}
		if !slices.ContainsFunc(log.Records("moving"), func(r respread.Record) bool { return r.Pod == pod.Name && r.From == pod.Node }) {
			w.T.Errorf("%s was evicted from %s, which the log does not say", pod.Name, pod.Node)
		}
	}
	slices.Sort(from)
	if got := strings.Join(from, " "); !matchesWhole(c.Evicts, got) {
		w.T.Errorf("%s lost pods on %q, want %q", c.Workload, got, c.Evicts)
	}
	w.ExpectLayout(c.Workload, cmp.Or(c.Ends, c.On))
	if c.Held != "" {
		w.ExpectHold(log, c.Workload, c.Held, c.Because)
	}
}
