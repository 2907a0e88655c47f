package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

const maxReasonBytes = 500

func newSuspendCommand(a *app) *cobra.Command {
	var reason string
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "suspend",
		Short: "Stop new moves in the whole cluster",
		Long: `Suspend stops every respread process from starting a move, until resume is run
or the time given with --for is over. A move in flight is abandoned if it has not
touched its pod yet, and otherwise finished.`,
		Example: `  respread suspend --reason "node upgrade" --for 2h`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(reason) > maxReasonBytes {
				return fmt.Errorf("--reason is longer than %d bytes", maxReasonBytes)
			}
			journal, err := a.changeJournal(cmd.Context(), func(j *state.Journal) { j.Suspensions = []state.Suspension{*newSuspension(reason, length)} })
			if err != nil {
				return err
			}
			p := render.NewPrinter(cmd.OutOrStdout())
			p.Text("Moves are suspended %s.", describeSuspension(&journal.Suspensions[0]))
			if move := journal.Move; move != nil {
				p.Text("The move of %s/%s is in flight. If it has touched its pod, it will be seen to its end.", move.Workload.Namespace, move.Pod)
			}
			return p.Err()
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "Why, for status and the log to show")
	cmd.Flags().Func("for", "Resume after this `duration`, such as 2h or 3d", setPeriod(&length))
	return cmd
}

func newSuspension(reason string, length time.Duration) *state.Suspension {
	now := time.Now().UTC()
	suspension := &state.Suspension{Reason: reason, Since: now}
	if length > 0 {
		suspension.Until = now.Add(length)
	}
	return suspension
}

func describeSuspension(s *state.Suspension) string {
	text := "until 'respread resume'"
	if !s.Until.IsZero() {
		text = "until " + timestamp(s.Until)
	}
	if s.Reason != "" {
		text += " (" + s.Reason + ")"
	}
	return text
}

func describeCaution(until time.Time) string {
	return "until " + timestamp(until) + ", nothing moves while a critical workload is short of replicas"
}

func (a *app) changeJournal(ctx context.Context, change func(*state.Journal)) (state.Journal, error) {
	cluster, err := a.connect(ctx)
	if err != nil {
		return state.Journal{}, err
	}
	return rebalance.ChangeJournal(ctx, cluster, a.settings.LockNamespace, a.log, change)
}

// setPeriod reads a flag for a length of time. It refuses 0, which stands for the flag's absence.
func setPeriod(length *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *length, err = config.ParseDuration(text); err == nil && *length == 0 {
			return errors.New("it must be more than 0s")
		}
		return err
	}
}
