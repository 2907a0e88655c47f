package nodedrain

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

var tainting = apitest.PatchesNodes.With(state.SteerTaint)

// world is a cluster in a synctest bubble.
type world struct {
	*apitest.Server
	t *testing.T
}

// soleReplicas returns nodes n1 and n2, and Deployments that each have one replica on n1.
func soleReplicas(apps ...string) *clustertest.Cluster {
	c := clustertest.New("n1 n2")
	for _, app := range apps {
		c.Deployment(app, "n1")
	}
	return c
}

func inWorld(t *testing.T, c *clustertest.Cluster, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(&world{Server: apitest.New(c), t: t})
		// The watches need a moment to notice that they have ended.
		time.Sleep(time.Minute)
	})
}

// command is one drain of n1. Set its Options, and break its requests, before it starts.
type command struct {
	Options
	api   *apitest.Connection
	world *world

	interrupt context.CancelFunc
	exited    chan struct{}
	report    Report
	err       error
}

func (w *world) newCommand() *command {
	log := slog.New(slog.NewTextHandler(w.t.Output(), nil))
	return &command{api: w.Connect(), world: w, exited: make(chan struct{}), Options: Options{
		Nodes:         []string{"n1"},
		DryRun:        NoDryRun,
		Parallel:      10,
		Policy:        planner.DefaultPolicy(),
		MoveTimeout:   2 * time.Minute,
		LockNamespace: metav1.NamespaceSystem,
		History:       &state.History{Path: filepath.Join(w.t.TempDir(), "history.db"), Log: log},
		Log:           log,
		Progress:      func(Report) {},
	}}
}

// startFor starts the drain, and lets some time go by.
func (c *command) startFor(d time.Duration) *command {
	// The zero logger keeps client-go quiet.
	ctx, cancel := context.WithCancel(klog.NewContext(c.world.t.Context(), klog.Logger{}))
	c.interrupt = cancel
	go func() {
		defer close(c.exited)
		c.report, c.err = Run(ctx, c.api.Config(), c.Options)
	}()
	c.world.t.Cleanup(func() { <-c.exited })
	time.Sleep(d)
	synctest.Wait()
	return c
}

func (c *command) await() {
	c.world.t.Helper()
	if c.interrupt == nil {
		c.startFor(0)
	}
	select {
	case <-c.exited:
	case <-time.After(20 * time.Minute):
		c.world.t.Fatal("the drain hangs")
	}
}

func (c *command) succeeds() *command {
	c.world.t.Helper()
	c.await()
	if c.err != nil {
		c.world.t.Fatalf("the drain failed: %v", c.err)
	}
	return c
}

func (c *command) failsWith(phrases ...string) *command {
	c.world.t.Helper()
	c.await()
	for _, phrase := range phrases {
		if c.err == nil || !strings.Contains(c.err.Error(), phrase) {
			c.world.t.Fatalf("the drain ended with error %v, want one with %q", c.err, phrase)
		}
	}
	return c
}

// journals has a connection of its own, which no fault of the command's breaks.
func (c *command) journals() journal.Store {
	client := kubernetes.NewForConfigOrDie(c.world.Connect().Config())
	return journal.Store{Client: client, Namespace: c.LockNamespace, Log: c.Log}
}

// kill ends the drain so that nothing more of it reaches the server.
func (c *command) kill() {
	c.api.Fail(apitest.Any, apitest.ErrForbidden)
	c.interrupt()
	c.await()
}

func (w *world) expect(what string, want, got []string) {
	w.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.t.Fatalf("%s after %s (-want +got):\n%s", what, time.Since(clustertest.Now), diff)
	}
}

// expectPods takes all pods, sorted, each as "web n1", perhaps with "released" or "stopping".
func (w *world) expectPods(want ...string) {
	w.t.Helper()
	var got []string
	for _, pod := range apitest.List[*corev1.Pod](w.Server) {
		line := pod.Labels["app"] + " " + pod.Spec.NodeName
		if pod.DeletionTimestamp != nil {
			line += " stopping"
		} else if isReleased(pod) {
			line += " released"
		}
		got = append(got, line)
	}
	slices.Sort(got)
	w.expect("pods", want, got)
}

// expectNodeMarks takes what is on the nodes, each as "n1 cordoned", "n1 annotated" or "n2 tainted".
func (w *world) expectNodeMarks(want ...string) {
	w.t.Helper()
	var got []string
	for _, node := range apitest.List[*corev1.Node](w.Server) {
		if node.Spec.Unschedulable {
			got = append(got, node.Name+" cordoned")
		}
		if metav1.HasAnnotation(node.ObjectMeta, state.DrainAnnotation) {
			got = append(got, node.Name+" annotated")
		}
		if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == state.SteerTaint }) {
			got = append(got, node.Name+" tainted")
		}
	}
	w.expect("marks on nodes", want, got)
}

// expectHistory takes the moves, sorted, each as "web surge spread".
func (c *command) expectHistory(want ...string) {
	c.world.t.Helper()
	clusters, err := c.History.Read()
	if err != nil {
		c.world.t.Fatal(err)
	}
	var got []string
	for _, moves := range clusters {
		for _, move := range moves {
			got = append(got, strings.Join([]string{move.Workload.Name, string(move.Strategy), string(move.Outcome)}, " "))
		}
	}
	slices.Sort(got)
	c.world.expect("the history", want, got)
}

// expectSent takes the names of the objects of the matching requests, sorted.
func (c *command) expectSent(match apitest.Match, want ...string) {
	c.world.t.Helper()
	var got []string
	for _, request := range c.api.Requests(match) {
		got = append(got, request.Name)
	}
	slices.Sort(got)
	c.world.expect("requests", want, got)
}
