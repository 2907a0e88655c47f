package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

// drainCommand holds the flags of `respread drain`.
type drainCommand struct {
	*app
	options     rebalance.DrainOptions
	gracePeriod int
	// moveTimeout is zero unless the flag was given.
	moveTimeout time.Duration
	output      render.Format
}

func newDrainCommand(a *app) *cobra.Command {
	d := &drainCommand{app: a}
	cmd := &cobra.Command{
		Use:   "drain NODE...",
		Short: "Drain nodes, and start each new pod before the old one goes",
		Long: `Drain stands in for kubectl drain, and takes its flags. Each pod of a Deployment
serves until its replacement is available, a sole replica too. Other pods are
evicted within their PodDisruptionBudgets. It uses your own permissions, and
needs nothing installed.

It forecasts the drain first. If a pod would be blocked or have nowhere to go,
it stops before the cordon. Ctrl-C hands every pod back, and leaves the nodes
cordoned.

It exits 0 once the pods are gone, and otherwise 1.`,
		Example: `  respread drain worker-1 --ignore-daemonsets --delete-emptydir-data

  # Say what would become of each pod
  respread drain worker-1 --ignore-daemonsets --dry-run

  # A whole pool, with more moves at once
  respread drain -l karpenter.sh/nodepool=old --ignore-daemonsets --parallel 40`,
		RunE: d.run,
	}
	o, flags := &d.options, cmd.Flags()
	flags.BoolVar(&o.IgnoreDaemonSets, "ignore-daemonsets", false, "Leave the pods of DaemonSets where they are")
	flags.BoolVar(&o.DeleteEmptyDirData, "delete-emptydir-data", false, "Go on though pods have an emptyDir, whose data is lost")
	flags.BoolVar(&o.Force, "force", false, "Go on though pods have no controller, so that nothing replaces them")
	flags.IntVar(&d.gracePeriod, "grace-period", -1, "The `seconds` that each pod gets to stop; if negative, its own grace period")
	flags.DurationVar(&o.Timeout, "timeout", 0, "Give up after this long, and hand the pods back; 0s never does")
	flags.StringVar(&o.PodSelector, "pod-selector", "", "Take only the pods that match this label `selector`")
	flags.StringVarP(&o.Selector, "selector", "l", "", "Drain the nodes that match this label `selector`")
	o.DryRun = rebalance.NoDryRun
	dryRuns := []rebalance.DryRun{rebalance.NoDryRun, rebalance.DryRunClient, rebalance.DryRunServer}
	addChoiceFlag(cmd, &o.DryRun, "dry-run", "", "Change nothing; the `kind` server also has the API server check each write", dryRuns)
	flags.Lookup("dry-run").NoOptDefVal = string(rebalance.DryRunClient)

	flags.BoolVar(&o.Anyway, "anyway", false, "Start though a pod would be blocked or have nowhere to go, and treat that pod as kubectl would")
	flags.IntVar(&o.Parallel, "parallel", 10, "The most workloads that move at the same time")
	flags.Func("move-timeout", "Fail if a new pod is not available after this `duration` (default 10m)", setPeriod(&d.moveTimeout))
	addOutputFlag(cmd, &d.output)
	config.AddFlags(cmd, config.Policy)
	return cmd
}

// drainResult is the JSON of a drain.
type drainResult struct {
	Report rebalance.DrainReport `json:",embed"` //nolint:staticcheck // an option of JSON v2
	// Error is why the command exits 1.
	Error string `json:"error,omitempty"`
}

func (d *drainCommand) run(cmd *cobra.Command, args []string) error {
	if err := d.readArguments(args); err != nil {
		return usageError(cmd, err)
	}
	var cluster *rest.Config
	var notes []string
	err := untilInterrupted(cmd, func() (err error) {
		cluster, notes, err = d.prepare(cmd)
		return err
	})
	if err != nil {
		return err
	}

	// With JSON or YAML, standard output is for the result alone.
	out := cmd.OutOrStdout()
	if d.output != render.Text {
		out = cmd.ErrOrStderr()
	}
	progress := render.NewDrainProgress(out, notes)
	d.applySettings(cmd)
	d.options.Progress = progress.Show
	drained, drainErr := rebalance.DrainNodes(cmd.Context(), cluster, d.options)
	progress.Finish(drained)
	if d.output == render.Text {
		return errors.Join(drainErr, progress.Err())
	}

	result := drainResult{Report: drained}
	if drainErr != nil {
		result.Error = drainErr.Error()
	}
	return errors.Join(drainErr, render.Encode(cmd.OutOrStdout(), d.output, "Drain", report[drainResult]{result, notes}))
}

func (d *drainCommand) readArguments(args []string) error {
	o := &d.options
	switch {
	case len(args) == 0 && o.Selector == "":
		return errors.New("name the nodes to drain, or select them with -l")
	case len(args) > 0 && o.Selector != "":
		return errors.New("give either the names of nodes or -l, not both")
	case *d.kube.Namespace != "":
		// To ignore it would evict pods outside the namespace that the user meant.
		return errors.New("drain takes no namespace: a node holds pods of all of them; see --pod-selector")
	case o.Parallel < 1:
		return errors.New("--parallel must be at least 1")
	case o.Timeout < 0:
		return errors.New("--timeout must not be negative")
	}
	nodeSelector, err := labels.Parse(o.Selector)
	if err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	if len(args) == 0 && nodeSelector.Empty() {
		return errors.New("--selector is empty, and would select every node")
	}
	if _, err := labels.Parse(o.PodSelector); err != nil {
		return fmt.Errorf("--pod-selector: %w", err)
	}
	for _, arg := range args {
		o.Nodes = append(o.Nodes, strings.TrimPrefix(arg, "node/"))
	}
	if d.gracePeriod >= 0 {
		o.GracePeriodSeconds = &d.gracePeriod
	}
	return nil
}

// prepare connects, and takes the leader's settings if there are any that the caller may read.
func (d *drainCommand) prepare(cmd *cobra.Command) (cluster *rest.Config, notes []string, err error) {
	cluster, err = d.connect(cmd.Context())
	if err != nil {
		return nil, nil, err
	}
	leader, err := rebalance.ReadLeadersSettings(cmd.Context(), cluster, d.settings.LockNamespace)
	if apierrors.IsForbidden(err) {
		return cluster, []string{"You may not read respread's journal, so the settings of an installed respread are not used."}, nil
	}
	if err != nil || leader == nil {
		return cluster, nil, err
	}
	// Whether a pod may surge depends on the caller's permissions, and not on the leader's.
	leader.NoSurge = false
	note, err := inherit(&d.settings, leader)
	return cluster, []string{note}, err
}

func (d *drainCommand) applySettings(cmd *cobra.Command) {
	o, s := &d.options, &d.settings
	o.Policy = s.Policy
	o.Backoff = s.Backoff
	o.LockNamespace = s.LockNamespace
	o.Log = d.log
	o.MoveTimeout = s.MoveTimeout
	if d.moveTimeout > 0 {
		o.MoveTimeout = d.moveTimeout
	}
	// Whoever has set a dry run in the environment or the file expects no command to move a pod.
	if s.DryRun && !cmd.Flags().Changed("dry-run") {
		o.DryRun = rebalance.DryRunClient
	}
	if s.State != "" {
		o.History = &state.History{Path: s.State, MaxAge: s.HistoryMaxAge, MaxMoves: s.HistoryMaxMoves, Log: d.log}
	}
}
