package main

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/state"
)

func (s *status) print(p *render.Printer, now time.Time) {
	p.Table(nil, s.summary(now))
	s.printBackOffs(p)
	s.printHolds(p)
	switch {
	case s.Events != nil:
		p.Blank()
		p.Text("%s", s.Events.describe())
		p.Text("Events show no suspension, and a hold only when it begins: an older hold is missing here, and a listed one may have ended.")
	case s.DryRun:
		p.Blank()
		p.Text("respread is set to a dry run: it takes no Lease and moves nothing. Its log, or 'respread plan', shows what it would move.")
	case !s.Journal:
		p.Blank()
		p.Text("There is no journal in %s: respread has not run here, or has another --lock-namespace.", s.LockNamespace)
	}
}

func (s *status) printBackOffs(p *render.Printer) {
	if len(s.BackOffs) == 0 {
		return
	}
	var rows [][]render.Cell
	for _, b := range s.BackOffs {
		rows = append(rows, render.Row(b.Workload.String(), timestamp(b.Until), strconv.Itoa(b.Failures), cmp.Or(string(b.Outcome), "-")))
	}
	p.Blank()
	p.Table([]string{"BACKING OFF", "UNTIL", "FAILURES", "LAST"}, rows)
}

func (s *status) printHolds(p *render.Printer) {
	var rows [][]render.Cell
	for _, hold := range s.Holds {
		rows = append(rows, []render.Cell{{Text: hold.Workload.String()}, {Text: hold.Reason, Style: render.Yellow}, {Text: hold.Message}})
	}
	narrowed := s.about != subject{}
	switch {
	case len(rows) > 0:
		p.Blank()
		p.Table([]string{"HELD", "REASON", "DETAIL"}, rows)
	case narrowed && s.Journal:
		p.Blank()
		p.Text("The journal lists no hold for it. 'respread plan KIND/NAME' judges any workload, critical or not.")
	}
	switch {
	case s.unlistedHolds > 0 && narrowed:
		p.Text("The journal had no room for %d of the cluster's holds; 'respread plan' lists them all.", s.unlistedHolds)
	case s.unlistedHolds > 0:
		p.Text("... and %d more; 'respread plan' lists them all.", s.unlistedHolds)
	}
	if len(rows) > 0 && s.Journal && !s.hasLeader() {
		p.Styled(render.Faint, "These holds are from the last run; 'respread plan' shows the present ones.")
	}
}

func (s *status) summary(now time.Time) (rows [][]render.Cell) {
	add := func(label string, style render.Style, format string, args ...any) {
		rows = append(rows, []render.Cell{{Text: label + ":", Style: render.Bold}, {Text: fmt.Sprintf(format, args...), Style: style}})
	}
	ago := func(t time.Time) string { return duration.HumanDuration(max(now.Sub(t), 0)) + " ago" }

	switch {
	case s.Events != nil:
	case s.Leader == nil:
		add("Leader", render.Plain, "none")
	case s.Leader.Expired:
		add("Leader", render.Red, "none; %s last renewed the Lease %s", s.Leader.Holder, ago(s.Leader.Renewed))
	default:
		add("Leader", render.Green, "%s, renewed %s", s.Leader.Holder, ago(s.Leader.Renewed))
	}
	if s.LogCommand != "" {
		add("Log", render.Plain, "%s", s.LogCommand)
	}
	if s.Settings != nil {
		add("Settings", render.Plain, "%s", s.describeSettings())
	}
	if m := s.Move; m == nil {
		add("In flight", render.Plain, "nothing")
	} else {
		step := m.Steps[len(m.Steps)-1]
		add("In flight", render.Plain, "%s, pod %s from %s by %s; step %s %s", m.Workload, m.Pod, m.From, m.Strategy, step.Name, ago(step.Time))
	}
	for _, pod := range s.GatedPods {
		add("Gated", render.Red, "pod %s/%s, created %s, cannot be scheduled; if that lasts, run 'respread cleanup'", pod.Namespace, pod.Name, ago(pod.Since))
	}
	if m := s.LastMove; m != nil {
		add("Last move", outcomeStyles[m.Outcome], "%s, %s %s", m.Workload, m.Outcome, ago(m.Ended))
	}
	for _, failed := range s.FailedStarts {
		add("Failed start", render.Red, "a new pod of %s was given up %s, still waiting for %s; its pods are not evicted until a new one becomes Ready",
			failed.Workload, ago(failed.At), failed.WaitingFor)
	}
	if s.Events == nil {
		add("Evictions", render.Plain, "%d in the last hour", s.EvictionsLastHour)
	}
	for _, suspension := range s.Suspensions {
		add("Suspended", render.Yellow, "%s, %s", ago(suspension.Since), describeSuspension(suspension))
	}
	var halts []state.Halt
	if s.Halt != nil {
		halts = append([]state.Halt{*s.Halt}, s.EarlierHalts...)
	}
	for _, halt := range halts {
		add("Halted", render.Red, "a move of %s stalled %s; the halt lasts until all its replicas are available or it is gone, or 'respread resume'", halt.Workload, ago(halt.Since))
	}
	if !s.CautiousUntil.IsZero() {
		add("Cautious", render.Yellow, "the journal was lost; %s", describeCaution(s.CautiousUntil))
	}
	if !s.AllBackOffUntil.IsZero() {
		add("Backing off", render.Yellow, "every workload, until %s", timestamp(s.AllBackOffUntil))
	}
	return rows
}

func (s *status) describeSettings() string {
	text := describeUnusual(s.Settings.Values)
	if len(s.Settings.Values) == 0 {
		text = "too large to publish"
	}
	if s.Settings.NoSurge {
		text += "; no RBAC permission to surge"
	}
	if !s.hasLeader() || s.Leader.Holder != s.Settings.Leader {
		text += "; published by " + s.Settings.Leader + ", which no longer leads"
	}
	return text
}
