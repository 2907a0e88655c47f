package main

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/rebalance"
)

const whatIfExits = `

A target is a node's name, node/NAME or zone/NAME, and -l selects more by label.
It only reads, and covers every pod, critical or not.

It exits 0 if that is safe, 1 if it is not or cannot be judged, and 2 on an error.`

func newWhatIfCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "what-if",
		Short: "Forecast a drain, the loss of a node or zone, or a scale-down",
		Long:  "Forecast what a drain, the loss of nodes or a scale-down would do." + whatIfExits,
		Example: `  respread what-if drain node/worker-1
  respread what-if lose --each zone`,
		// A script must not take a misspelt command for a safe answer.
		RunE: func(cmd *cobra.Command, _ []string) error {
			return usageError(cmd, errors.New("what-if needs drain or lose, and then the targets, or scale and a workload"))
		},
	}
	cmd.AddCommand(
		newEventCommand(a, rebalance.Drain, &cobra.Command{
			Short: "Forecast a drain: what goes down, stays Pending or blocks it",
			Long: `In a simulation, cordon the nodes, evict their pods as the
PodDisruptionBudgets allow, and place the replacements on the nodes that are left.
Where respread's eviction webhook is installed, the evictions pass through it.` + whatIfExits,
			Example: `  respread what-if drain worker-1

  # What "respread drain" would do, which starts each new pod first where it can
  respread what-if drain worker-1 --with respread

  # A rolling upgrade of one pool: each node is drained, and then uncordoned
  respread what-if drain --each node -l karpenter.sh/nodepool=general`,
		}),
		newEventCommand(a, rebalance.Lose, &cobra.Command{
			Short: "Forecast a failure: what goes down, and whether and when it comes back",
			Long: `In a simulation, let the nodes die, and place the replacements of their pods on
the nodes that are left.` + whatIfExits,
			Example: `  respread what-if lose zone/eu-1a

  # All spot nodes at once
  respread what-if lose -l karpenter.sh/capacity-type=spot

  # Would the cluster survive any one node, once respread has spread it?
  respread what-if lose --each node --after-plan --all`,
		}),
		newScaleCommand(a),
	)
	exitTwoOnError(cmd)
	return cmd
}

func newEventCommand(a *app, event rebalance.Event, cmd *cobra.Command) *cobra.Command {
	in := &inspection{app: a}
	question := rebalance.Question{Event: event}
	cmd.Use = string(event) + " [TARGET...]"
	cmd.Args = noStrayFiles
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, targets []string) error {
		question.Targets = targets
		if err := question.Validate(); err != nil {
			return usageError(cmd, err)
		}
		if *a.kube.Namespace != "" {
			return usageError(cmd, errors.New("what-if takes no namespace: a node holds pods of all of them"))
		}
		if err := in.read(cmd); err != nil {
			return err
		}
		forecast, err := in.snapshot.WhatIf(a.settings.Policy, question)
		if err != nil {
			return err
		}
		if err := showResult(cmd, in, "Forecast", forecast, (*render.Printer).Forecast); err != nil {
			return err
		}
		if !forecast.Safe {
			return errBadVerdict
		}
		return nil
	}
	in.addFlags(cmd)
	cmd.Flags().FuncP("selector", "l", "Take the nodes that match this label `selector`, such as a pool", func(text string) (err error) {
		if question.Selector != nil {
			return errors.New("give it once, with commas between its parts")
		}
		question.Selector, err = labels.Parse(text)
		return err
	})
	cmd.Flags().StringVar(&question.Each, "each", "", "Try each node or zone in turn, of the targets or of the cluster: node or zone")
	cmd.Flags().BoolVar(&question.AfterPlan, "after-plan", false, "Start from the cluster as respread's moves would leave it")
	completeFlag(cmd, "each", "node", "zone")
	if event == rebalance.Drain {
		const usage = "The `drainer`: kubectl, webhook or respread (default: webhook if it is installed, else kubectl)"
		cmd.Flags().StringVar((*string)(&question.With), "with", "", usage)
		completeFlag(cmd, "with", string(rebalance.WithKubectl), string(rebalance.WithWebhook), string(rebalance.WithRespread))
	}
	exitTwoOnError(cmd)
	return cmd
}
