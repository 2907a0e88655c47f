package controller

import (
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// historyWriter adds one cluster's moves to the history file. Its errors are permanent.
type historyWriter struct {
	file    *state.History
	cluster state.Cluster
	// lastCopied is the ID of the journal's latest ended move that the file has.
	lastCopied string
}

func (h *historyWriter) record(moves ...state.Move) error {
	return retry.Permanent(h.file.Record(h.cluster, moves...))
}

func (h *historyWriter) checkWritable() error { return h.record() }

// copyEndedMoves adds the moves that a journal has on file, whichever process made them.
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
