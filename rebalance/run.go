// Package rebalance finds co-located replicas of critical workloads and spreads them.
// Run does so for good; a Snapshot, from Load or ReadDump, shows what it would do.
package rebalance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/respread/respread/rebalance/internal/cleanup"
	"github.com/respread/respread/rebalance/internal/controller"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/state"
)

// Options are the settings of Run.
type Options = controller.Options

// DefaultOptions returns the options of a respread with no settings. Run needs a History too, but for a dry run.
func DefaultOptions() Options { return controller.DefaultOptions() }

// Run stands for election, and as the leader moves replicas until ctx ends, or with
// Once until none is left to move. It returns nil after it has tidied up, and an
// error for a fault or, with Once, a stalled move or a lost Lease.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	switch {
	case options.Log == nil, options.History == nil && !options.DryRun:
		return errors.New("the options need a Log and a History")
	case options.MoveTimeout <= 0, options.Interval <= 0, options.LeaseDuration < time.Second, options.LockNamespace == "":
		return errors.New("the options need a MoveTimeout, an Interval, a LeaseDuration of a second or more and a LockNamespace")
	// Allowing no moves an hour is a way to watch only, but a policy with no strategy was never filled in.
	case !slices.Contains([]state.Strategy{state.Auto, state.Evict, state.Surge}, options.Policy.Strategy):
		return fmt.Errorf("the policy could never move anything, since its strategy is %q: start from DefaultPolicy", options.Policy.Strategy)
	case options.Policy.MovesPerHour < 0, options.Policy.Steer && options.Policy.SteerLimit < 0:
		return errors.New("the policy could never move anything, since its MovesPerHour or SteerLimit is negative")
	case !slices.Contains([]Steering{"", SteerTaints, SteerGate}, options.Policy.SteerWith):
		return fmt.Errorf("the policy's SteerWith is %q, and must be %s or %s", options.Policy.SteerWith, SteerTaints, SteerGate)
	}
	return controller.Run(ctx, config, options)
}

// Cleanup removes every steering taint and scheduling gate, and evicts or hands back every pod that a
// surge has released. It works beside a leader, and keeps the Lease and the journal.
func Cleanup(ctx context.Context, config *rest.Config, lockNamespace string, log *slog.Logger) error {
	journals, err := openJournal(config, lockNamespace, log)
	if err != nil {
		return err
	}
	return cleanup.Run(ctx, journals)
}

// ChangeJournal makes an operator's change, such as a suspension, and returns the journal as it then is.
// It may call change several times. If the journal was lost, it warns and starts a cautious one.
func ChangeJournal(ctx context.Context, config *rest.Config, lockNamespace string, log *slog.Logger, change func(*state.Journal)) (state.Journal, error) {
	journals, err := openJournal(config, lockNamespace, log)
	if err != nil {
		return state.Journal{}, err
	}
	return journals.Change(ctx, change)
}

func openJournal(config *rest.Config, lockNamespace string, log *slog.Logger) (journal.Store, error) {
	client, err := live.Connect(config)
	return journal.Store{Client: client, Namespace: lockNamespace, Log: log, Caution: DefaultOptions().MoveTimeout}, err
}
