package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/state"
)

// inFlight stands for the outcome of a move that has none yet.
const inFlight state.Outcome = "in-flight"

type history struct {
	Cluster state.Cluster `json:"cluster"`
	Sources []source      `json:"sources"`
	// Events is set if they are among the sources.
	Events      *eventRecord       `json:"events,omitzero"`
	Moves       []state.Move       `json:"moves"`
	Suspensions []state.Suspension `json:"suspensions,omitzero"`
}

func newHistoryCommand(a *app) *cobra.Command {
	var (
		output              render.Format
		clusterID, workload string
		outcomes            []string
		filter              historyFilter
	)
	cmd := &cobra.Command{
		Use:   "history [WORKLOAD | POD]",
		Short: "List past moves and suspensions",
		Long: `History lists one cluster's moves, oldest first, from the state file and from the
journal in the cluster. Either is enough; the journal has only the latest moves.
If you may not read the journal, it uses the Events of your namespace.

Name a workload to see its moves, or a pod to see the move that took it away or
that made it.`,
		Example: `  respread history

  # Why was this pod restarted?
  respread history pod/coredns-66bc5c9577-x2x7k -n kube-system

  # One workload's last week
  respread history deploy/coredns -n kube-system --since 7d

  # Moves that went wrong, with all their steps
  respread history --outcome no-gain,refused,stalled -o yaml`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if workload != "" {
				if len(args) > 0 {
					return errors.New("name the workload once: as an argument or with --workload")
				}
				args = []string{workload}
			}
			filter.subject, err = parseSubject(args, *a.kube.Namespace)
			if err != nil {
				return err
			}
			if err := filter.setOutcomes(outcomes); err != nil {
				return err
			}
			all, err := a.readHistory(cmd.Context(), clusterID, filter.subject.Namespace)
			if err != nil {
				return err
			}
			shown := filter.apply(all)
			return show(cmd, output, "History", shown, func(p *render.Printer) { shown.print(p, all.Moves) })
		},
	}
	addOutputFlag(cmd, &output)
	cmd.Flags().StringVar(&workload, "workload", "", "Only this `workload`: NAME, KIND/NAME or KIND/NAMESPACE/NAME")
	cmd.Flags().StringSliceVar(&outcomes, "outcome", nil, "Only moves with one of these `outcomes`")
	cmd.Flags().Func("since", "Only moves started since this `time`: 2h, 7d, 2026-03-01 (UTC) or RFC 3339", filter.setSince)
	cmd.Flags().StringVar(&clusterID, "cluster-id", "", "Show the cluster with this `ID` from the state file, and contact none")
	completeFlag(cmd, "outcome", config.Words(knownOutcomes())...)
	return cmd
}

// published drops what a move holds only for the process that finishes it.
func published(move state.Move) state.Move {
	move.Before = state.Baseline{}
	return move
}

func outcomeOf(move state.Move) state.Outcome { return cmp.Or(move.Outcome, inFlight) }

// print takes all recorded moves too, to say what a filter that matches none has looked at.
func (h history) print(p *render.Printer, recorded []state.Move) {
	switch {
	case len(recorded) == 0:
		p.Text("No moves are recorded.")
	case len(h.Moves) == 0:
		p.Text("No recorded move matches (%d in all). The oldest is from %s.", len(recorded), timestamp(recorded[0].Started))
	default:
		printMoves(p, h.Moves)
	}
	if len(h.Suspensions) > 0 {
		p.Blank()
		printSuspensions(p, h.Suspensions)
	}
	switch {
	case h.Events != nil:
		p.Blank()
		p.Text("%s", h.Events.describe())
	case len(recorded) > 0 && !slices.Contains(h.Sources, fromFile):
		p.Blank()
		p.Styled(render.Faint, "From the cluster's journal, which keeps only the latest moves.")
	}
}

func printMoves(p *render.Printer, moves []state.Move) {
	var rows [][]render.Cell
	for _, m := range moves {
		outcome := render.Cell{Text: string(outcomeOf(m)), Style: outcomeStyles[m.Outcome]}
		row := render.Row(timestamp(m.Started), m.Workload.String(), string(m.Strategy))
		rows = append(rows, append(row, outcome, render.Cell{Text: describeMove(m)}))
	}
	p.Table([]string{"STARTED", "WORKLOAD", "STRATEGY", "OUTCOME", "MOVE"}, rows)
}

// describeMove makes a sentence, since pod and node names are too long for columns of their own.
func describeMove(m state.Move) string {
	text := m.Pod + " from " + m.From
	if m.To != "" {
		text += " to " + m.To
	}
	if m.Replacement != "" && m.Replacement != m.Pod {
		text += " as " + m.Replacement
	}
	explanation := m.Why
	if m.Outcome != state.Spread && m.Detail != "" {
		explanation = m.Detail
	}
	text += ": " + explanation
	// The planner's own sentence may have the note already.
	if note := state.NoSurgeNote(m.NoSurge); !strings.Contains(explanation, note) {
		text += note
	}
	return text
}

func printSuspensions(p *render.Printer, suspensions []state.Suspension) {
	var rows [][]render.Cell
	for _, s := range suspensions {
		until := "resume"
		if !s.End().IsZero() {
			until = timestamp(s.End())
		}
		rows = append(rows, render.Row(timestamp(s.Since), until, cmp.Or(s.Author, "-"), cmp.Or(s.Reason, "-")+describeLifting(s.Lifted)))
	}
	p.Table([]string{"SUSPENDED", "UNTIL", "BY", "REASON"}, rows)
}

func describeLifting(lifting state.Lifting) string {
	if lifting.At.IsZero() {
		return ""
	}
	how := "lifted"
	if lifting.Replaced {
		how = "replaced"
	}
	if lifting.By != "" {
		how += " by " + lifting.By
	}
	return " (" + how + ")"
}

var outcomeStyles = map[state.Outcome]render.Style{
	state.Spread:  render.Green,
	state.Stalled: render.Red,
	state.NoGain:  render.Yellow,
	state.Refused: render.Yellow,
}
