package render

import (
	"slices"
	"strings"

	"github.com/respread/respread/rebalance"
)

var severityStyles = map[rebalance.Severity]Style{rebalance.SeverityHigh: Red, rebalance.SeverityMedium: Yellow}

// Audit writes the verdict, the workloads that need attention, and a sum of the other findings.
func (p *Printer) Audit(r Report) {
	p.ShortenNames(r.Nodes)
	for _, s := range r.verdict() {
		p.Styled(severityStyles[s.severity], "%s", s.text)
	}
	entries := r.entries(r.listed)
	switch {
	case r.Fixes:
		p.inFull(&r, entries)
	case len(entries) > 0:
		p.heading("Needs attention, the worst first")
		p.attention(entries, r.MinSeverity == rebalance.SeverityLow)
	}
	if sums := r.sums(); len(sums) > 0 {
		p.heading("Summed up")
		var rows [][]Cell
		for _, s := range sums {
			rows = append(rows, Row(s.label, string(s.code), s.text()))
		}
		p.list(rows)
	}
	if r.MinSeverity == rebalance.SeverityLow {
		p.losses(r.Losses)
	}
	p.notes(r.Notes)
	if len(r.Findings)+r.NotCritical > 0 {
		p.paragraph()
	}
	p.passedOver(r.NotCritical)
	if len(r.Findings) > 0 && !r.Fixes {
		p.Text("More: --fixes, --min-severity low, -o html, or respread audit NAMESPACE/NAME.")
	}
}

// AuditOf writes all that a report on one workload has.
func (p *Printer) AuditOf(r Report) {
	p.ShortenNames(r.Nodes)
	for _, layout := range r.Layouts {
		if len(layout.Nodes) > 0 {
			p.heading("Replicas of %s", layoutName(layout))
			p.picture(layout.Nodes)
		}
	}
	p.losses(r.Losses)
	p.moves(r.Plan.Moves)
	if len(r.Recent) > 0 {
		p.heading("Recent moves")
		var rows [][]Cell
		for _, row := range recentRows(r.Recent) {
			rows = append(rows, Row(slices.Delete(row, 1, 2)...))
		}
		p.Table([]string{"STARTED", "FROM", "TO", "OUTCOME"}, rows)
	}
	p.inFull(&r, r.entries(anyFinding))
	if len(r.Findings) == 0 {
		p.heading("No findings.")
	}
	p.notes(r.Notes)
}

func (p *Printer) attention(entries []entry, everyFinding bool) {
	const most = 200
	var rows [][]Cell
	for _, e := range entries[:min(len(entries), most)] {
		if !everyFinding {
			rows = append(rows, []Cell{severityCell(e.findings[0]), {Text: e.name()}, {Text: e.line()}})
			continue
		}
		name := e.name()
		for _, f := range e.findings {
			rows = append(rows, []Cell{severityCell(f), {Text: name}, {Text: string(f.Code) + ": " + f.Brief}})
			name = ""
		}
	}
	p.list(rows)
	p.omitted(len(entries)-most, "workload")
}

func severityCell(f rebalance.Finding) Cell {
	return Cell{label(f), severityStyles[rebalance.Severity(label(f))]}
}

func (p *Printer) inFull(r *Report, entries []entry) {
	commands := false
	for _, e := range entries {
		p.heading("%s", e.workload)
		for i, f := range e.findings {
			p.Styled(severityCell(f).Style, "%s %s", label(f), f.Code)
			p.Indented(func() {
				p.Text("%s", f.Message)
				if code := e.sameFix(i); code != "" {
					p.Text("Fix: as for %s.", code)
					return
				}
				p.Text("Fix: %s", f.Fix.Summary)
				// A command is never wrapped, since it must survive being pasted.
				for line := range strings.Lines(f.Fix.Command) {
					p.line(p.paint(Green, Clean(strings.TrimSuffix(line, "\n"))))
					commands = true
				}
			})
		}
	}
	if commands {
		r.Notes = slices.Insert(slices.Clone(r.Notes), 0, r.commandsNote())
	}
}

func (p *Printer) losses(losses []rebalance.Loss) {
	const mostOfLevel = 15
	if len(losses) == 0 {
		return
	}
	p.heading("What one failure would cost")
	var rows [][]Cell
	seen, hidden := map[string]int{}, 0
	for _, loss := range losses {
		seen[loss.Level]++
		if seen[loss.Level] > mostOfLevel {
			hidden++
			continue
		}
		place := loss.Level + " " + loss.Name
		if len(loss.TakesOut) > 0 {
			rows = append(rows, []Cell{{Text: place}, {"takes out", Red}, {Text: shortNames(loss.TakesOut)}})
			place = ""
		}
		if len(loss.BelowBudget) > 0 {
			rows = append(rows, []Cell{{Text: place}, {"leaves below budget", Yellow}, {Text: shortNames(loss.BelowBudget)}})
		}
	}
	p.Table(nil, rows)
	p.omitted(hidden, "place")
}
