package nodedrain

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

const leaderPoll = 2 * time.Second

// leader is what a drain knows of a respread that runs beside it. There may be none, or the caller may not be allowed to see it.
type leader struct {
	store journal.Store
	// journal has moves in flight only while the leader is alive, since nobody else carries them on.
	journal state.Journal
	alive   bool
	readAt  time.Time
}

func newLeader(client kubernetes.Interface, options Options) *leader {
	return &leader{store: journal.Store{Client: client, Namespace: options.LockNamespace, Log: options.Log}}
}

func (l *leader) refreshIfOld(ctx context.Context) {
	if time.Since(l.readAt) < leaderPoll {
		return
	}
	if err := l.refresh(ctx); err != nil {
		l.store.Log.Debug("could not look for a leader", "error", err)
	}
}

// refresh keeps what was known before if it fails.
func (l *leader) refresh(ctx context.Context) error {
	l.readAt = time.Now()
	alive, err := l.holdsLease(ctx)
	if err != nil {
		return err
	}
	stored, err := l.store.Read(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if !alive {
		stored.Move = nil
		stored.DrainMoves = nil
	}
	l.alive = alive
	l.journal = stored
	return nil
}

func (l *leader) holdsLease(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	held, err := l.store.Client.CoordinationV1().Leases(l.store.Namespace).Get(ctx, state.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return lease.InForce(resourcelock.LeaseSpecToLeaderElectionRecord(&held.Spec)), nil
}

func (l *leader) movesInFlight() []state.Move {
	return slices.DeleteFunc(l.journal.KnownMoves(), func(move state.Move) bool { return move.Outcome != "" })
}
