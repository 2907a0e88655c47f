package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

func newRunCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [KIND/NAME]",
		Short: "Move co-located replicas apart, one at a time",
		Long: `Run watches the cluster and moves co-located replicas apart, one at a time. Of
several processes, only the one that holds the Lease acts.

It exits 0 when it is told to stop, and with --once when nothing is left to move
or another process holds the Lease. It exits 1 on a fault, and with --once when
a move stalls or the Lease is lost.`,
		Example: `  # Log the moves without making them
  respread run --once --dry-run

  # Move until nothing is left to do
  respread run --once

  # Spread one workload
  respread run --once deploy/coredns -n kube-system

  # Keep watch over one more namespace, and move only at night
  respread run --critical-namespaces ingress --windows "22:00-06:00 Europe/Berlin"`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return a.run(cmd, args) },
	}
	config.AddFlags(cmd, config.Policy, config.Run)
	return cmd
}

func (a *app) run(cmd *cobra.Command, args []string) error {
	ctx, s := cmd.Context(), a.settings
	switch {
	case len(args) > 0 && !s.Once:
		return fmt.Errorf("run takes a workload, here %q, only with --once", args[0])
	case len(args) == 0 && *a.kube.Namespace != "":
		// To ignore it would evict pods outside the namespace that the user meant.
		return errors.New("run works on the whole cluster and takes no --namespace but with a workload; see --only-namespaces, --critical-namespaces and --lock-namespace")
	case s.State == "" && !s.DryRun:
		return errors.New("there is no home directory to keep the history in: give --state FILE")
	}
	// Collecting garbage sooner saves memory. It costs little, and least in the loop, which makes little garbage once it has read the cluster.
	if os.Getenv("GOGC") == "" {
		percent := 35
		if s.Once {
			percent = 50
		}
		debug.SetGCPercent(percent)
	}
	cluster, err := a.connect(ctx)
	if err == nil && len(args) > 0 {
		s.Policy.Only, err = a.onlyWorkload(cmd, args)
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // being told to stop is no fault
	}
	if err != nil {
		return err
	}
	s.Log, s.History = a.log, &state.History{Path: s.State, MaxAge: s.HistoryMaxAge, MaxMoves: s.HistoryMaxMoves, Log: a.log}
	return rebalance.Run(ctx, cluster, s.Options)
}

// onlyWorkload finds the one workload that run was given, so that a wrong name does not pass for one that is spread.
func (a *app) onlyWorkload(cmd *cobra.Command, args []string) (state.Workload, error) {
	explanation, err := (&inspection{app: a}).explain(cmd, args)
	if hold := explanation.Hold; hold != nil && hold.Reason == reason.Excluded {
		err = fmt.Errorf("%s may not be moved: %s", explanation.Workload, hold.Message)
	}
	return explanation.Workload, err
}
