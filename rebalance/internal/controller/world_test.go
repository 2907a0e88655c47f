package controller

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	"github.com/respread/respread/state"
)

var journaling = apitest.Is("update", "configmaps")

// recording matches the writes of the journal that have a step in them.
func recording(step state.StepName) apitest.Match {
	return journaling.With(fmt.Sprintf(`\"name\":\"%s\"`, step))
}

// touching matches the requests that change a pod or a node.
func touching(r apitest.Request) bool {
	return apitest.Writes(r) && (apitest.Evicts(r) || apitest.PatchesPods(r) || apitest.PatchesNodes(r))
}

// world is a cluster in a synctest bubble, and what an operator can see and do there.
type world struct {
	*apitest.Server
	t        *testing.T
	journals journal.Store
}

// coLocated returns nodes n1 and n2, and Deployments that each have two replicas on n1. They move in the order of their names.
func coLocated(apps ...string) *clustertest.Cluster {
	c := clustertest.New("n1 n2")
	for _, app := range apps {
		c.Deployment(app, "n1 n1")
	}
	return c
}

func inWorld(t *testing.T, c *clustertest.Cluster, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server := apitest.New(c)
		client := kubernetes.NewForConfigOrDie(server.Connect().Config())
		journals := journal.Store{Client: client, Namespace: metav1.NamespaceSystem, Log: slog.New(slog.DiscardHandler)}
		test(&world{Server: server, t: t, journals: journals})
	})
}

// pass lets time go by, and then lets everything come to rest.
func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) journal() state.Journal {
	w.t.Helper()
	j, err := w.journals.Read(w.t.Context())
	w.must(err)
	return j
}

func (w *world) changeJournal(change func(*state.Journal)) {
	if _, err := w.journals.Change(w.t.Context(), change); err != nil {
		w.t.Error(err)
	}
}

// suspend with no length lasts until resume.
func (w *world) suspend(length time.Duration) {
	suspension := state.Suspension{Reason: "freeze", Since: time.Now().UTC()}
	if length > 0 {
		suspension.Until = suspension.Since.Add(length)
	}
	w.changeJournal(func(j *state.Journal) { j.Suspensions = append(j.Suspensions, suspension) })
}

func (w *world) resume() {
	w.changeJournal(func(j *state.Journal) {
		j.Suspensions = nil
		j.Halts = nil
	})
}

func (w *world) journalConfigMap() *corev1.ConfigMap {
	return apitest.List[*corev1.ConfigMap](w.Server)[0]
}

func (w *world) expect(what string, want, got []string) {
	w.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.t.Fatalf("%s after %s (-want +got):\n%s", what, time.Since(clustertest.Now), diff)
	}
}

func describeMoves(moves []state.Move) []string {
	var lines []string
	for _, move := range moves {
		lines = append(lines, fmt.Sprint(move.Workload.Name, " ", move.Outcome))
	}
	return lines
}

// expectMoves takes the journal's ended moves, each as "web spread".
func (w *world) expectMoves(want ...string) {
	w.t.Helper()
	w.expect("moves", want, describeMoves(w.journal().Recent))
}

// expectHolds takes the journal's holds in the order of their names, each as "web suspended".
func (w *world) expectHolds(want ...string) {
	w.t.Helper()
	var got []string
	for _, hold := range w.journal().Holds {
		got = append(got, hold.Workload.Name+" "+hold.Reason)
	}
	slices.Sort(got)
	w.expect("holds", want, got)
}

// expectPods takes the nodes of an app's pods, such as "n1" or "n1 released".
func (w *world) expectPods(app string, want ...string) {
	w.t.Helper()
	var got []string
	for _, pod := range apitest.List[*corev1.Pod](w.Server) {
		switch {
		case pod.Labels["app"] != app || pod.DeletionTimestamp != nil:
		case pod.Labels[state.ReleasedLabel] != "":
			got = append(got, pod.Spec.NodeName+" released")
		default:
			got = append(got, pod.Spec.NodeName)
		}
	}
	slices.Sort(got)
	w.expect("pods of "+app, want, got)
}

func (w *world) expectNoSteeringTaint() {
	w.t.Helper()
	var got []string
	for _, node := range apitest.List[*corev1.Node](w.Server) {
		if slices.ContainsFunc(node.Spec.Taints, isSteeringTaint) {
			got = append(got, node.Name)
		}
	}
	w.expect("tainted nodes", nil, got)
}

