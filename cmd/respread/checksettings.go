package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/respread/respread/cmd/respread/internal/config"
)

func newCheckSettingsCommand() *cobra.Command {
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
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "The settings are valid.")
			return err
		},
	}
	config.AddFlags(cmd, config.Policy, config.Run)
	return cmd
}
