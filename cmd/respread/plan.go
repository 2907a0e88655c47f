package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

func newPlanCommand(a *app) *cobra.Command {
	in := &inspection{app: a}
	cmd := &cobra.Command{
		Use:   "plan [KIND/NAME | POD]",
		Short: "Show the moves that run would make, and what it would hold",
		Long: `Show the moves that run would make, in order, and each co-located workload that
it would hold, with the reason. Name a workload, or one of its pods, to see why
each node is or is not a target. It only reads.

It takes the same policy settings as run. On a live cluster, those that you do
not give are the ones that the leader published.`,
		Example: `  respread plan

  # One workload, node by node
  respread plan deploy/coredns -n kube-system

  # Every workload of a cluster that you cannot reach
  respread plan --all -f cluster.json.gz`,
		Args: cobra.MatchAll(noStrayFiles, cobra.MaximumNArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				explanation, err := in.explain(cmd, args, (*rebalance.Snapshot).FindWorkloadOrPod)
				if err != nil {
					return err
				}
				return showResult(cmd, in, "Explanation", explanation, (*render.Printer).Explanation)
			}
			if err := in.read(cmd); err != nil {
				return err
			}
			return showResult(cmd, in, "Plan", in.snapshot.PlanIn(a.settings.Policy, *a.kube.Namespace), (*render.Printer).Plan)
		},
	}
	in.addFlags(cmd)
	exitTwoOnError(cmd)
	return cmd
}

// finder looks up what a user named.
type finder func(*rebalance.Snapshot, state.Workload) (state.Workload, error)

// explain reads the cluster, and judges the workload that the arguments name.
func (in *inspection) explain(cmd *cobra.Command, args []string, find finder) (rebalance.Explanation, error) {
	named, err := parseWorkloadOrPod(strings.Join(args, "/"), *in.kube.Namespace) // As in kubectl, a space will do for the slash.
	if err != nil {
		return rebalance.Explanation{}, usageError(cmd, err)
	}
	if err := in.read(cmd); err != nil {
		return rebalance.Explanation{}, err
	}
	if err := in.defaultNamespace(&named); err != nil {
		return rebalance.Explanation{}, err
	}
	workload, err := find(in.snapshot, named)
	if err != nil {
		return rebalance.Explanation{}, err
	}
	return in.snapshot.Explain(in.settings.Policy, workload)
}