// expectEvents takes the Events about one Deployment, oldest first, each as "Normal Moved".
func (w *world) expectEvents(app string, want ...string) {
	w.t.Helper()
	var got []string
	for _, event := range apitest.List[*corev1.Event](w.Server) {
		if event.InvolvedObject.Name == app {
			got = append(got, event.Type+" "+event.Reason)
		}
	}
	w.expect("Events of "+app, want, got)
}

// respread is one process. Set its Options, and break its requests, before it starts.
type respread struct {
	Options
	api *apitest.Connection

	world   *world
	process *process
	webhook http.Handler
	log     lockedBuffer
	cancel  context.CancelFunc
	exited  chan struct{}
	err     error
}

// newRespread has the default settings but two. Its Interval is so long that only a change or a timer starts
// a pass. Its Lease is long too, since the renewals are most of what an hour costs.
func (w *world) newRespread() *respread {
	r := &respread{Options: DefaultOptions(), api: w.Connect(), world: w, exited: make(chan struct{})}
	r.Interval = 24 * time.Hour
	r.LeaseDuration = 10 * time.Minute
	r.Log = slog.New(slog.NewJSONHandler(&r.log, nil))
	r.History = &state.History{Path: filepath.Join(w.t.TempDir(), "history.db"), Log: r.Log}
	return r
}

// newRespreadWithUsualLease is for tests of the Lease itself.
func (w *world) newRespreadWithUsualLease() *respread {
	r := w.newRespread()
	r.LeaseDuration = DefaultOptions().LeaseDuration
	return r
}

func (r *respread) start() *respread {
	t := r.world.t
	t.Helper()
	process, err := newProcess(r.api.Config(), r.Options)
	r.world.must(err)
	r.process = process
	process.serveWebhook = func(_ context.Context, _, _ string, handler http.Handler, _ *slog.Logger) error {
		r.webhook = handler
		return nil
	}
	// The zero logger keeps client-go quiet.
	ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), klog.Logger{}))
	r.cancel = cancel
	go func() {
		defer close(r.exited)
		r.err = process.run(ctx)
	}()
	r.awaitExitAtCleanup()
	synctest.Wait()
	return r
}

func (r *respread) awaitExitAtCleanup() {
	t := r.world.t
	t.Cleanup(func() {
		<-r.exited
		// The watches need a moment to notice.
		r.world.pass(time.Minute)
		if t.Failed() {
			t.Logf("the log of %s:\n%s", r.process.lease.Identity(), r.log.String())
		}
	})
}

func (r *respread) awaitExit() error {
	r.world.t.Helper()
	select {
	case <-r.exited:
	case <-time.After(2 * time.Hour):
		r.world.t.Fatal("respread did not exit")
	}
	return r.err
}

func (r *respread) runOnce() error {
	r.Once = true
	return r.start().awaitExit()
}

// stop is SIGTERM.
func (r *respread) stop() {
	r.world.t.Helper()
	r.cancel()
	r.world.must(r.awaitExit())
}

// crashBefore starts the process, and kills it as it sends a request. Nothing of it reaches the server from then on.
func (r *respread) crashBefore(match apitest.Match) {
	r.world.t.Helper()
	errKilled := errors.New("the process was killed")
	r.api.Before(match, func() error {
		r.api.Fail(apitest.Any, errKilled)
		r.cancel()
		return errKilled
	})
	_ = r.start().awaitExit()
}

func (r *respread) history() []state.Move {
	r.world.t.Helper()
	moves, err := r.History.Read()
	r.world.must(err)
	return moves[r.process.history.cluster]
}

type logLine struct {
	Level, Msg, Workload, Strategy, NoSurge, Error string
}

// logged returns the lines whose message contains a text.
func (r *respread) logged(text string) []logLine {
	r.world.t.Helper()
	var lines []logLine
	for raw := range strings.Lines(r.log.String()) {
		var line logLine
		r.world.must(json.Unmarshal([]byte(raw), &line))
		if strings.Contains(line.Msg, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (r *respread) expectLogged(times int, text string) {
	r.world.t.Helper()
	if got := len(r.logged(text)); got != times {
		r.world.t.Fatalf("it logged %q %d times, want %d", text, got, times)
	}
}

func (r *respread) expectSeries(want ...string) {
	r.world.t.Helper()
	page := httptest.NewRecorder()
	r.process.metrics.Handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, series := range want {
		if !strings.Contains(page.Body.String(), "\n"+series+"\n") {
			r.world.t.Fatalf("/metrics lacks %s", series)
		}
	}
}

func (r *respread) expectNothingTouched() {
	r.world.t.Helper()
	for _, request := range r.api.Requests(touching) {
		r.world.t.Errorf("it sent %s %s %s", request.Verb, request.Resource, request.Name)
	}
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(text []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(text)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
