//go:build unix

package faults_test

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/e2e/internal/audit"
)

var (
	lock             = metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "respread"}
	lease            = &coordinationv1.Lease{ObjectMeta: lock}
	journalConfigMap = &corev1.ConfigMap{ObjectMeta: lock}
)

type move struct {
	ID, Pod, Strategy, Outcome, Cause, Detail string
	PodUID                                    types.UID
	Evicted, Gated                            bool
	Started, Ended                            time.Time
	Steps                                     []struct{ Name string }
}

type journal struct {
	Leader string
	Move   *move
	Recent []move
}

func (w world) journalData() map[string]string {
	w.T.Helper()
	configMap, err := w.Client().CoreV1().ConfigMaps(lock.Namespace).Get(w.Ctx, lock.Name, metav1.GetOptions{})
	w.Must(err)
	return configMap.Data
}

func (w world) journal() journal {
	w.T.Helper()
	var j journal
	w.Must(json.Unmarshal([]byte(w.journalData()["journal"]), &j))
	return j
}

func (w world) overwriteJournal(text string) {
	w.T.Helper()
	patch, err := json.Marshal(corev1.ConfigMap{Data: map[string]string{"journal": text}})
	w.Must(err)
	w.Patch(journalConfigMap, string(patch))
}

// history reads the file alone. Without --cluster-id the journal would fill its gaps.
func (p *process) history() []move {
	p.w.T.Helper()
	system, err := p.w.Client().CoreV1().Namespaces().Get(p.w.Ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	p.w.Must(err)
	return p.w.moves(p.w.output(p.command, "history", "--output=json", "--cluster-id="+string(system.UID)))
}

func (w world) moves(output string) []move {
	w.T.Helper()
	var history struct{ Moves []move }
	w.Must(json.Unmarshal([]byte(output), &history))
	return history.Moves
}

func (w world) requests() []audit.Request {
	w.T.Helper()
	requests, err := w.Requests(w.Ctx)
	w.Must(err)
	return requests
}

// evictions returns the pod of each eviction that the audit log shows as accepted, in order.
func (w world) evictions() []types.UID {
	w.T.Helper()
	var pods []types.UID
	for _, request := range w.requests() {
		if request.Evicts() {
			var eviction policyv1.Eviction
			w.Must(json.Unmarshal(request.Body, &eviction))
			pods = append(pods, *eviction.DeleteOptions.Preconditions.UID)
		}
	}
	return pods
}

// evictedIn returns the pod of each move that is recorded as having evicted it.
func evictedIn(history []move) []types.UID {
	var pods []types.UID
	for _, m := range history {
		if m.Evicted {
			pods = append(pods, m.PodUID)
		}
	}
	return pods
}

// expectOnRecord checks that a history has each accepted eviction exactly once, no other, and no open move.
func (w world) expectOnRecord(history []move) {
	w.T.Helper()
	if diff := cmp.Diff(w.evictions(), evictedIn(history)); diff != "" {
		w.T.Errorf("evicted pods (-audit log +history):\n%s", diff)
	}
	if i := slices.IndexFunc(history, func(m move) bool { return m.Outcome == "" }); i >= 0 {
		w.T.Errorf("a move was never closed: %+v", history[i])
	}
}
