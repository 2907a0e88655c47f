package controller

import (
	"context"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/events"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

const (
	// reportTime is both the least time between two reports during a move, and the most that a report's requests may take.
	reportTime = 2 * time.Second
	// rewordTime is the least time between two writes of the journal that change only the messages of holds.
	rewordTime = 5 * time.Second
)

// publisher tells the log, the metrics, the journal and the Events what a pass found.
type publisher struct {
	*process
	events  *events.Recorder
	holdLog *holdLog

	// hasPublished is false until the first pass of this leader.
	hasPublished bool
	// written is the holds that the journal was last given, of which it keeps only the first.
	written []state.Hold
	// nextRewording is when a new message alone is worth another write.
	nextRewording time.Time
	// nextReport is when to publish again while a move is in flight.
	nextReport time.Time
}

func (p *publisher) isReportDue() bool { return !time.Now().Before(p.nextReport) }

func (p *publisher) postponeReport(by time.Duration) { p.nextReport = time.Now().Add(by) }

func (p *publisher) publish(ctx context.Context, plan plan) error {
	p.metrics.Passed(plan.Pass, p.journal.latest.Suspended(time.Now()))
	if !p.hasPublished {
		p.Log.Info("read the cluster", "nodes", len(plan.input.Cluster.Hosts), "pods", plan.input.Cluster.Pods.Len(),
			"critical", plan.Critical, "onOneNode", plan.OnOneNode, "inOneZone", plan.InOneZone)
		p.hasPublished = true
	}
	p.holdLog.note(plan.Pass)

	holds := mostPressingFirst(plan.Holds)
	if p.journalHas(holds) && len(plan.Memories) == 0 && len(plan.Recovered) == 0 {
		return nil
	}
	earlierHolds := p.journal.latest.Holds
	err := p.journal.update(ctx, func(j *state.Journal) error {
		j.Holds = slices.Clone(holds)
		j.HoldCount = len(holds)
		j.Revise(plan.Memories, plan.Recovered)
		return nil
	})
	if err != nil {
		return err
	}
	p.written = holds
	p.nextRewording = time.Now().Add(rewordTime)

	for _, workload := range plan.Recovered {
		p.Log.Info("the halt is over", "workload", workload.String())
	}
	p.announceNewHolds(plan, earlierHolds)
	return nil
}

// journalHas reports whether writing these holds would change nothing that is worth a write.
func (p *publisher) journalHas(holds []state.Hold) bool {
	if p.journal.latest.HoldCount != len(holds) {
		return false
	}
	if time.Now().Before(p.nextRewording) {
		return slices.EqualFunc(p.written, holds, sameReason)
	}
	return slices.Equal(p.written, holds)
}

// announceNewHolds lets the journal decide what is new, so that each run of a CronJob does not say it all again.
func (p *publisher) announceNewHolds(plan plan, earlier []state.Hold) {
	for _, hold := range p.journal.latest.Holds {
		if slices.ContainsFunc(earlier, func(old state.Hold) bool { return sameReason(old, hold) }) {
			continue
		}
		i := slices.IndexFunc(plan.Holds, func(planned planner.Hold) bool { return planned.Workload == hold.Workload })
		p.events.Held(plan.input.Cluster, plan.Holds[i])
	}
}

func sameReason(a, b state.Hold) bool { return a.Workload == b.Workload && a.Reason == b.Reason }

// mostPressingFirst puts last the holds about which there is nothing to do, since the journal keeps only the first.
func mostPressingFirst(holds []planner.Hold) []state.Hold {
	var first, last []state.Hold
	for _, hold := range holds {
		entry := state.Hold{Workload: hold.Workload, Reason: string(hold.Reason), Message: hold.Message}
		if hold.Reason == reason.SingleReplica || hold.Reason == reason.AlreadyEven {
			last = append(last, entry)
		} else {
			first = append(first, entry)
		}
	}
	return append(first, last...)
}
