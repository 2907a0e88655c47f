// Package rebalance finds co-located replicas of critical workloads and spreads them.
// Run does so for good; a Snapshot, from Load or ReadDump, shows what it would do.
package rebalance

import (
	"context"
	"log/slog"

	"k8s.io/client-go/rest"

	"github.com/respread/respread/rebalance/internal/cleanup"
	"github.com/respread/respread/rebalance/internal/controller"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/state"
)

// Options are the settings of Run, which takes them as valid: the command checks each as it reads it.
type Options = controller.Options

// DefaultOptions returns the options of a respread with no settings. Run needs a History too, but for a dry run.
func DefaultOptions() Options { return controller.DefaultOptions() }

// Run stands for election, and as the leader moves replicas until ctx ends, or with
// Once until none is left to move. It returns nil after it has tidied up, and an
// error for a fault or, with Once, a stalled move or a lost Lease.
func Run(ctx context.Context, config *rest.Config, options Options) error {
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
