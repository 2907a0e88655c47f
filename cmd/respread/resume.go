package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/state"
)

// resumption is what resume was asked to lift.
type resumption struct {
	// reason is nil unless one was given. An empty one chooses the suspensions that have none.
	reason        *string
	all           bool
	clearBackOffs bool
}

func newResumeCommand(a *app) *cobra.Command {
	var request resumption
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Lift a suspension, and the halt after a stalled move",
		Long: `Resume lifts the suspension, and any halt after a stalled move. If several
suspensions are in force, it changes nothing and lists them: choose one with
--reason, or all of them with --all.`,
		Example: `  respread resume

  # In a script: lift its own suspension, and nobody else's
  respread resume --reason "node upgrade"

  # Also try again the workloads that are backing off
  respread resume --clear-backoffs`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.resume(cmd.Context(), request, render.NewPrinter(cmd.OutOrStdout()))
		},
	}
	cmd.Flags().Func("reason", "Lift only the suspension with this `reason`, and no halt", func(text string) error {
		request.reason = &text
		return nil
	})
	cmd.Flags().BoolVar(&request.all, "all", false, "Lift every suspension")
	cmd.Flags().BoolVar(&request.clearBackOffs, "clear-backoffs", false, "Also forget each workload's back-off, failures and restacks")
	cmd.MarkFlagsMutuallyExclusive("reason", "all")
	return cmd
}

func (a *app) resume(ctx context.Context, request resumption, p *render.Printer) error {
	cluster, err := a.connect(ctx)
	if err != nil {
		return err
	}
	lifting := state.Lifting{By: whoAmI(ctx, cluster), At: time.Now().UTC()}
	var done []string
	journal, err := a.changeJournal(ctx, cluster, func(j *state.Journal) (err error) {
		done, err = request.apply(j, lifting)
		return err
	})
	if err != nil {
		return err
	}
	for _, sentence := range append(done, stillInTheWay(&journal, lifting.At)...) {
		p.Text("%s", sentence)
	}
	return p.Err()
}

// apply changes the journal, and says what it did.
func (r resumption) apply(j *state.Journal, lifting state.Lifting) (done []string, err error) {
	inForce := j.SuspensionsInForce(lifting.At)
	if len(inForce) > 1 && r.reason == nil && !r.all {
		return nil, askWhichSuspension(inForce)
	}
	chosen := func(s state.Suspension) bool { return r.reason == nil || s.Reason == *r.reason }
	for _, suspension := range j.Lift(lifting, chosen) {
		done = append(done, fmt.Sprintf("Lifted the suspension %s.", describeSuspension(suspension)))
	}
	// A script that ends its own suspension has not looked into a stalled move.
	if r.reason == nil {
		for _, halt := range j.Halts {
			done = append(done, fmt.Sprintf("Lifted the halt after the stalled move of %s.", halt.Workload))
		}
		j.Halts = nil
	}

	switch {
	case len(done) == 0 && r.reason != nil:
		done = append(done, fmt.Sprintf("No suspension in force has the reason %q.", *r.reason))
	case len(done) == 0:
		done = append(done, "Moves were neither suspended nor halted.")
	}
	if r.clearBackOffs {
		j.ClearBackOffs()
		done = append(done, "Cleared all back-offs.")
	}
	return done, nil
}

func askWhichSuspension(inForce []state.Suspension) error {
	lines := []string{fmt.Sprintf("%d suspensions are in force, so nothing was changed:", len(inForce))}
	for _, suspension := range inForce {
		lines = append(lines, "  "+describeSuspension(suspension))
	}
	lines = append(lines, `Lift one with --reason REASON, those without a reason with --reason "", or all with --all.`)
	return errors.New(strings.Join(lines, "\n"))
}

// stillInTheWay names what keeps moves from starting after a resume.
func stillInTheWay(j *state.Journal, now time.Time) (sentences []string) {
	for _, suspension := range j.SuspensionsInForce(now) {
		sentences = append(sentences, fmt.Sprintf("Still in force: a suspension %s.", describeSuspension(suspension)))
	}
	for _, halt := range j.Halts {
		sentences = append(sentences, fmt.Sprintf("Still in force: the halt after the stalled move of %s.", halt.Workload))
	}
	if len(backOffs(j, now)) > 0 || j.AllBackOffUntil.After(now) {
		sentences = append(sentences, "Some workloads are still backing off; --clear-backoffs ends that.")
	}
	if j.CautiousUntil.After(now) {
		sentences = append(sentences, "The journal was lost; "+describeCaution(j.CautiousUntil)+".")
	}
	return sentences
}
