package controller

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// holdLog logs a hold when its reason changes, and not on every pass.
type holdLog struct {
	log      *slog.Logger
	reasons  map[state.Workload]reason.Code
	warnings *warningLog
}

func newHoldLog(log *slog.Logger) *holdLog { return &holdLog{log: log, warnings: newWarningLog(log)} }

func (h *holdLog) note(pass planner.Pass) {
	h.warnings.note(pass.Warnings)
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

// warningLog logs each warning once.
type warningLog struct {
	log    *slog.Logger
	logged map[string]bool
}

func newWarningLog(log *slog.Logger) *warningLog {
	return &warningLog{log: log, logged: map[string]bool{}}
}

func (w *warningLog) note(warnings []string) {
	for _, warning := range warnings {
		if !w.logged[warning] {
			w.logged[warning] = true
			w.log.Warn(warning)
		}
	}
}
