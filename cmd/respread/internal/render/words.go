package render

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/respread/respread/state"
)

func plural(n int, noun string) string { return english.Plural(n, noun, noun+"s") }

// firstFew names the first items, and counts the rest after the conjunction.
func firstFew(items []string, most int, conjunction string) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s %s %d more", strings.Join(items[:most], ", "), conjunction, len(items)-most)
}

func shortName(w state.Workload) string { return w.Namespace + "/" + w.Name }

func unitName(w state.Workload, group string) string {
	if group == "" {
		return shortName(w)
	}
	return w.Namespace + "/" + group + " (group)"
}

// shortNames leaves out the kinds, for a list that has to be taken in at a glance.
func shortNames(workloads []state.Workload) string {
	const most = 8
	names := make([]string, len(workloads))
	for i, w := range workloads {
		names[i] = shortName(w)
	}
	return firstFew(names, most, "and")
}

// heading starts a section, after a blank line unless it is the first.
func (p *Printer) heading(format string, args ...any) {
	p.paragraph()
	p.Styled(Bold, format, args...)
}

func (p *Printer) paragraph() {
	if p.written {
		p.Blank()
	}
}

// omitted says how to see what a long list has left out.
func (p *Printer) omitted(n int, noun string) {
	if n > 0 {
		p.Styled(Faint, "Not shown: %s. Narrow it down with -n, or see all with -o json.", plural(n, "more "+noun))
	}
}

func (p *Printer) notes(notes []string) {
	if notes = append(p.names.notes(), notes...); len(notes) == 0 {
		return
	}
	p.paragraph()
	for _, note := range notes {
		p.Styled(Faint, "%s", note)
	}
}

func (p *Printer) passedOver(notCritical int) {
	if notCritical > 0 {
		p.Text("%s", passedOver(notCritical))
	}
}

func passedOver(notCritical int) string {
	return "Passed over " + plural(notCritical, "co-located workload") + " as not critical. Add --all to see more."
}
