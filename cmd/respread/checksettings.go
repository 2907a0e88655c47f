package main

import (
	"github.com/spf13/cobra"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/cmd/respread/internal/render"
)

func newCheckSettingsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check-settings",
		Short: "Check the settings as run would, without a cluster",
		Long: `Check-settings reads the flags, the RESPREAD_* variables and the --config file as
run does, and exits 1 with every fault that it finds. It contacts no cluster.
The chart runs it before an install or upgrade.`,
		Example: `  respread check-settings --config respread.yaml`,
		Args:    cobra.NoArgs,
		// The settings are loaded before any command runs, and this one has a flag for each of them.
		RunE: func(cmd *cobra.Command, _ []string) error {
			p := render.NewPrinter(cmd.OutOrStdout())
			p.Text("The settings are valid.")
			p.Text("Policy: %s.", describeUnusual(a.settings.Published()))
			return p.Err()
		},
	}
	config.AddFlags(cmd, config.Policy, config.Run)
	return cmd
}
