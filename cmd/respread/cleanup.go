package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

func newCleanupCommand(a *app) *cobra.Command {
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Undo what an interrupted move left in the cluster",
		Long: `Cleanup removes steering taints from nodes and respread's scheduling gate from
pods, and settles pods that a surge released from their ReplicaSet. It gives a
running leader time to end its move, and keeps the Lease and the journal.`,
		Example: `  respread cleanup

  # Before uninstalling: keep the leader from starting another move meanwhile
  respread cleanup --suspend-for 5m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.cleanup(cmd.Context(), length, render.NewPrinter(cmd.OutOrStdout()))
		},
	}
	cmd.Flags().Func("suspend-for", "Stop new moves first, and for this `duration` afterwards", setPeriod(&length))
	return cmd
}

func (a *app) cleanup(ctx context.Context, length time.Duration, p *render.Printer) error {
	var journal state.Journal
	suspend := func() (err error) {
		if length > 0 {
			journal, err = a.changeJournal(ctx, func(j *state.Journal) { j.SuspendAtLeast(*newSuspension("cleanup", length)) })
		}
		return err
	}
	// A journal that cannot be written must not keep a pod gated.
	unsuspended := suspend()
	cluster, err := a.connect(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(unsuspended, rebalance.Cleanup(ctx, cluster, a.settings.LockNamespace, a.log)); err != nil {
		return err
	}
	// The time counts from the end too, however long the work took.
	if err := suspend(); err != nil {
		return err
	}
	if length > 0 {
		p.Text("Moves are suspended %s.", describeSuspension(&journal.Suspensions[0]))
	}
	p.Text("Cleanup is done.")
	return p.Err()
}
