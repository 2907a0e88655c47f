package webhook

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/rebalance/internal/wakeup"
	"github.com/respread/respread/state"
)

const (
	// writePatience is how long a write of the journal may take. A drainer tries again after five seconds or more.
	writePatience = 5 * time.Second
	// unwrittenLife is how long an eviction that could not be handed over is admitted without another try.
	unwrittenLife = time.Hour
)

var errNoLeader = errors.New("no leader takes held evictions")

// handover keeps a copy of the journal, and writes the newly held evictions there: all that have gathered in one write.
type handover struct {
	config                     Config
	journalChanged, holdsAdded wakeup.Signal

	mu      sync.Mutex
	journal state.Journal
	// unwritten has the held evictions that the journal lacks. Those with an outcome could not be written.
	unwritten map[types.UID]state.HeldEviction
}

func newHandover(config Config) *handover {
	return &handover{
		config:         config,
		journalChanged: wakeup.New(),
		holdsAdded:     wakeup.New(),
		unwritten:      map[types.UID]state.HeldEviction{},
	}
}

// lookUp returns the journal, and the record of a pod's held eviction or nil. Neither may be changed.
func (h *handover) lookUp(pod types.UID) (state.Journal, *state.HeldEviction) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if held, found := h.unwritten[pod]; found {
		return h.journal, &held
	}
	return h.journal, h.journal.HeldEviction(pod)
}

// add queues a held eviction, unless it is known. It makes no request.
func (h *handover) add(held state.HeldEviction) {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, queued := h.unwritten[held.PodUID]
	if queued || h.journal.HeldEviction(held.PodUID) != nil {
		return
	}
	h.unwritten[held.PodUID] = held
	h.holdsAdded.Raise()
}

// work reads and writes in one goroutine, so that no older copy of the journal replaces a newer one.
func (h *handover) work(ctx context.Context) {
	go h.config.Journals.Watch(ctx, h.journalChanged.Raise)
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.holdsAdded:
			h.writeHolds(ctx)
		case <-h.journalChanged:
			if err := h.readJournal(ctx); err != nil && retry.Sleep(ctx, time.Second) {
				h.config.Log.Warn("admitting all evictions, since the journal cannot be read", "error", err)
				h.journalChanged.Raise()
			}
		}
	}
}

// readJournal leaves an empty journal after an error. That names no leader, so everything is admitted.
func (h *handover) readJournal(ctx context.Context) error {
	journal, err := h.config.Journals.Read(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.journal = journal
	return err
}

func (h *handover) writeHolds(ctx context.Context) {
	batch := h.waiting()
	if len(batch) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writePatience)
	defer cancel()
	var added []state.HeldEviction
	addBatch := func(j *state.Journal) error {
		// This also leaves a lost journal for the leader to replace.
		if j.WebhookLeader == "" {
			return errNoLeader
		}
		added = nil
		for _, held := range batch {
			if j.AddHeldEviction(held) {
				added = append(added, held)
			}
		}
		return nil
	}
	journal, err := h.config.Journals.Update(ctx, func(context.Context) bool { return true }, addBatch)
	if err != nil {
		h.config.Log.Warn("could not hand held evictions to the leader; admitting them", "evictions", len(batch), "error", err)
		h.giveUp(batch)
		return
	}
	for _, held := range added {
		h.config.Log.Info("holding an eviction", "namespace", held.Namespace, "pod", held.Pod)
		h.config.Metrics.EvictionHeld()
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	h.journal = journal
	for _, held := range batch {
		delete(h.unwritten, held.PodUID)
	}
}

func (h *handover) waiting() []state.HeldEviction {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.unwritten, func(_ types.UID, held state.HeldEviction) bool { return time.Since(held.Since) > unwrittenLife })
	var batch []state.HeldEviction
	for _, held := range h.unwritten {
		if held.Outcome == "" {
			batch = append(batch, held)
		}
	}
	return batch
}

// giveUp has the next try of each eviction admitted, since no leader is at work on it.
func (h *handover) giveUp(batch []state.HeldEviction) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, held := range batch {
		held.Outcome = state.HoldNoSurge
		h.unwritten[held.PodUID] = held
		h.config.Metrics.EvictionHeld()
		h.config.Metrics.HoldEnded(held.Outcome)
	}
}
