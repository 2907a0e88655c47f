package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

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
	since := server.journal(t).Suspensions[0].Since
	want.Suspensions = []state.Suspension{{Reason: "audit", Since: since, Until: since.Add(24 * time.Hour)}}
	check()

	invoke(t, "resume").want(t, 0, "Lifted the suspension.\nLifted the halt").want(t, 0, "still backing off")
	want.Suspensions, want.Halts = nil, nil
	check()

	invoke(t, "resume", "--clear-backoffs").want(t, 0, "neither suspended nor halted")
	want.Workloads, want.AllBackOffUntil = []state.Memory{{Workload: sampleDB, Updated: want.Workloads[0].Updated}}, time.Time{}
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

func TestCleanupNeverShortensASuspension(t *testing.T) {
	for length, want := range map[string]string{"1m": "node\aupgrade", "3h": "cleanup"} {
		server := serveJournal(t)
		server.put(t, busyJournal(time.Now()))
		invoke(t, "cleanup", "--suspend-for", length)
		if got := server.journal(t).Suspensions[0].Reason; got != want {
			t.Errorf("with %s, the suspension is for %q, want %q", length, got, want)
		}
	}
}
