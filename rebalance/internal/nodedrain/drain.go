// Package nodedrain is `respread drain`. It needs no Lease and no journal.
//
// kubectl's helpers choose and cordon (kubectl.go), the forecast may stop it, and then it works
// in rounds (round.go). In each, the planner judges every pod that is left, departure.go says
// what the drain makes of that, and package drainer carries out the moves.
package nodedrain

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/drainer"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/permission"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/rebalance/internal/wakeup"
	"github.com/respread/respread/rebalance/internal/whatif"
	"github.com/respread/respread/state"
)

// tidyTime is how long the moves may take to hand their pods back. A second Ctrl-C cuts it short.
const tidyTime = 25 * time.Second

// drain is one run of the command. One goroutine calls its methods.
type drain struct {
	Options
	client    live.Client
	cache     *live.Cache
	moves     *drainer.Moves
	leader    *leader
	records   *records
	leftovers *leftovers
	// changed is raised once the cluster or a move has changed.
	changed wakeup.Signal
	noSurge bool

	// report lacks its Pods, which are in departures.
	report     Report
	departures []*departure
}

// Run drains nodes. When ctx ends, it hands back the pods that it has released. The report is valid with an error too.
func Run(ctx context.Context, config *rest.Config, options Options) (Report, error) {
	// The watches outlast ctx, since the moves read them while they tidy up.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	unlink := context.AfterFunc(ctx, stopWatching)
	d, err := connect(watching, config, options)
	if !unlink() {
		return Report{}, ctx.Err()
	}
	if err != nil {
		return Report{}, err
	}

	if d.DryRun == NoDryRun {
		err = d.run(ctx)
	} else {
		err = d.dryRun(ctx)
	}
	return d.currentReport(), err
}

// connect finds the nodes, and starts to follow the cluster. It writes nothing.
func connect(ctx context.Context, config *rest.Config, options Options) (*drain, error) {
	config = rest.CopyConfig(config)
	// A timeout would cut the watches.
	config.Timeout = 0
	// Each move makes one request after another, so Parallel is the limit on the load.
	config.QPS = -1
	client, err := live.Connect(config)
	if err != nil {
		return nil, err
	}
	d := &drain{Options: options, client: client, changed: wakeup.New()}
	if err := d.selectNodes(ctx); err != nil {
		return nil, err
	}
	if err := eviction.CheckSupport(config); err != nil {
		return nil, err
	}
	maySurge, err := permission.MayPatchPods(ctx, client)
	if err != nil {
		return nil, err
	}
	d.noSurge = !maySurge
	if d.noSurge {
		d.Log.Warn("every move will be an eviction: to start the new pod first, you need the RBAC permission to patch pods")
	}
	d.cache, err = live.Watch(ctx, client, d.Log, func(live.Urgency) { d.changed.Raise() })
	if err != nil {
		return nil, err
	}

	d.moves = &drainer.Moves{
		Mover: eviction.Mover{
			Client:             client,
			Log:                d.Log,
			Timeout:            d.MoveTimeout,
			Recorder:           unrecorded{},
			GracePeriodSeconds: d.GracePeriodSeconds,
		},
		Cache:    d.cache,
		Actor:    newActor(),
		Parallel: d.Parallel,
		TidyTime: tidyTime,
		Changed:  d.changed.Raise,
	}
	d.leader = newLeader(client, options)
	d.records = &records{Options: options, client: client, server: config.Host}
	d.leftovers = newLeftovers(d.moves, d.leader, d.Nodes)
	d.report = Report{Nodes: d.Nodes, DryRun: d.DryRun != NoDryRun}
	return d, nil
}

// unrecorded is the eviction.Recorder of a drain. What a killed one leaves is found by its marks.
type unrecorded struct{}

func (unrecorded) Save(context.Context, state.Move) error { return nil }
func (unrecorded) Fence() error                           { return nil }

func newActor() string {
	host, _ := os.Hostname()
	return "drain@" + host + "_" + strings.ToLower(rand.Text()[:8])
}

func (d *drain) run(ctx context.Context) error {
	if err := d.awaitEarlierDrain(ctx); err != nil {
		return err
	}
	if d.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, d.Timeout, fmt.Errorf("the drain did not finish within %s", d.Timeout))
		defer cancel()
	}
	working, stopWorking := context.WithCancel(ctx)
	presence := &presence{client: d.client, log: d.Log, nodes: d.Nodes}

	err := d.work(working, presence)
	if err != nil && ctx.Err() != nil {
		err = whyStopped(ctx)
	}

	stopWorking()
	d.moves.Wait()
	tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
	defer cancel()
	presence.withdraw(tidying)
	d.closeAccounts(tidying)

	failure := d.currentReport().failure()
	d.report.Drained = err == nil && failure == nil
	return errors.Join(err, failure)
}

func (d *drain) work(ctx context.Context, presence *presence) error {
	if err := d.settleLeftovers(ctx); err != nil {
		return err
	}
	if err := d.check(ctx); err != nil {
		return err
	}
	if err := presence.announce(ctx); err != nil {
		return err
	}
	if err := d.cordon(ctx); err != nil {
		return err
	}
	d.report.Cordoned = true
	// Only now can no more pods arrive.
	if err := d.listPods(ctx); err != nil {
		return err
	}
	return d.empty(ctx)
}

func whyStopped(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return context.Cause(ctx)
	}
	return errors.New("the drain was interrupted")
}

// check finds what would make the drain fail, and writes nothing.
func (d *drain) check(ctx context.Context) error {
	pods, warnings, err := d.podsToEvict(ctx)
	if err != nil {
		return err
	}
	forecast, err := d.forecast(ctx, pods)
	if err != nil {
		return err
	}
	d.report.Warnings = warnings
	d.report.Forecast = &forecast
	d.Progress(d.currentReport())
	if d.Anyway {
		return nil
	}
	return objection(forecast)
}

func (d *drain) forecast(ctx context.Context, pods []corev1.Pod) (whatif.Forecast, error) {
	in, err := d.look(ctx)
	if err != nil {
		return whatif.Forecast{}, err
	}
	// The cache has no Jobs, and the forecast must say which would fail.
	listed, err := live.List(ctx, d.client, nil)
	if err != nil {
		return whatif.Forecast{}, err
	}
	in.Cluster = listed.Snapshot()
	question := whatif.Question{Event: whatif.Drain, Targets: d.Nodes, With: whatif.WithRespread, Pods: sets.New[cluster.Key]()}
	for i := range pods {
		question.Pods.Insert(cluster.KeyOf(&pods[i]))
	}
	return whatif.Ask(in, question)
}

// look returns the cluster as it is now. It outlasts the API server's passing faults.
func (d *drain) look(ctx context.Context) (planner.Input, error) {
	in := planner.Input{Policy: d.Policy, NoSurge: d.noSurge, Backoff: d.Backoff}
	err := retry.Briefly(ctx, func() (err error) {
		in.Cluster, err = d.cache.Snapshot()
		return err
	})
	if err != nil {
		return planner.Input{}, err
	}
	d.leader.refreshIfOld(ctx)
	in.Journal = d.leader.journal
	// There may be no journal, and the planner must know of the surges whose pods a quota still counts.
	in.Journal.Recent = slices.Concat(in.Journal.Recent, d.report.Moves)
	in.Now = time.Now()
	return in, nil
}

func (d *drain) currentReport() Report {
	report := d.report
	for _, departure := range d.departures {
		report.Pods = append(report.Pods, departure.PodReport)
	}
	return report
}
