package main

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/state"
)

func TestSuspendAndResumeChangeNothingElse(t *testing.T) {
	server, want := serveJournal(t), busyJournal(time.Now())
	server.put(t, want)
	check := func() {
		t.Helper()
		if diff := cmp.Diff(want, server.journal(t)); diff != "" {
			t.Error(diff)
		}
	}

	invoke(t, "suspend", "--reason=audit", "--for=1d").want(t, 0, "will be seen to its end")
	added := server.journal(t).Suspensions[1]
	want.Suspensions = append(want.Suspensions, state.Suspension{Reason: "audit", Author: "ada", Since: added.Since, Until: added.Since.Add(24 * time.Hour)})
	check()

	invoke(t, "resume", "--all").want(t, 0, "(audit), set by ada.\nLifted the halt").want(t, 0, "still backing off")
	lifting := state.Lifting{At: server.journal(t).PastSuspensions[0].Lifted.At, By: "ada"}
	want.Suspensions[0].Lifted, want.Suspensions[1].Lifted = lifting, lifting
	want.PastSuspensions, want.Suspensions, want.Halts = want.Suspensions, nil, nil
	check()

	invoke(t, "resume", "--clear-backoffs").want(t, 0, "neither suspended nor halted")
	want.Workloads, want.AllBackOffUntil = []state.Memory{{Workload: sampleDB, Clearings: 1, Updated: want.Workloads[0].Updated}}, time.Time{}
	check()
}

func TestSuspendWorksBeforeTheFirstRun(t *testing.T) {
	server := serveJournal(t)
	invoke(t, "suspend").want(t, 0, "until 'respread resume'")
	if j := server.journal(t); !j.Suspended(time.Now().AddDate(1, 0, 0)) || !j.CautiousUntil.IsZero() {
		t.Errorf("journal: %+v", j)
	}
}

func TestADamagedJournalIsBegunAgainWithCaution(t *testing.T) {
	for _, args := range [][]string{{"suspend"}, {"resume"}, {"cleanup", "--suspend-for=1m"}} {
		server, earliest := serveJournal(t), time.Now().Add(10*time.Minute)
		server.putText("{")
		r := invoke(t, args...)
		if until := server.journal(t).CautiousUntil; until.Before(earliest) || !strings.Contains(r.err, "is damaged") {
			t.Errorf("%v: cautious until %s; log: %s", args, until, r.err)
		}
	}
}

func TestSuspendDoesNotHideADeletedJournal(t *testing.T) {
	server := serveJournal(t)
	server.addLease()
	invoke(t, "suspend").want(t, 0, "the journal was lost")
	if j := server.journal(t); !j.CautiousUntil.After(time.Now()) {
		t.Errorf("journal: %+v", j)
	}
}

// wantSuspended checks the reasons of the suspensions in force.
func (s *journalServer) wantSuspended(t *testing.T, want ...string) {
	t.Helper()
	journal := s.journal(t)
	var got []string
	for _, suspension := range journal.SuspensionsInForce(time.Now()) {
		got = append(got, suspension.Reason)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("suspensions (-want +got):\n%s", diff)
	}
}

func TestSuspensionsStandSideBySide(t *testing.T) {
	server := serveJournal(t)
	invoke(t, "suspend", "--reason=freeze", "--for=14d")
	invoke(t, "suspend", "--reason=upgrade", "--for=2h").want(t, 0, "Also in force: a suspension until")
	invoke(t, "suspend")
	invoke(t, "suspend", "--for=1h")
	server.wantSuspended(t, "freeze", "upgrade", "", "")

	invoke(t, "suspend", "--reason=upgrade", "--for=1h").want(t, 0, "This replaces the suspension until")
	server.wantSuspended(t, "freeze", "", "", "upgrade")

	invoke(t, "resume", "--clear-backoffs").want(t, 1, "(freeze), set by ada").want(t, 1, "--reason").want(t, 1, "--all")
	invoke(t, "resume", "--reason=freze").want(t, 0, `No suspension in force has the reason "freze"`)
	server.wantSuspended(t, "freeze", "", "", "upgrade")

	invoke(t, "resume", "--reason=upgrade").want(t, 0, "Still in force: a suspension until")
	invoke(t, "resume", "--reason=")
	server.wantSuspended(t, "freeze")
	invoke(t, "resume").want(t, 0, "Lifted the suspension until")
	server.wantSuspended(t)
}

func TestResumingOneReasonLeavesAHalt(t *testing.T) {
	server := serveJournal(t)
	server.put(t, busyJournal(time.Now()))
	invoke(t, "resume", "--reason=node\aupgrade").want(t, 0, "Still in force: the halt")
	if j := server.journal(t); len(j.Halts) != 1 || j.Suspended(time.Now()) {
		t.Errorf("journal: %+v", j)
	}
}

func TestASuspensionOfJournalFormat1LastsBesideANewOne(t *testing.T) {
	server := serveJournal(t)
	server.putText(`{"format":1,"suspension":{"reason":"freeze","since":"2026-03-02T10:00:00.123456789Z"}}`)
	invoke(t, "suspend", "--reason=upgrade", "--for=1h")
	server.wantSuspended(t, "freeze", "upgrade")
	invoke(t, "resume", "--reason=upgrade")
	server.wantSuspended(t, "freeze")
}

func TestCleanupNeverShortensASuspension(t *testing.T) {
	server := serveJournal(t)
	server.put(t, busyJournal(time.Now()))
	invoke(t, "cleanup", "--suspend-for=3h")
	invoke(t, "cleanup", "--suspend-for=1m")
	server.wantSuspended(t, "node\aupgrade", "cleanup")
	if j := server.journal(t); !j.Suspended(time.Now().Add(179 * time.Minute)) {
		t.Errorf("the longer one was cut short: %+v", j.Suspensions)
	}
}

func TestCleanupRenewsItsSuspensionWhileItWorks(t *testing.T) {
	server := serveJournal(t)
	var renewed atomic.Bool
	server.mux.HandleFunc("GET /api/v1/nodes", func(w http.ResponseWriter, r *http.Request) {
		first := server.stored.Load()
		for giveUp := time.Now().Add(10 * time.Second); !renewed.Load() && time.Now().Before(giveUp); {
			time.Sleep(10 * time.Millisecond)
			renewed.Store(server.stored.Load() != first)
		}
		reply(w, r, &corev1.NodeList{})
	})
	invoke(t, "cleanup", "--suspend-for=1s")
	if !renewed.Load() {
		t.Error("the journal was not written while the nodes were being listed")
	}
}
