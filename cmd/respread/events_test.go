package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/state"
)

// serveOnlyEvents is a cluster in which the user may read nothing but the Events of the namespace data.
func serveOnlyEvents(t *testing.T, events ...corev1.Event) {
	t.Helper()
	serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/namespaces/data/events" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		reply(w, r, &corev1.EventList{Items: events})
	}))
}

func eventAt(at time.Time, annotations map[string]string) corev1.Event {
	return corev1.Event{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}, LastTimestamp: metav1.NewTime(at)}
}

func TestAUserOfOneNamespaceIsAnsweredFromItsEvents(t *testing.T) {
	ended := sampleMoves()[2]
	started := ended
	started.Outcome = ""
	cache := state.Workload{Kind: "Deployment", Namespace: "data", Name: "cache"}
	held := func(w state.Workload, reason string) map[string]string {
		return state.HoldAnnotations(state.Hold{Workload: w, Reason: reason})
	}
	before := ended.Started.Add(-time.Minute)
	serveOnlyEvents(t,
		eventAt(ended.Ended, state.MoveAnnotations(ended)),
		eventAt(ended.Ended, state.MoveAnnotations(started)),
		eventAt(before, held(sampleDB, "settling")),
		eventAt(ended.Ended, held(cache, "empty-dir")),
		eventAt(before, held(cache, "settling")),
		eventAt(before.Add(-time.Minute), map[string]string{"respread.io/move": "{"}),
	)

	if h := wantListed(t, ":3", "db-1", "-n", "data"); h.Moves[0].Outcome != state.NoGain {
		t.Errorf("the earlier copy was shown: %+v", h.Moves[0])
	}
	invoke(t, "history", "-n", "data").want(t, 0, "2026-03-01T09:57:00Z")
	status := invoke(t, "status", "-n", "data").want(t, 0, "empty-dir").want(t, 0, "StatefulSet/data/db, no-gain")
	if strings.Contains(status.out, "settling") || strings.Contains(status.out, "Leader") {
		t.Errorf("it shows a hold that has ended, or claims to know the leader:\n%s", status.out)
	}
	for _, command := range []string{"history", "status"} {
		invoke(t, command).want(t, 1, "Events of namespace default instead (choose yours with -n)")
	}
}
