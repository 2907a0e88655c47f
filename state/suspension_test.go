package state

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestSuspendReplacesOnlyTheSameReason(t *testing.T) {
	start := time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC)
	later := start.Add(time.Hour)
	for name, test := range map[string]struct {
		first, second string
		replaces      bool
	}{
		"another reason":  {"freeze", "upgrade", false},
		"no reason":       {"freeze", "", false},
		"neither has one": {"", "", false},
		"the same reason": {"freeze", "freeze", true},
	} {
		long := Suspension{Reason: test.first, Since: start, Until: start.AddDate(0, 0, 14)}
		short := Suspension{Reason: test.second, Author: "ada", Since: later, Until: later.Add(time.Second)}
		j := Journal{Suspensions: []Suspension{long}}
		replaced, err := j.Suspend(short)
		if err != nil {
			t.Fatal(err)
		}
		want := Journal{Suspensions: []Suspension{long, short}}
		if test.replaces {
			long.Lifted = Lifting{At: later, By: "ada", Replaced: true}
			want = Journal{Suspensions: []Suspension{short}, PastSuspensions: []Suspension{long}}
		}
		if diff := cmp.Diff(want, j) + cmp.Diff(want.PastSuspensions, replaced); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		if j.Suspended(later.Add(time.Minute)) == test.replaces {
			t.Errorf("%s: a minute later, suspended is %t", name, test.replaces)
		}
	}
}

func TestSuspensionsInTheJournalAreBounded(t *testing.T) {
	var j Journal
	now := time.Now()
	for range 3 * maxSuspensions {
		now = now.Add(time.Minute)
		if _, err := j.Suspend(Suspension{Since: now, Until: now.Add(time.Second)}); err != nil {
			t.Fatalf("those that had ended were counted: %v", err)
		}
	}
	if len(j.Suspensions) != 1 || len(j.PastSuspensions) != maxPastSuspensions {
		t.Errorf("kept %d and %d past ones", len(j.Suspensions), len(j.PastSuspensions))
	}
	var err error
	for range maxSuspensions {
		_, err = j.Suspend(Suspension{Since: now})
	}
	if !errors.Is(err, ErrTooManySuspensions) || len(j.Suspensions) != maxSuspensions {
		t.Errorf("got %v, with %d in force", err, len(j.Suspensions))
	}
}

func TestHistoryKeepsSuspensionsBesideMoves(t *testing.T) {
	h := &History{Path: filepath.Join(t.TempDir(), "history.db"), MaxAge: 24 * time.Hour}
	cluster := Cluster{ID: "blue"}
	check := func(want ...Suspension) {
		t.Helper()
		got, err := h.ReadSuspensions(cluster.ID)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
	record := func(suspensions ...Suspension) {
		t.Helper()
		if err := h.RecordSuspensions(cluster, suspensions); err != nil {
			t.Fatal(err)
		}
	}
	move := Move{ID: "1", Workload: Workload{"Deployment", "shop", "web"}, Started: time.Now()}
	if err := h.Record(cluster, move); err != nil {
		t.Fatal(err)
	}
	check()

	lastWeek := time.Now().AddDate(0, 0, -7)
	freeze := Suspension{Reason: "freeze", Since: lastWeek}
	longOver := Suspension{Reason: "upgrade", Since: lastWeek, Until: lastWeek.Add(time.Hour)}
	record(freeze, longOver)
	check(freeze)

	lifted := freeze
	lifted.Lifted = Lifting{At: time.Now(), By: "ada"}
	record(lifted)
	record(freeze)
	check(lifted)

	moves, err := h.Read()
	if diff := cmp.Diff(map[Cluster][]Move{cluster: {move}}, moves); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}
