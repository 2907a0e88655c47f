package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

var errNoHome = errors.New("there is no home directory to keep the history in: give --state FILE")

func newRunCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [KIND/NAME]",
		Short: "Move co-located replicas apart, one at a time",
		Long: `Run watches the cluster and moves co-located replicas apart, one at a time. Of
several processes, only the one that holds the Lease acts.

From outside the cluster, it keeps to the limits that the installed respread
published, such as its exclusions and windows, unless you give other values. It
never takes over a setting that would move more, such as --all.

It exits 0 when it is told to stop, and with --once when nothing is left to move
or another process holds the Lease. It exits 1 on a fault, and with --once when
a move stalls or the Lease is lost.

With a workload, while another process holds the Lease, it hands that leader the
request and follows it. It then exits 1 if the workload is held or a move fails.`,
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
	ctx, s := cmd.Context(), &a.settings
	switch {
	case len(args) > 0 && !s.Once:
		return fmt.Errorf("run takes a workload, here %q, only with --once", args[0])
	case len(args) == 0 && *a.kube.Namespace != "":
		// To ignore it would evict pods outside the namespace that the user meant.
		return errors.New("run works on the whole cluster and takes no --namespace but with a workload; " +
			"see --only-namespaces, --critical-namespaces and --lock-namespace")
	case s.State == "" && !s.DryRun:
		return errNoHome
	case s.Webhook.Listen != "" && s.Once:
		return errors.New("--webhook-listen does not go with --once: the webhook needs a process that keeps running")
	case s.Webhook.Listen != "" && s.Webhook.CertDir == "":
		return errors.New("--webhook-listen needs --webhook-cert-dir, a folder with tls.crt and tls.key")
	}
	if s.Once {
		tuneCollectorForOneOff()
	} else {
		s.Webhook.BeforeEvictions = tuneCollectorForLoop()
	}

	var cluster *rest.Config
	err := untilInterrupted(cmd, func() (err error) {
		cluster, err = a.prepareRun(cmd, args)
		return err
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // being told to stop is no fault
	}
	// A loop outlasts a journal that is out of reach, since it may have to free a gated pod meanwhile.
	limitsUnread := errors.Is(err, errLimitsUnread) && !s.Once && !s.DryRun
	if err != nil && !limitsUnread {
		return err
	}
	options := a.runOptions()
	options.LimitsUnread = limitsUnread
	options.Publish = a.settingsToPublish(cluster)
	return rebalance.Run(ctx, cluster, options)
}

// runOptions completes the settings with the log and the history.
func (a *app) runOptions() rebalance.Options {
	s := &a.settings
	options := s.Options
	options.Log = a.log
	options.History = &state.History{Path: s.State, MaxAge: s.HistoryMaxAge, MaxMoves: s.HistoryMaxMoves, Log: a.log}
	return options
}

// prepareRun connects, and completes the policy from the cluster. It writes nothing.
// The connection is valid with errLimitsUnread too.
func (a *app) prepareRun(cmd *cobra.Command, args []string) (*rest.Config, error) {
	cluster, err := a.connect(cmd.Context())
	if err != nil {
		return nil, err
	}
	if err := a.takeLeadersLimits(cmd.Context(), cluster); err != nil {
		return cluster, err
	}
	if len(args) > 0 {
		a.settings.Policy.Only, err = a.onlyWorkload(cmd, args)
	}
	return cluster, err
}

// onlyWorkload finds the one workload that run was given, so that a wrong name does not pass for one that is spread.
// It takes no pod's name, since the run might then move another pod than that.
func (a *app) onlyWorkload(cmd *cobra.Command, args []string) (state.Workload, error) {
	if _, err := parseWorkload(strings.Join(args, "/"), *a.kube.Namespace); err != nil {
		return state.Workload{}, usageError(cmd, err)
	}
	in := &inspection{app: a, ownSettingsOnly: true}
	explanation, err := in.explain(cmd, args, (*rebalance.Snapshot).Find)
	if hold := explanation.Hold; hold != nil && hold.Reason == reason.Excluded {
		err = fmt.Errorf("%s may not be moved: %s", explanation.Workload, hold.Message)
	}
	return explanation.Workload, err
}
