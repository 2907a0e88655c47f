// Package drains_test compares the forecasts of what-if with real drains.
package drains_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/scenario"
)

// longestDrain allows for the Job controller, which waits 10 s after a failure, and twice as long after each further one.
const longestDrain = 5 * time.Minute

// plane serves the tests in turn.
var plane *played.Cluster

func TestMain(m *testing.M) {
	var err error
	if plane, err = played.Start(context.Background(), controlplane.Options{}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer plane.Stop()
	m.Run()
}

// setup is a cluster, and the nodes to drain.
type setup struct {
	nodes     []*corev1.Node
	objects   []cluster.Object
	workloads []cluster.Workload
	jobs      []job
	// budgets are made once the pods run, so that their first status counts them all.
	budgets []cluster.Object
	drained []string
	with    drainer
}

// outcome names a workload once if it goes down, a Job once if it fails, and once for each pod that is Pending or blocked.
type outcome struct {
	Down, Pending, Blocked, FailedJobs []string
	Preempts                           bool
}

func (o outcome) sorted() outcome {
	for _, list := range [][]string{o.Down, o.Pending, o.Blocked, o.FailedJobs} {
		slices.Sort(list)
	}
	return o
}

// stuck reports whether the drain blocks or leaves a pod Pending.
func (o outcome) stuck() bool { return len(o.Pending)+len(o.Blocked) > 0 }

func (o outcome) harmless() bool {
	return !o.stuck() && !o.Preempts && len(o.Down) == 0 && len(o.FailedJobs) == 0
}

type forecast struct {
	outcome
	safe, unsure bool
	text         string
}

// compare builds the cluster, asks respread, and then drains.
func compare(t *testing.T, s setup) (forecast, outcome) {
	t.Helper()
	w := scenario.Begin(t, plane)
	w.Allow(longestDrain)
	w.Create(s.objects...)
	for _, j := range s.jobs {
		j.place(w)
	}
	w.Build(s.nodes, s.workloads...)
	w.Create(s.budgets...)
	d := &drain{World: w, with: s.with, nodes: s.drained, workloads: s.workloads, jobs: s.jobs}
	d.awaitRest()
	if s.with == withWebhook {
		d.startWebhook()
	}
	predicted := ask(w, s.drained, s.with)
	return predicted, d.run(predicted)
}

func ask(w *scenario.World, nodes []string, with drainer) forecast {
	args := append([]string{"what-if", "drain", "-o", "json"}, nodes...)
	// It must find out by itself whether the webhook is installed.
	if with == withRespread {
		args = append(args, "--with", string(with))
	}
	result, err := plane.Command().Run(w.Ctx, args...)
	w.Must(err)
	var answer struct {
		Safe                                  bool
		With                                  drainer
		Down, Pending, Blocked, Lost, Unknown []struct {
			Workload struct{ Name string }
			Reason   string
		}
	}
	if err := json.Unmarshal([]byte(result.Stdout), &answer); err != nil || result.Exit > 1 || answer.Safe != (result.Exit == 0) {
		w.T.Fatalf("respread exited with %d (%v):\n%s%s", result.Exit, err, result.Stdout, result.Log)
	}
	if answer.With != with {
		w.T.Fatalf("the forecast is for a drain with %s, want %s", answer.With, with)
	}
	requests, err := w.Requests(w.Ctx)
	w.Must(err)
	// The webhook's leader writes under the same account.
	if len(requests) > 0 && with != withWebhook {
		w.T.Fatalf("respread wrote to the cluster: %v", requests)
	}
	f := forecast{safe: answer.Safe, unsure: len(answer.Unknown) > 0, text: result.Stdout}
	for _, item := range answer.Down {
		f.Down = append(f.Down, item.Workload.Name)
	}
	for _, item := range answer.Blocked {
		f.Blocked = append(f.Blocked, item.Workload.Name)
	}
	for _, item := range answer.Lost {
		if item.Reason == "job-fails" && !slices.Contains(f.FailedJobs, item.Workload.Name) {
			f.FailedJobs = append(f.FailedJobs, item.Workload.Name)
		}
	}
	for _, item := range answer.Pending {
		if item.Reason == "preempts" {
			f.Preempts = true
		} else {
			f.Pending = append(f.Pending, item.Workload.Name)
		}
	}
	f.outcome = f.sorted()
	return f
}
