package main

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationv1client "k8s.io/client-go/kubernetes/typed/authentication/v1"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

const (
	maxReasonBytes = 500
	whoAmITimeout  = 3 * time.Second
)

func newSuspendCommand(a *app) *cobra.Command {
	var reason string
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "suspend",
		Short: "Stop new moves in the whole cluster",
		Long: `Suspend stops every respread process from starting a move, until resume is run
or the time given with --for is over. A move in flight is abandoned if it has not
touched its pod yet, and otherwise finished.

Suspensions stand side by side, and nothing moves while any of them lasts. Only
one with the same --reason replaces another.`,
		Example: `  respread suspend --reason "node upgrade" --for 2h`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(reason) > maxReasonBytes {
				return fmt.Errorf("--reason is longer than %d bytes", maxReasonBytes)
			}
			// JSON would change such a reason, and resume could then never match it.
			if !utf8.ValidString(reason) {
				return errors.New("--reason is not valid UTF-8")
			}
			return a.suspend(cmd.Context(), reason, length, render.NewPrinter(cmd.OutOrStdout()))
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "Why; status shows it, and resume --reason lifts this suspension alone")
	cmd.Flags().Func("for", "End the suspension after this `duration`, such as 2h or 3d", setPeriod(&length))
	return cmd
}

func (a *app) suspend(ctx context.Context, reason string, length time.Duration, p *render.Printer) error {
	cluster, err := a.connect(ctx)
	if err != nil {
		return err
	}
	suspension := newSuspension(reason, whoAmI(ctx, cluster), length)
	var replaced []state.Suspension
	journal, err := a.changeJournal(ctx, cluster, func(j *state.Journal) (err error) {
		replaced, err = j.Suspend(suspension)
		return err
	})
	if err != nil {
		return err
	}

	p.Text("Moves are suspended %s.", describeSuspension(suspension))
	for _, old := range replaced {
		p.Text("This replaces the suspension %s.", describeSuspension(old))
	}
	for _, other := range journal.Suspensions {
		if other.ID() != suspension.ID() {
			p.Text("Also in force: a suspension %s.", describeSuspension(other))
		}
	}
	for _, move := range journal.MovesInFlight() {
		p.Text("The move of %s/%s is in flight. If it has touched its pod, it will be seen to its end.", move.Workload.Namespace, move.Pod)
	}
	return p.Err()
}

func newSuspension(reason, author string, length time.Duration) state.Suspension {
	suspension := state.Suspension{Reason: reason, Author: author, Since: time.Now().UTC()}
	if length > 0 {
		suspension.Until = suspension.Since.Add(length)
	}
	return suspension
}

// whoAmI returns the name by which the API server knows the user, or "": a suspension must not fail for want of it.
func whoAmI(ctx context.Context, cluster *rest.Config) string {
	client, err := authenticationv1client.NewForConfig(cluster)
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, whoAmITimeout)
	defer cancel()
	review, err := client.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	return review.Status.UserInfo.Username
}

func describeSuspension(s state.Suspension) string {
	text := "until 'respread resume'"
	if !s.Until.IsZero() {
		text = "until " + timestamp(s.Until)
	}
	if s.Reason != "" {
		text += " (" + s.Reason + ")"
	}
	if s.Author != "" {
		text += ", set by " + s.Author
	}
	return text
}

func describeCaution(until time.Time) string {
	return "until " + timestamp(until) + ", nothing moves while a critical workload is short of replicas"
}

// changeJournal is rebalance.ChangeJournal for a change that may be refused, which must then leave the journal as it is.
func (a *app) changeJournal(ctx context.Context, cluster *rest.Config, change func(*state.Journal) error) (state.Journal, error) {
	var refusal error
	journal, err := rebalance.ChangeJournal(ctx, cluster, a.settings.LockNamespace, a.log, func(j *state.Journal) {
		refusal = change(j)
	})
	if err != nil {
		return state.Journal{}, err
	}
	return journal, refusal
}

// setPeriod reads a flag for a length of time. It refuses 0, which stands for the flag's absence.
func setPeriod(length *time.Duration) func(string) error {
	return func(text string) error {
		parsed, err := config.ParseDuration(text)
		if err != nil {
			return err
		}
		if parsed == 0 {
			return errors.New("it must be more than 0s")
		}
		*length = parsed
		return nil
	}
}
