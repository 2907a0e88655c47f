package whatif

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Forecast is the answer to a Question. With Each, its lists hold what all the trials found, the worst trial first.
type Forecast struct {
	Event Event    `json:"event"`
	Nodes []string `json:"nodes"`
	// With is what drains the nodes. It is empty for a loss.
	With Drainer `json:"with,omitempty"`
	// Safe is true if there is nothing in the lists but Warnings.
	Safe bool `json:"safe"`
	// Summary counts what is in the lists, in a phrase.
	Summary string `json:"summary"`
	// Down has the workloads that are left, at any time, with no available replica or without their majority.
	// A control plane that stops is the first.
	Down []Outage `json:"down"`
	// Pending has the replacements that would not start, or only by preemption.
	Pending []Problem `json:"pending"`
	// Blocked has the pods that a drain could not evict.
	Blocked []Problem `json:"blocked"`
	// Lost has the pods that nothing recreates, those whose Job fails, and those that leave data behind.
	Lost []Problem `json:"lost"`
	// Webhooks has those that fail closed and lose their last pod, each with the workload that serves it.
	Webhooks []Outage `json:"webhooks"`
	// Unknown has what could not be judged.
	Unknown []Problem `json:"unknown"`
	// Warnings has what is worth knowing and takes nothing down.
	Warnings []Problem `json:"warnings"`
	// Each has every trial, the worst first.
	Each []Trial `json:"each"`
	// Assumptions says what no forecast can know.
	Assumptions []string `json:"assumptions"`
}

// Obstacles returns what keeps a drain from ending well: the pods that are blocked, and those with nowhere to go.
func (f *Forecast) Obstacles() []Problem {
	obstacles := slices.Clone(f.Blocked)
	for _, problem := range f.Pending {
		if problem.Reason != preempts {
			obstacles = append(obstacles, problem)
		}
	}
	return obstacles
}

// ShortOutages returns those that end by themselves, once a replacement has started.
func (f *Forecast) ShortOutages() []Outage {
	var short []Outage
	for _, outage := range slices.Concat(f.Down, f.Webhooks) {
		if outage.ComesBack {
			short = append(short, outage)
		}
	}
	return short
}

// Problem is one thing that a forecast found.
type Problem struct {
	// Target names the trial, where there are several.
	Target string `json:"target,omitempty"`
	// Workload has the kind Pod for a pod that has no controller, and is zero for a problem of the whole cluster.
	Workload state.Workload `json:"workload"`
	Pod      string         `json:"pod,omitempty"`
	Reason   reason.Code    `json:"reason"`
	Message  string         `json:"message"`
}

// Outage is a time in which a workload does not serve.
type Outage struct {
	Problem
	// ComesBack is true if it ends with no help from a person and no new node.
	ComesBack bool `json:"comesBack"`
	// AfterSeconds is then about how long it can take until enough replacements are created. They still have to start.
	AfterSeconds int `json:"afterSeconds"`
}

// Trial is the verdict on one node or zone.
type Trial struct {
	// Target is node/NAME or zone/NAME.
	Target  string `json:"target"`
	Safe    bool   `json:"safe"`
	Summary string `json:"summary"`
}

// The reasons that only a forecast gives. It uses those of a plan too.
const (
	noReplica        reason.Code = "no-replica"
	noMajority       reason.Code = "no-majority"
	preempts         reason.Code = "preempts"
	waitsInOrder     reason.Code = "waits-in-order"
	notRecreated     reason.Code = "not-recreated"
	localData        reason.Code = "local-data"
	webhookDown      reason.Code = "webhook-down"
	schedulerDecides reason.Code = "scheduler-decides"
	missingFromDump  reason.Code = "missing-from-dump"
	stuck            reason.Code = "stuck"
	mayReturn        reason.Code = "may-return"
	jobInterrupted   reason.Code = "job-interrupted"
	jobFails         reason.Code = "job-fails"
	jobUnknown       reason.Code = "job-unknown"
	stillStarting    reason.Code = "still-starting"
	webhookIdle      reason.Code = "webhook-idle"
	controlPlaneDown reason.Code = "control-plane-down"
)

// tally is how many problems of one sort there are, with the words for one and for more.
type tally struct {
	count     int
	one, many string
}

// tallies counts all that is not safe, the worst first.
func (f *Forecast) tallies() []tally {
	var controlPlane, lasting, passing int
	for _, outage := range f.Down {
		switch {
		case outage.Reason == controlPlaneDown:
			controlPlane++
		case outage.ComesBack:
			passing++
		default:
			lasting++
		}
	}
	preempting := countReason(f.Pending, preempts)
	failingJobs := countReason(f.Lost, jobFails)
	return []tally{
		{controlPlane, "loss stops the control plane", "losses stop the control plane"},
		{lasting, "workload stays down", "workloads stay down"},
		{passing, "workload is down for a time", "workloads are down for a time"},
		{len(f.Blocked), "pod blocks the drain", "pods block the drain"},
		{len(f.Webhooks), "webhook loses its last pod", "webhooks lose their last pod"},
		{len(f.Lost) - failingJobs, "pod is lost or loses data", "pods are lost or lose data"},
		{failingJobs, "pod fails its Job", "pods fail their Jobs"},
		{len(f.Pending) - preempting, "replacement cannot start", "replacements cannot start"},
		{preempting, "replacement preempts other pods", "replacements preempt other pods"},
		{len(f.Unknown), "thing cannot be judged", "things cannot be judged"},
	}
}

func countReason(problems []Problem, code reason.Code) int {
	count := 0
	for _, problem := range problems {
		if problem.Reason == code {
			count++
		}
	}
	return count
}

func worstFirst(a, b *Forecast) int {
	return slices.CompareFunc(b.tallies(), a.tallies(), func(x, y tally) int { return cmp.Compare(x.count, y.count) })
}

// conclude gives the verdict on the lists.
func (f *Forecast) conclude() {
	var parts []string
	for _, t := range f.tallies() {
		if t.count > 0 {
			parts = append(parts, english.Plural(t.count, t.one, t.many))
		}
	}
	f.Safe = len(parts) == 0
	switch {
	case !f.Safe:
		f.Summary = strings.Join(parts, ", ")
	case countReason(f.Warnings, stuck) > 0:
		f.Summary = "no workload goes down, but some pods are replaced only once their node is given up"
	default:
		f.Summary = "no workload goes down, and every replacement fits"
	}
}

func (f *Forecast) addOutage(outage Outage) {
	if outage.Reason == webhookDown {
		f.Webhooks = append(f.Webhooks, outage)
	} else {
		f.Down = append(f.Down, outage)
	}
}

// addTrial appends what was found for one node or zone.
func (f *Forecast) addTrial(target string, trial *Forecast) {
	f.Each = append(f.Each, Trial{Target: target, Safe: trial.Safe, Summary: trial.Summary})
	for _, outage := range slices.Concat(trial.Down, trial.Webhooks) {
		outage.Target = target
		f.addOutage(outage)
	}
	f.Pending = appendWithTarget(f.Pending, trial.Pending, target)
	f.Blocked = appendWithTarget(f.Blocked, trial.Blocked, target)
	f.Lost = appendWithTarget(f.Lost, trial.Lost, target)
	f.Unknown = appendWithTarget(f.Unknown, trial.Unknown, target)
	f.Warnings = appendWithTarget(f.Warnings, trial.Warnings, target)
}

func appendWithTarget(all, found []Problem, target string) []Problem {
	for _, problem := range found {
		problem.Target = target
		all = append(all, problem)
	}
	return all
}
