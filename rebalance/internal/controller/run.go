// Package controller is the loop of `respread run`. It knows no rule of what may move: the planner does.
//
// A process (run.go) stands for election (election.go). While it holds the Lease it is a leader
// (leader.go), which makes one pass (pass.go) after another. Each concern of a pass has one owner:
//
//	loop           when the next pass starts, and what follows a failed one
//	sharedJournal  this process's copy of the journal, and its fenced writes
//	view           the cached cluster, the plan that is kept for it, and their check against the API server
//	leftovers      the taints, scheduling gates and released pods that earlier moves left
//	moves          starting, stepping and ending moves, each of which is a flight
//	spacing        how long the next move must wait after the last
//	requests       what people have asked for with `move` or `run --once KIND/NAME`, through a sender
//	drainMoves     the surges for the evictions that the webhook (webhook.go) holds
//	costWriter     the deletion costs that order a scale-down
//	publisher      what a pass tells the log, the metrics, the journal and the Events
//
// One goroutine makes all passes, so none of these needs a lock but costWriter and drainMoves,
// which work in goroutines of their own. No pass waits for a pod.
package controller

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/metrics"
	"github.com/respread/respread/rebalance/internal/permission"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/rebalance/internal/wakeup"
	"github.com/respread/respread/rebalance/internal/webhook"
	"github.com/respread/respread/state"
)

// process holds what lasts for a whole run, whether it leads or stands by.
type process struct {
	Options
	config  *rest.Config
	client  live.Client
	lease   *lease.Lease
	journal *sharedJournal
	history *historyWriter
	metrics *metrics.Metrics
	loop    *loop
	// lacks is what the account may not do.
	lacks permission.Lacks
	// sender is nil unless this process has a request of its own. As a leader it then does nothing else.
	sender *sender

	// serveWebhook is webhook.Serve, unless a test has no network.
	serveWebhook func(ctx context.Context, address, certDir string, handler http.Handler, log *slog.Logger) error
	// lastingCache is nil unless the webhook has this process follow the cluster while it stands by too.
	lastingCache *live.Cache
	// These tell drainMoves of changes. The first is raised for the journal too.
	drainMovesChanged, drainsClusterChanged wakeup.Signal
	drainsJournalOutdated                   atomic.Bool
}

// Run works until ctx ends, or with Once until nothing is left to move. It returns
// nil once it has tidied up, and an error for a fault or, with Once, a stalled move.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	p, err := newProcess(config, options)
	if err != nil {
		return err
	}
	return p.run(ctx)
}

func newProcess(config *rest.Config, options Options) (*process, error) {
	config = rest.CopyConfig(config)
	// A timeout would cut the watches.
	config.Timeout = 0
	// Unpacking costs more CPU than all the rest.
	config.DisableCompression = true
	client, err := live.Connect(config)
	if err != nil {
		return nil, err
	}
	claim, err := lease.New(config, options.LockNamespace, newIdentity(), options.LeaseDuration)
	if err != nil {
		return nil, err
	}

	p := &process{Options: options, config: config, client: client, lease: claim, metrics: metrics.New()}
	p.history = &historyWriter{file: options.History, cluster: state.Cluster{Server: config.Host}}
	p.journal = &sharedJournal{
		store:   journal.Store{Client: client, Namespace: options.LockNamespace, Log: options.Log, Caution: options.MoveTimeout},
		lease:   claim,
		history: p.history,
		sign:    p.signJournal,
	}
	p.loop = newLoop(options, p.metrics)
	p.serveWebhook = webhook.Serve
	p.drainMovesChanged = wakeup.New()
	p.drainsClusterChanged = wakeup.New()
	return p, nil
}

// newIdentity names this process in the Lease and the journal. Two processes on one host get different names.
func newIdentity() string {
	host, _ := os.Hostname()
	return host + "_" + strings.ToLower(rand.Text()[:8])
}

// run returns nil for an error that only comes from being told to stop.
func (p *process) run(ctx context.Context) error {
	// The goroutines that work starts end with this context.
	running, stop := context.WithCancel(ctx)
	defer stop()
	err := p.work(running)
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}

func (p *process) work(ctx context.Context) error {
	if p.Policy.MovesPerHour == 0 {
		p.Log.Warn("nothing will move, since the limit is 0 moves an hour")
	}
	if !p.DryRun {
		if err := retry.Briefly(ctx, func() error { return p.prepare(ctx) }); err != nil {
			return err
		}
	}
	if p.lacks.Surge && p.Policy.Strategy == state.Auto {
		p.Log.Warn("every move will be an eviction: to start the new pod first, respread needs the RBAC permission to patch pods")
	}
	p.metrics.SetReady(!p.hasWebhook() || p.DryRun)
	if p.Listen != "" {
		if err := p.metrics.Serve(ctx, p.Listen, p.Log); err != nil {
			return err
		}
	}
	go p.journal.watch(ctx, func() {
		p.drainsJournalOutdated.Store(true)
		p.drainMovesChanged.Raise()
		p.loop.noteChange(live.Routine)
	})
	if p.hasWebhook() {
		stopped, err := p.startWebhook(ctx)
		if err != nil {
			return err
		}
		defer awaitIfTerminated(ctx, stopped)
	}

	if p.DryRun {
		return p.dryRun(ctx)
	}
	return p.standForElection(ctx)
}

func (p *process) leadsOnlyForItsRequest() bool { return p.sender != nil }

// noteChange tells the passes and the drain moves of a change in the cluster. Any goroutine may call it, and it never blocks.
func (p *process) noteChange(urgency live.Urgency) {
	p.loop.noteChange(urgency)
	p.drainsClusterChanged.Raise()
}

// followCluster returns a cache that is current until ctx ends, or longer.
func (p *process) followCluster(ctx context.Context) (*live.Cache, error) {
	if p.lastingCache != nil {
		return p.lastingCache, nil
	}
	return live.Watch(ctx, p.client, p.Log, p.noteChange)
}

// prepare finds out at the start what would otherwise fail in the middle of a move.
func (p *process) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	lacks, err := permission.Check(ctx, p.client, p.LockNamespace, p.Policy)
	if err != nil {
		return err
	}
	p.lacks = lacks
	if err := eviction.CheckSupport(p.config); err != nil {
		return err
	}
	if p.Policy.Gates() {
		if err := eviction.CheckGateSupport(ctx, p.client); err != nil {
			return err
		}
	}
	system, err := p.client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("identify the cluster: %w", err)
	}
	p.history.cluster.ID = string(system.UID)
	return p.history.checkWritable()
}

// signJournal names this process as the leader, and publishes its settings.
func (p *process) signJournal(j *state.Journal) error {
	if p.LimitsUnread && j.Settings != nil && j.Settings.Pod != nil {
		return errors.New("the installed respread has limits that could not be read at the start: start again, to keep to them")
	}
	j.Leader = p.lease.Identity()
	if p.hasWebhook() {
		j.WebhookLeader = j.Leader
	} else {
		j.WebhookLeader = ""
		j.HeldEvictions = nil
	}
	if p.Publish != nil {
		j.Publish(*p.Publish, j.Leader, p.lacks.Surge)
	}
	return nil
}

func (p *process) newMover(recorder eviction.Recorder) *eviction.Mover {
	return &eviction.Mover{Client: p.client, Log: p.Log, Timeout: p.MoveTimeout, Recorder: recorder}
}
