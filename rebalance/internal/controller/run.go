// Package controller is the leader-elected loop: plan, check again, move, record.
package controller

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/metrics"
	"github.com/respread/respread/rebalance/internal/permission"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// Options are the settings of one process.
type Options struct {
	Policy planner.Policy
	// Once ends the run when nothing is left to move.
	Once bool
	// DryRun logs the moves, and writes nothing anywhere.
	DryRun bool
	// Pause is the time from the end of one move to the start of the next.
	Pause time.Duration
	// MoveTimeout is how long a replacement may take to become available.
	MoveTimeout time.Duration
	// Interval is the longest time between two looks at the cluster.
	Interval time.Duration
	// Backoff is the first wait after a move that did not help.
	Backoff       time.Duration
	LeaseDuration time.Duration
	// LockNamespace holds the Lease and the journal.
	LockNamespace string
	// Listen is the address for metrics and probes, or "".
	Listen string
	// History is not needed for a dry run.
	History *state.History
	Log     *slog.Logger
}

// DefaultOptions returns those of a respread with no settings, but for History.
func DefaultOptions() Options {
	return Options{
		Policy: planner.DefaultPolicy(), Pause: 30 * time.Second, MoveTimeout: 10 * time.Minute, Interval: 5 * time.Minute,
		Backoff: planner.DefaultBackoff, LeaseDuration: 15 * time.Second, LockNamespace: metav1.NamespaceSystem, Log: slog.Default(),
	}
}

// process is what lasts from one term as the leader to the next.
type process struct {
	Options
	config   *rest.Config
	client   live.Client
	journals journal.Store
	metrics  *metrics.Metrics
	lease    *lease.Lease
	identity string
	cluster  state.Cluster
	noSurge  bool
	pacer    pacer

	// changed is raised whenever there may be something new to do, and urgent too if that should not wait.
	changed, urgent signal
	// journalChanged is set when the journal may differ from the copy at hand.
	journalChanged atomic.Bool
	// hasLed is true once this process has written the journal.
	hasLed bool
	// merged is the ID of the journal's last move that is in the history.
	merged string
}

// Run works until ctx ends, or with Once until nothing is left to move. It returns
// nil once it has tidied up, and an error for a fault or, with Once, a stalled move.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	config = rest.CopyConfig(config)
	// A timeout would cut the watches, and unpacking costs more CPU than all the rest.
	config.Timeout, config.DisableCompression = 0, true
	client, err := live.Connect(config)
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	p := &process{
		Options: options, config: config, client: client,
		journals: journal.Store{Client: client, Namespace: options.LockNamespace, Log: options.Log, Caution: options.MoveTimeout},
		metrics:  metrics.New(), identity: host + "_" + strings.ToLower(rand.Text()[:8]), changed: make(signal, 1), urgent: make(signal, 1),
	}
	if p.lease, err = lease.New(config, p.LockNamespace, p.identity, p.LeaseDuration); err != nil {
		return err
	}
	p.cluster.Server = config.Host

	// Whatever was started below ends with this context.
	running, stop := context.WithCancel(ctx)
	defer stop()
	err = p.run(running)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) || err != nil && errors.Is(err, context.Cause(ctx)) {
		return nil
	}
	return err
}

func (p *process) run(ctx context.Context) error {
	if p.Policy.MovesPerHour == 0 {
		p.Log.Warn("nothing will move, since the limit is 0 moves an hour")
	}
	if !p.DryRun {
		if err := retry.Briefly(ctx, func() error { return p.prepare(ctx) }); err != nil {
			return err
		}
	}
	if p.Listen != "" {
		if err := p.metrics.Serve(ctx, p.Listen, p.Log); err != nil {
			return err
		}
	}
	go p.journals.Watch(ctx, func() {
		p.journalChanged.Store(true)
		p.poke(false)
	})
	if p.DryRun {
		return p.dryRun(ctx)
	}
	for {
		stopMerging := p.mergeWhileStandingBy(ctx)
		err := p.lease.Lead(ctx, p.Once, func(holder string) {
			p.Log.Info("another process holds the Lease", "holder", holder)
		}, func(leading context.Context) error {
			stopMerging()
			return p.lead(leading, ctx)
		})
		stopMerging()
		var held lease.HeldError
		switch {
		case errors.As(err, &held):
			p.Log.Info("leaving the work to the holder of the Lease", "holder", held.Holder)
			return nil
		case !errors.Is(err, lease.ErrLost) || p.Once:
			return err
		}
		p.Log.Warn("lost the Lease", "error", err)
		if !retry.Sleep(ctx, time.Second) {
			return nil
		}
	}
}

// prepare finds out at the start what would otherwise fail in the middle of a move.
func (p *process) prepare(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	if p.noSurge, err = permission.Check(ctx, p.client, p.LockNamespace, p.Policy); err != nil {
		return err
	}
	if p.noSurge && p.Policy.Strategy == state.Auto {
		p.Log.Warn("every move will be an eviction: to start the new pod first, respread needs the RBAC permission to patch pods")
	}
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
	p.cluster.ID = string(system.UID)
	return p.record()
}
