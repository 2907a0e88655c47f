package controller

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// historyWriter adds one cluster's moves and suspensions to the history file. Its errors are permanent.
type historyWriter struct {
	file    *state.History
	cluster state.Cluster
	// lastCopied is the ID of the journal's latest ended move that the file has.
	lastCopied string
	// suspensions are those that were last copied.
	suspensions []state.Suspension
}

func (h *historyWriter) record(moves ...state.Move) error {
	return retry.Permanent(h.file.Record(h.cluster, moves...))
}

func (h *historyWriter) checkWritable() error { return h.record() }

// copyFrom adds the ended moves and the suspensions that a journal has on file, whoever made them.
func (h *historyWriter) copyFrom(journal state.Journal) error {
	if err := h.copyEndedMoves(journal); err != nil {
		return err
	}
	return h.copySuspensions(journal)
}

func (h *historyWriter) copySuspensions(journal state.Journal) error {
	known := journal.KnownSuspensions()
	if slices.Equal(known, h.suspensions) {
		return nil
	}
	if err := h.file.RecordSuspensions(h.cluster, known); err != nil {
		return retry.Permanent(err)
	}
	h.suspensions = known
	return nil
}

func (h *historyWriter) copyEndedMoves(journal state.Journal) error {
	if len(journal.Recent) == 0 {
		return nil
	}
	last := journal.Recent[len(journal.Recent)-1].ID
	if last == h.lastCopied {
		return nil
	}
	if err := h.record(journal.Recent...); err != nil {
		return err
	}
	h.lastCopied = last
	return nil
}
