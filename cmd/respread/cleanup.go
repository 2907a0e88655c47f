package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

func newCleanupCommand(a *app) *cobra.Command {
	var length time.Duration
	var gatePolicy string
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Undo what an interrupted move left in the cluster",
		Long: `Cleanup removes steering taints from nodes and respread's scheduling gate from
pods, settles pods that a surge released from their ReplicaSet, and removes the
deletion costs that respread set. It gives a running leader time to end its
move, and keeps the Lease and the journal.`,
		Example: `  respread cleanup

  # Before uninstalling: keep the leader from starting another move meanwhile
  respread cleanup --suspend-for 5m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.cleanup(cmd.Context(), length, gatePolicy, render.NewPrinter(cmd.OutOrStdout()))
		},
	}
	cmd.Flags().Func("suspend-for", "Stop new moves first, and for this `duration` afterwards", setPeriod(&length))
	cmd.Flags().StringVar(&gatePolicy, "delete-gate-policy", "", "Also delete the gate's MutatingAdmissionPolicy of this `name`, and its binding")
	return cmd
}

func (a *app) cleanup(ctx context.Context, length time.Duration, gatePolicy string, p *render.Printer) error {
	cluster, err := a.connect(ctx)
	if err != nil {
		return err
	}
	// A journal that cannot be written must not keep a pod gated, so the work is done either way.
	_, suspendErr := a.suspendForCleanup(ctx, cluster, length)
	stopRenewing := a.renewSuspension(ctx, cluster, length)
	cleanupErr := rebalance.Cleanup(ctx, cluster, a.settings.LockNamespace, a.log)
	stopRenewing()
	if err := errors.Join(suspendErr, cleanupErr); err != nil {
		return err
	}
	if gatePolicy != "" {
		if err := rebalance.DeleteGatePolicy(ctx, cluster, gatePolicy); err != nil {
			return err
		}
	}
	// The time counts from the end too, however long the work took.
	longest, err := a.suspendForCleanup(ctx, cluster, length)
	if err != nil {
		return err
	}
	if longest != nil {
		p.Text("Moves are suspended %s.", describeSuspension(*longest))
	}
	p.Text("Cleanup is done.")
	return p.Err()
}

// renewSuspension keeps the leader still until stop is called, since thousands of costs take minutes to remove.
func (a *app) renewSuspension(ctx context.Context, cluster *rest.Config, length time.Duration) (stop func()) {
	if length == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(length / 2):
			}
			if _, err := a.suspendForCleanup(ctx, cluster, length); err != nil && ctx.Err() == nil {
				a.log.Warn("could not renew the suspension", "error", err)
			}
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

// suspendForCleanup returns the suspension that then ends last. With no length it does nothing.
func (a *app) suspendForCleanup(ctx context.Context, cluster *rest.Config, length time.Duration) (*state.Suspension, error) {
	if length == 0 {
		return nil, nil
	}
	suspension := newSuspension("cleanup", whoAmI(ctx, cluster), length)
	journal, err := a.changeJournal(ctx, cluster, func(j *state.Journal) error { return j.SuspendAtLeast(suspension) })
	return journal.LongestSuspension(suspension.Since), err
}
