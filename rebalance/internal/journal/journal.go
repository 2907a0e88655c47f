// Package journal is how every command reads, follows and changes the journal, and what becomes of a lost one.
package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// Store is the journal of one cluster. Only writers need Log and Caution.
type Store struct {
	Client    kubernetes.Interface
	Namespace string
	Log       *slog.Logger
	// Caution outlasts a move that was lost with the journal.
	Caution time.Duration
}

// Read is for those who only look: a journal that is absent or damaged is an empty one.
func (s Store) Read(ctx context.Context) (state.Journal, error) {
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	journal, err := state.NewJournalStore(s.Client.CoreV1(), s.Namespace).Read(ctx)
	if errors.Is(err, state.ErrNoJournal) || errors.Is(err, state.ErrDamaged) {
		return state.Journal{}, nil
	}
	return journal, err
}

// Watch calls changed after each change to the journal, until ctx ends.
func (s Store) Watch(ctx context.Context, changed func()) {
	source := &cache.ListWatch{
		// A watch from no version begins with the journal as it is, so no permission to list is needed.
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) { return &corev1.ConfigMapList{}, nil },
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = metav1.ObjectNameField + "=" + state.Name
			return s.Client.CoreV1().ConfigMaps(s.Namespace).Watch(ctx, options)
		},
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source,
		ObjectType:    &corev1.ConfigMap{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			UpdateFunc: func(any, any) { changed() },
			DeleteFunc: func(any) { changed() },
		},
	})
	informer.RunWithContext(ctx)
}

// Update changes the journal. A new one takes the place of one that is damaged, or absent
// though it existed; it warns of that, and starts with caution.
func (s Store) Update(ctx context.Context, existed func(context.Context) bool, change func(*state.Journal) error) (state.Journal, error) {
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	var loss error
	journal, err := state.NewJournalStore(s.Client.CoreV1(), s.Namespace).Update(ctx, func(j *state.Journal, lost error) error {
		loss = nil
		if errors.Is(lost, state.ErrDamaged) || lost != nil && existed(ctx) {
			loss = fmt.Errorf("the journal was lost: %w", lost)
			j.CautiousUntil = time.Now().Add(s.Caution).UTC()
		}
		return change(j)
	})
	if err == nil && loss != nil {
		s.Log.Warn("the journal was deleted or damaged; starting a new one, without its back-offs or suspension",
			"cautiousUntil", journal.CautiousUntil.Format(time.RFC3339), "error", loss)
	}
	return journal, err
}

// Change is Update for those who do not lead. Where there is a Lease, there was a journal.
func (s Store) Change(ctx context.Context, change func(*state.Journal)) (state.Journal, error) {
	existed := func(ctx context.Context) bool {
		_, err := s.Client.CoordinationV1().Leases(s.Namespace).Get(ctx, state.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			s.Log.Warn("there was no journal; if respread runs in this cluster, check --lock-namespace", "namespace", s.Namespace)
		}
		return !apierrors.IsNotFound(err)
	}
	return s.Update(ctx, existed, func(j *state.Journal) error {
		change(j)
		return nil
	})
}

// NewMove returns the beginning of a move's record.
func NewMove(actor string) *state.Move {
	started := time.Now().UTC()
	id := started.Format("20060102T150405.000000Z") + "-" + strings.ToLower(rand.Text()[:8])
	return &state.Move{ID: id, Actor: actor, Started: started}
}
