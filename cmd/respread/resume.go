package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/state"
)

func newResumeCommand(a *app) *cobra.Command {
	var clearBackOffs bool
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Lift a suspension, and the halt after a stalled move",
		Example: `  respread resume

  # Also try again the workloads that are backing off
  respread resume --clear-backoffs`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var report []string
			_, err := a.changeJournal(cmd.Context(), func(j *state.Journal) { report = resume(j, time.Now(), clearBackOffs) })
			if err != nil {
				return err
			}
			p := render.NewPrinter(cmd.OutOrStdout())
			for _, sentence := range report {
				p.Text("%s", sentence)
			}
			return p.Err()
		},
	}
	cmd.Flags().BoolVar(&clearBackOffs, "clear-backoffs", false, "Also forget each workload's back-off, failures and restacks")
	return cmd
}

// resume changes the journal, and says what it did and what still stands in the way.
func resume(j *state.Journal, now time.Time, clearBackOffs bool) (report []string) {
	if j.Suspended(now) {
		report = append(report, "Lifted the suspension.")
	}
	for _, halt := range j.Halts {
		report = append(report, fmt.Sprintf("Lifted the halt after the stalled move of %s.", halt.Workload))
	}
	if report == nil {
		report = append(report, "Moves were neither suspended nor halted.")
	}
	j.Resume()

	if clearBackOffs {
		j.ClearBackOffs()
		report = append(report, "Cleared all back-offs.")
	} else if len(backOffs(j, now)) > 0 || j.AllBackOffUntil.After(now) {
		report = append(report, "Some workloads are still backing off; --clear-backoffs ends that.")
	}
	if j.CautiousUntil.After(now) {
		report = append(report, "The journal was lost; "+describeCaution(j.CautiousUntil)+".")
	}
	return report
}
