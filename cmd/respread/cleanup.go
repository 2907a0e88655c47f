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
	suspender := cleanupSuspender{app: a, cluster: cluster, length: length}
	if length > 0 {
		suspender.by = whoAmI(ctx, cluster)
	}
	// A journal that cannot be written must not keep a pod gated, so the work is done either way.
	_, suspendErr := suspender.suspend(ctx)
	stopRenewing := suspender.keepRenewing(ctx)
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
	longest, err := suspender.suspend(ctx)
	if err != nil {
		return err
	}
	if longest != nil {
		p.Text("Moves are suspended %s.", describeSuspension(*longest))
	}
	p.Text("Cleanup is done.")
	return p.Err()
}

// cleanupSuspender is what --suspend-for does. With no length it does nothing.
type cleanupSuspender struct {
	*app
	cluster *rest.Config
	by      string
	length  time.Duration
}

// keepRenewing keeps the leader still until stop is called, since thousands of costs take minutes to remove.
func (s cleanupSuspender) keepRenewing(ctx context.Context) (stop func()) {
	if s.length == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(s.length / 2):
			}
			if _, err := s.suspend(ctx); err != nil && ctx.Err() == nil {
				s.log.Warn("could not renew the suspension", "error", err)
			}
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

// suspend returns the suspension that then ends last, or nil.
func (s cleanupSuspender) suspend(ctx context.Context) (*state.Suspension, error) {
	if s.length == 0 {
		return nil, nil
	}
	suspension := newSuspension("cleanup", s.by, s.length)
	journal, err := s.changeJournal(ctx, s.cluster, func(j *state.Journal) error { return j.SuspendAtLeast(suspension) })
	return journal.LongestSuspension(suspension.Since), err
}
