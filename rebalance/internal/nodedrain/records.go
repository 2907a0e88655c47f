package nodedrain

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// records files ended moves. A failure to do so is no reason to leave a node half drained, so it is only logged.
type records struct {
	Options
	client kubernetes.Interface
	server string
	// clusterID is "" until the first move is filed.
	clusterID string
}

func (r *records) file(ctx context.Context, moves []state.Move) {
	if len(moves) == 0 {
		return
	}
	// Ctrl-C must not cost the record of a move that has ended.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retry.RequestTimeout)
	defer cancel()
	if err := r.addToHistory(ctx, moves); err != nil {
		r.Log.Warn("could not add moves to the history", "error", err)
	}
	if err := r.addToJournal(ctx, moves); err != nil {
		r.Log.Warn("could not add moves to the journal", "error", err)
	}
}

func (r *records) addToHistory(ctx context.Context, moves []state.Move) error {
	if r.History == nil {
		return nil
	}
	if r.clusterID == "" {
		system, err := r.client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("identify the cluster: %w", err)
		}
		r.clusterID = string(system.UID)
	}
	return r.History.Record(state.Cluster{ID: r.clusterID, Server: r.server}, withoutBaselines(moves)...)
}

// addToJournal neither creates a journal nor replaces a damaged one.
func (r *records) addToJournal(ctx context.Context, moves []state.Move) error {
	_, err := state.NewJournalStore(r.client.CoreV1(), r.LockNamespace).Update(ctx, func(j *state.Journal, lost error) error {
		if lost != nil {
			return lost
		}
		for _, move := range moves {
			j.End(move, r.Backoff)
		}
		return nil
	})
	if errors.Is(err, state.ErrNoJournal) || apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func withoutBaselines(moves []state.Move) []state.Move {
	var ended []state.Move
	for _, move := range moves {
		move.Before = state.Baseline{}
		ended = append(ended, move)
	}
	return ended
}
