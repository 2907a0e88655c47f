package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

// Report is an audit as text, Markdown and HTML show it.
type Report struct {
	rebalance.Report
	Cluster Cluster
	Nodes   []rebalance.Node
	// Zones says what would follow, for all pods, if each zone were lost. Text leaves it out.
	Zones []rebalance.Trial
	// MinSeverity is the least of the findings that are listed one by one. The rest are summed up.
	MinSeverity rebalance.Severity
	// Fixes shows each listed finding in full, with its fix.
	Fixes bool
}

// Cluster says where a report comes from: a live cluster, or else the files of a dump.
type Cluster struct {
	Context string   `json:"context,omitempty"`
	Server  string   `json:"server,omitempty"`
	Files   []string `json:"files,omitempty"`
	Nodes   int      `json:"nodes"`
}

// HasZones reports whether the nodes are in two zones or more.
func (r *Report) HasZones() bool {
	zones := map[string]bool{}
	for _, node := range r.Nodes {
		if node.Zone != "" {
			zones[node.Zone] = true
		}
	}
	return len(zones) > 1
}

// origin names the cluster and the time.
func (r *Report) origin() string {
	name := cmp.Or(r.Cluster.Context, r.Cluster.Server, "dump "+firstFew(r.Cluster.Files, 2, "and"))
	return fmt.Sprintf("%s, %s, at %s", name, plural(r.Cluster.Nodes, "node"), r.Time.Format(timeLayout))
}

// entry is a workload with some of its findings, the worst first.
type entry struct {
	workload state.Workload
	findings []rebalance.Finding
}

// name is the group's, where the worst finding is about one.
func (e entry) name() string { return unitName(e.workload, e.findings[0].Group) }

// line gives the worst finding in a few words, and counts the others.
func (e entry) line() string {
	line := fmt.Sprintf("%s: %s", e.findings[0].Code, e.findings[0].Brief)
	if more := len(e.findings) - 1; more > 0 {
		line += fmt.Sprintf(" (+%d)", more)
	}
	return line
}

// entries sorts the wanted findings by workload, the worst first.
func (r *Report) entries(wanted func(rebalance.Finding) bool) []entry {
	var findings []rebalance.Finding
	for _, finding := range r.Findings {
		if wanted(finding) {
			findings = append(findings, finding)
		}
	}
	slices.SortStableFunc(findings, func(a, b rebalance.Finding) int { return cmp.Compare(urgency(a), urgency(b)) })
	var entries []entry
	indexOf := map[state.Workload]int{}
	for _, finding := range findings {
		if _, known := indexOf[finding.Workload]; !known {
			indexOf[finding.Workload] = len(entries)
			entries = append(entries, entry{workload: finding.Workload})
		}
		own := &entries[indexOf[finding.Workload]]
		own.findings = append(own.findings, finding)
	}
	return entries
}

func anyFinding(rebalance.Finding) bool { return true }

// urgency is lowest for a workload that is short now. Then it follows the severities, each with its defaults last.
func urgency(f rebalance.Finding) int {
	severities := rebalance.Severities()
	bySeverity := 2 * slices.Index(severities, f.Severity)
	switch {
	case f.Accepted:
		return 2 * len(severities)
	case f.Code == rebalance.FindingNodeDown, f.Code == rebalance.FindingUnreadyReplicas && f.Severity == rebalance.SeverityHigh:
		return -1
	case f.Default:
		return bySeverity + 1
	}
	return bySeverity
}

// listed reports whether a finding is shown under its workload, and not only summed up.
func (r *Report) listed(f rebalance.Finding) bool {
	if f.Accepted || !f.Severity.AtLeast(r.MinSeverity) {
		return false
	}
	return !f.Default || r.Fixes || r.MinSeverity == rebalance.SeverityLow
}

// sum stands for findings of one sort that are not listed.
type sum struct {
	// label is a severity, "default" or "accepted".
	label string
	code  rebalance.FindingCode
	// brief is set for a default, which is the same for all.
	brief     string
	workloads []state.Workload
}

func (s sum) text() string {
	if s.brief != "" {
		return plural(len(s.workloads), "workload") + ": " + s.brief
	}
	if len(s.workloads) == 1 {
		return shortNames(s.workloads)
	}
	return plural(len(s.workloads), "workload") + ", such as " + shortName(s.workloads[0])
}

func (r *Report) sums() []sum {
	var sums []sum
	for _, f := range r.Findings {
		s := sum{label: string(f.Severity), code: f.Code}
		switch {
		case r.listed(f):
			continue
		case f.Accepted:
			s.label = "accepted"
		case f.Default:
			s.label = "default"
			s.brief = f.Brief
		}
		i := slices.IndexFunc(sums, func(other sum) bool { return other.label == s.label && other.code == s.code && other.brief == s.brief })
		if i < 0 {
			i = len(sums)
			sums = append(sums, s)
		}
		sums[i].workloads = append(sums[i].workloads, f.Workload)
	}
	order := []string{"high", "medium", "default", "low", "accepted"}
	slices.SortStableFunc(sums, func(a, b sum) int {
		return cmp.Or(slices.Index(order, a.label)-slices.Index(order, b.label), len(b.workloads)-len(a.workloads))
	})
	return sums
}

// label is a finding's severity, or that it was accepted.
func label(f rebalance.Finding) string {
	if f.Accepted {
		return "accepted"
	}
	return string(f.Severity)
}

// sameFix returns the code of an earlier finding that has the fix of the one at i, or "".
func (e entry) sameFix(i int) rebalance.FindingCode {
	for _, earlier := range e.findings[:i] {
		if earlier.Fix == e.findings[i].Fix {
			return earlier.Code
		}
	}
	return ""
}

// commandsNote says where a pasted command acts.
func (r *Report) commandsNote() string {
	note := "respread never applies a fix. A command acts on kubectl's current context"
	if r.Cluster.Context != "" {
		note += ", and this audit read " + r.Cluster.Context
	}
	return note + ". Where Helm or GitOps manages a workload, make the change there."
}

func safety(z rebalance.Trial) string {
	if z.Safe {
		return "safe"
	}
	return "not safe"
}

// footnotes are the notes of a page.
func (r *Report) footnotes(names nodeNames) []string {
	notes := slices.Concat(r.Notes, names.notes())
	if r.NotCritical > 0 {
		notes = append(notes, passedOver(r.NotCritical))
	}
	return notes
}

var (
	moveHeader   = []string{"Move", "Workload", "From", "To", "Why"}
	recentHeader = []string{"Started", "Workload", "From", "To", "Outcome"}
)

func moveRows(moves []rebalance.Move) [][]string {
	var rows [][]string
	for i, move := range moves {
		rows = append(rows, []string{moveNumber(i, move), shortName(move.Workload), move.From, move.Targets[0], move.Why})
	}
	return rows
}

func recentRows(moves []state.Move) [][]string {
	var rows [][]string
	for _, move := range moves {
		outcome := string(move.Outcome)
		if move.Outcome != state.Spread && move.Detail != "" {
			outcome += ": " + move.Detail
		}
		rows = append(rows, []string{move.Started.UTC().Format(timeLayout), shortName(move.Workload), move.From, cmp.Or(move.To, "-"), outcome})
	}
	return rows
}

const timeLayout = "2006-01-02 15:04 MST"
