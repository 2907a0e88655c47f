package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

// moveCommand holds the arguments of respread move.
type moveCommand struct {
	*app
	pod state.Workload
	to  string
}

func newMoveCommand(a *app) *cobra.Command {
	m := &moveCommand{app: a}
	cmd := &cobra.Command{
		Use:   "move POD",
		Short: "Move one pod to another node, or say why not",
		Long: `Move replaces one pod with one on another node, by the same guards, fit check
and steering as run. Its workload need not be critical.

While a leader holds the Lease, that makes the move, by its own settings, and
this command follows it. Otherwise this command takes the Lease itself.

It exits 0 once the replacement is available, and 1 if the pod was not moved or
the move failed.`,
		Example: `  # To the node on which its workload ends most spread
  respread move web-6d4f7c9b8-x2k4q -n shop

  # To one node, and first only say how
  respread move web-6d4f7c9b8-x2k4q -n shop --to worker-3 --dry-run`,
		Args: cobra.RangeArgs(1, 2),
		RunE: m.run,
	}
	config.AddFlags(cmd, config.Policy, config.Run)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = !concernsOneMove(flag.Name) })
	cmd.Flag("dry-run").Usage = "Only say how the pod would move; write nothing to the cluster"
	cmd.Flags().StringVar(&m.to, "to", "", "The `node` to move it to; by default the best one")
	return cmd
}

// concernsOneMove picks the settings that the help lists. The others of run are accepted too.
func concernsOneMove(setting string) bool {
	switch setting {
	case "dry-run", "strategy", "steer", "steer-with", "move-timeout", "pause", "settle", "movable-selector", "any-architecture", "windows":
		return true
	default:
		return false
	}
}

func (m *moveCommand) run(cmd *cobra.Command, args []string) error {
	if err := m.parse(cmd, args); err != nil {
		return usageError(cmd, err)
	}
	if m.settings.DryRun {
		return untilInterrupted(cmd, func() error { return m.explain(cmd) })
	}
	if m.settings.State == "" {
		return errNoHome
	}
	m.settings.Once = true
	tuneCollectorForOneOff()

	var cluster *rest.Config
	var request state.Request
	err := untilInterrupted(cmd, func() (err error) {
		cluster, err = m.prepareRun(cmd, nil)
		if err != nil {
			return err
		}
		request, err = m.findPod(cmd, &inspection{app: m.app, ownSettingsOnly: true})
		return err
	})
	if err != nil {
		return err
	}
	done, err := rebalance.MovePod(cmd.Context(), cluster, m.runOptions(), request)
	if err != nil {
		return err
	}
	p := render.NewPrinter(cmd.OutOrStdout())
	p.Text("Moved: %s.", done)
	return p.Err()
}

func (m *moveCommand) parse(cmd *cobra.Command, args []string) error {
	text := strings.Join(args, "/")
	pod, err := parseWorkloadOrPod(text, *m.kube.Namespace)
	switch {
	case err != nil || pod.Kind != "" && pod.Kind != rebalance.PodKind:
		return fmt.Errorf("move takes one pod, and not %q; 'run --once KIND/NAME' spreads a workload", text)
	case cmd.Flags().Changed("to") && m.to == "":
		return errors.New("--to needs the name of a node")
	}
	m.pod = pod
	m.to = strings.TrimPrefix(m.to, "node/")
	return nil
}

func (m *moveCommand) findPod(cmd *cobra.Command, in *inspection) (state.Request, error) {
	if err := in.defaultNamespace(&m.pod); err != nil {
		return state.Request{}, err
	}
	if err := in.read(cmd); err != nil {
		return state.Request{}, err
	}
	return in.snapshot.RequestFor(m.pod.Namespace, m.pod.Name, m.to)
}

// explain is the dry run. Like plan, it judges by the settings that the leader published.
func (m *moveCommand) explain(cmd *cobra.Command) error {
	in := &inspection{app: m.app}
	request, err := m.findPod(cmd, in)
	if err != nil {
		return err
	}
	move, err := in.snapshot.PlanRequest(m.settings.Policy, request)
	if err != nil {
		return err
	}
	p := render.NewPrinter(cmd.OutOrStdout())
	p.Text("Would move pod %s from node %s to node %s, by the strategy %s: %s.", move.Pod, move.From, move.Targets[0], move.Strategy, move.Why)
	return p.Err()
}
