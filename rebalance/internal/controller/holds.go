package controller

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// holdLog logs a hold when its reason changes, and not on every pass.
type holdLog struct {
	log     *slog.Logger
	reasons map[state.Workload]reason.Code
	warned  map[string]bool
}

func newHoldLog(log *slog.Logger) *holdLog { return &holdLog{log: log, warned: map[string]bool{}} }

// warn logs each warning once.
func (h *holdLog) warn(warnings []string) {
	for _, warning := range warnings {
		if !h.warned[warning] {
			h.warned[warning] = true
			h.log.Warn(warning)
		}
	}
}

func (h *holdLog) note(pass planner.Pass) {
	h.warn(pass.Warnings)
	reasons := make(map[state.Workload]reason.Code, len(pass.Holds))
	for _, hold := range pass.Holds {
		reasons[hold.Workload] = hold.Reason
		if h.reasons[hold.Workload] != hold.Reason {
			h.log.Info("holding", "workload", hold.Workload.String(), "reason", hold.Reason, "detail", hold.Message)
		}
	}
	for _, workload := range slices.SortedFunc(maps.Keys(h.reasons), cluster.CompareWorkloads) {
		if reasons[workload] == "" {
			h.log.Info("no longer held", "workload", workload.String())
		}
	}
	h.reasons = reasons
}

// rewordTime is the least time between two writes of the journal that change only the sentences of holds.
const rewordTime = 5 * time.Second

// publish tells the log, the metrics, the journal and the Events what a pass found.
func (t *term) publish(ctx context.Context, snapshot *cluster.Snapshot, pass planner.Pass) error {
	t.metrics.Passed(pass, t.journal.Suspended(time.Now()))
	if t.holds.reasons == nil {
		t.Log.Info("read the cluster", "nodes", len(snapshot.Hosts), "pods", len(snapshot.Pods), "critical", pass.Critical, "onOneNode", pass.OnOneNode, "inOneZone", pass.InOneZone)
	}
	t.holds.note(pass)
	known, holds := t.journal.Holds, mostPressing(pass.Holds)
	same := func(a, b state.Hold) bool { return a == b || time.Now().Before(t.rewordDue) && sameReason(a, b) }
	current := t.journal.HoldCount == len(holds) && slices.EqualFunc(t.published, holds, same)
	if current && len(pass.Memories)+len(pass.Recovered) == 0 {
		return nil
	}

	err := t.update(ctx, func(j *state.Journal) error {
		j.Holds, j.HoldCount = slices.Clone(holds), len(pass.Holds)
		j.Revise(pass.Memories, pass.Recovered)
		return nil
	})
	if err != nil {
		return err
	}
	t.published, t.rewordDue = holds, time.Now().Add(rewordTime)
	for _, workload := range pass.Recovered {
		t.Log.Info("the halt is over", "workload", workload.String())
	}
	// The journal decides what is new, so that each run of a CronJob does not say it all again.
	for _, hold := range t.journal.Holds {
		if !slices.ContainsFunc(known, func(old state.Hold) bool { return sameReason(old, hold) }) {
			i := slices.IndexFunc(pass.Holds, func(h planner.Hold) bool { return h.Workload == hold.Workload })
			t.events.Held(snapshot, pass.Holds[i])
		}
	}
	return nil
}

func sameReason(a, b state.Hold) bool { return a.Workload == b.Workload && a.Reason == b.Reason }

// mostPressing puts last the holds about which there is nothing to do, since the journal keeps only the first.
func mostPressing(holds []planner.Hold) []state.Hold {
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
