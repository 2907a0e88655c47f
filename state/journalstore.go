package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

// Name is the name of both the journal's ConfigMap and the Lease.
const Name = "respread"

const (
	journalKey     = "journal"
	damagedKey     = "damaged"
	maxDamagedText = 32 << 10
)

var swaps = wait.Backoff{Steps: 20, Duration: 20 * time.Millisecond, Factor: 1.1, Jitter: 3}

// ErrNoJournal means that the cluster has no journal.
var ErrNoJournal = errors.New("there is no journal")

type storedJournal struct {
	Format int `json:"format"`
	Journal
}

// DecodeJournal reads and validates the journal in a ConfigMap. Its error is
// ErrDamaged or ErrNewerFormat, and comes with an empty Journal.
func DecodeJournal(configMap *corev1.ConfigMap) (Journal, error) {
	journal, err := decodeJournal([]byte(configMap.Data[journalKey]))
	if err != nil {
		return Journal{}, fmt.Errorf("the journal in ConfigMap %s/%s is %w", configMap.Namespace, configMap.Name, err)
	}
	return journal, nil
}

func decodeJournal(text []byte) (Journal, error) {
	// The version is read alone, since a newer format may give any field another type.
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(text, &header); err != nil {
		return Journal{}, damaged(err)
	}
	if err := checkFormat(header.Format, journalFormat); err != nil {
		return Journal{}, err
	}
	var journal Journal
	if err := json.Unmarshal(text, &journal); err != nil {
		return Journal{}, damaged(err)
	}
	if header.Format == 1 {
		if err := migrateFormat1(text, &journal); err != nil {
			return Journal{}, damaged(err)
		}
	}
	// What cannot be written back, such as a time in zone +24:00, would block every update.
	if _, err := encodeJournal(journal); err != nil {
		return Journal{}, damaged(err)
	}
	return journal, nil
}

func encodeJournal(journal Journal) (string, error) {
	if err := journal.check(); err != nil {
		return "", err
	}
	text, err := json.Marshal(storedJournal{Format: journalFormat, Journal: journal})
	return string(text), err
}

// JournalStore keeps the journal in a ConfigMap. It is safe for concurrent use.
type JournalStore struct {
	configMaps corev1client.ConfigMapInterface
	namespace  string
}

// NewJournalStore returns the store of the journal in a namespace.
func NewJournalStore(client corev1client.ConfigMapsGetter, namespace string) *JournalStore {
	return &JournalStore{configMaps: client.ConfigMaps(namespace), namespace: namespace}
}

// Read returns the journal. Besides the API server's errors, it gives
// ErrNoJournal, ErrDamaged or ErrNewerFormat.
func (s *JournalStore) Read(ctx context.Context) (Journal, error) {
	_, journal, err := s.get(ctx)
	return journal, err
}

// get also returns the ConfigMap to write to, if the journal is readable, absent or damaged.
func (s *JournalStore) get(ctx context.Context) (*corev1.ConfigMap, Journal, error) {
	configMap, err := s.configMaps.Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		meta := metav1.ObjectMeta{Namespace: s.namespace, Name: Name, Labels: map[string]string{"app.kubernetes.io/name": Name}}
		return &corev1.ConfigMap{ObjectMeta: meta}, Journal{}, ErrNoJournal
	}
	if err != nil {
		return nil, Journal{}, fmt.Errorf("read the journal: %w", err)
	}
	journal, err := DecodeJournal(configMap)
	if errors.Is(err, ErrNewerFormat) {
		return nil, Journal{}, err
	}
	return configMap, journal, err
}

// Update reads the journal, calls change and writes the result by
// compare-and-swap. When another writer came between, it starts again, so
// change may run several times. It returns the journal as it now stands.
//
// If the journal is absent or damaged, change gets an empty one, and ErrNoJournal
// or an ErrDamaged error as lost. An error from change aborts the update and is
// returned as it is. Nothing is written if nothing changed, nor over a newer format.
func (s *JournalStore) Update(ctx context.Context, change func(j *Journal, lost error) error) (journal Journal, err error) {
	var raced bool
	err = retry.OnError(swaps, func(error) bool { return raced }, func() error {
		var configMap *corev1.ConfigMap
		var lost error
		raced = false
		if configMap, journal, lost = s.get(ctx); configMap == nil {
			return lost
		}
		before, _ := encodeJournal(journal) // decoding has proved that it can be encoded
		if err := change(&journal, lost); err != nil {
			return err
		}
		journal.trim(time.Now())
		after, err := encodeJournal(journal)
		if err != nil {
			return fmt.Errorf("encode the journal: %w", err)
		}
		if after == before {
			return nil
		}
		if raced, err = s.swap(ctx, configMap, after, lost); err != nil {
			return fmt.Errorf("write the journal: %w", err)
		}
		return nil
	})
	if err != nil {
		return Journal{}, err
	}
	return journal, nil
}

// swap writes the text, and reports whether an error means that another writer came first.
func (s *JournalStore) swap(ctx context.Context, configMap *corev1.ConfigMap, text string, lost error) (raced bool, err error) {
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	if old := configMap.Data[journalKey]; lost != nil && old != "" {
		configMap.Data[damagedKey] = strings.ToValidUTF8(old[:min(len(old), maxDamagedText)], "")
	}
	configMap.Data[journalKey] = text
	if errors.Is(lost, ErrNoJournal) {
		_, err = s.configMaps.Create(ctx, configMap, metav1.CreateOptions{})
		return apierrors.IsAlreadyExists(err), err
	}
	_, err = s.configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err), err
}
