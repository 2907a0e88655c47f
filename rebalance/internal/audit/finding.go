package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/respread/respread/state"
)

// Severity is how much a finding matters.
type Severity string

// The severities.
const (
	// High is an outage that takes one failure, or none.
	High Severity = "high"
	// Medium is a weakness that a failure or a drain would expose.
	Medium Severity = "medium"
	// Low is worth knowing, and may be meant.
	Low Severity = "low"
)

// Severities lists the severities, the worst first.
func Severities() []Severity { return []Severity{High, Medium, Low} }

// AtLeast reports whether s is as bad as other, or worse.
func (s Severity) AtLeast(other Severity) bool { return s.compare(other) <= 0 }

// compare puts the worse first.
func (s Severity) compare(other Severity) int {
	return slices.Index(Severities(), s) - slices.Index(Severities(), other)
}

// Code names a kind of finding. Users match on it, so a code is never renamed.
type Code string

// The codes.
const (
	NodeDown           Code = "node-down"
	UnreadyReplicas    Code = "unready-replicas"
	FailedStart        Code = "failed-start"
	CoLocated          Code = "co-located"
	MajorityInOnePlace Code = "majority-in-one-place"
	CannotReschedule   Code = "cannot-reschedule"
	SingleReplica      Code = "single-replica"
	AllOnSpot          Code = "all-on-spot"
	UnknownTopologyKey Code = "unknown-topology-key"
	NoSpreadRule       Code = "no-spread-rule"
	NeverFailsOver     Code = "never-fails-over"
	SlowFailover       Code = "slow-failover"
	NoBudget           Code = "no-budget"
	BudgetBlocksAll    Code = "budget-blocks-all"
	OverlappingBudgets Code = "overlapping-budgets"
)

// Codes lists every code.
func Codes() []Code {
	return []Code{
		NodeDown, UnreadyReplicas, FailedStart, CoLocated, MajorityInOnePlace, CannotReschedule, SingleReplica, AllOnSpot,
		UnknownTopologyKey, NoSpreadRule, NeverFailsOver, SlowFailover, NoBudget, BudgetBlocksAll, OverlappingBudgets,
	}
}

// Finding is one weakness of one workload.
type Finding struct {
	Code     Code           `json:"code"`
	Severity Severity       `json:"severity"`
	Workload state.Workload `json:"workload"`
	// Group is set where the finding is about the whole group of that name.
	Group   string `json:"group,omitempty"`
	Message string `json:"message"`
	// Brief is the message in a few words, to be read after the code.
	Brief string `json:"brief"`
	// Mendable is true for a co-located finding for which the plan has a move.
	Mendable bool `json:"mendable"`
	// WebhookProtects is true for a single-replica finding whose pod the eviction webhook would replace before it lets it go.
	WebhookProtects bool `json:"webhookProtects,omitzero"`
	// Default is true for what any workload has that sets nothing against it.
	Default bool `json:"default"`
	// Accepted is true if respread.io/accept waives it.
	Accepted bool `json:"accepted"`
	Fix      Fix  `json:"fix"`
}

// Fix is how to be rid of a finding for good.
type Fix struct {
	Summary string `json:"summary"`
	// Command is for a POSIX shell. It is empty unless the change is known to be safe.
	Command string `json:"command,omitempty"`
}

func advice(format string, args ...any) Fix { return Fix{Summary: fmt.Sprintf(format, args...)} }

func (s *subject) finding(code Code, severity Severity, fix Fix, brief, message string) *Finding {
	return &Finding{Code: code, Severity: severity, Workload: s.Ref, Brief: brief, Message: message, Fix: fix}
}

// nodesNamed is enumerateSome for nodes.
func nodesNamed(names []string, total int) string {
	if total == 1 {
		return "node " + names[0]
	}
	return "nodes " + enumerateSome(names, total)
}

const mostNamed = 4

// enumerate names the first few in a sentence, and counts the rest.
func enumerate(names []string) string { return enumerateSome(names, len(names)) }

// enumerateSome needs only the first mostNamed of all the names.
func enumerateSome(names []string, total int) string {
	if total > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed-1], ", "), total-mostNamed+1)
	}
	return english.WordSeries(names, "and")
}
