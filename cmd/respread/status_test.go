package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/cmd/respread/internal/render"
	"github.com/respread/respread/state"
)

// busyJournal has everything in force at now.
func busyJournal(now time.Time) state.Journal {
	moves := sampleMoves()
	return state.Journal{
		Leader: "respread-a", Move: &moves[3], Recent: moves[:3],
		Evictions:       []time.Time{now.Add(-time.Minute)},
		Workloads:       []state.Memory{{Workload: sampleDB, Failures: 2, Outcome: state.NoGain, BackOffUntil: now.Add(time.Hour), Restacks: []time.Time{now}, Updated: now}},
		AllBackOffUntil: now.Add(5 * time.Minute),
		CautiousUntil:   now.Add(10 * time.Minute),
		Halts:           []state.Halt{{Workload: sampleDB, Since: now.Add(-3 * time.Minute)}},
		Suspensions:     []state.Suspension{{Reason: "node\aupgrade", Since: now.Add(-30 * time.Second), Until: now.Add(2 * time.Hour)}},
		Holds:           []state.Hold{{Workload: sampleDB, Reason: "backing-off", Message: "its last 2 moves gained nothing, so it is left alone for an hour"}},
		HoldCount:       3,
	}
}

func leaseRenewedAt(renewed time.Time) coordinationv1.LeaseSpec {
	return coordinationv1.LeaseSpec{HolderIdentity: new("respread-a"), LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(renewed))}
}

func (s *journalServer) addLease() {
	s.mux.HandleFunc("GET /apis/coordination.k8s.io/v1/namespaces/kube-system/leases/respread", func(w http.ResponseWriter, r *http.Request) {
		reply(w, r, &coordinationv1.Lease{Spec: leaseRenewedAt(time.Now())})
	})
}

func TestStatusOutput(t *testing.T) {
	t.Setenv("COLUMNS", "80")
	lease, journal := leaseRenewedAt(sampleTime.Add(-2*time.Second)), busyJournal(sampleTime)
	journal.Settings = &state.Settings{
		Leader: "respread-a", Pod: &state.PodName{Namespace: "ops", Name: "respread-7d9"}, NoSurge: true,
		Values: map[string]string{"all": "true", "settle": "2m0s", "windows": "Sat,Sun"},
	}
	journal.Suspensions = append(journal.Suspensions, state.Suspension{Author: "ada", Since: sampleTime, Until: sampleTime.Add(time.Hour)})
	journal.Workloads[0].FailedStart = &state.FailedStart{At: sampleTime.Add(-time.Hour), WaitingFor: "the container db"}
	for name, now := range map[string]time.Time{"status-busy": sampleTime, "status-lapsed": sampleTime.Add(3 * time.Hour)} {
		s := newStatus(&lease, &journal, subject{}, now)
		s.LockNamespace, s.Journal = "kube-system", true
		var text, json strings.Builder
		p := render.NewPrinter(&text)
		s.print(p, now)
		if err := errors.Join(p.Err(), render.Encode(&json, render.JSON, "Status", s)); err != nil {
			t.Fatal(err)
		}
		golden(t, name+".txt", text.String())
		golden(t, name+".json", json.String())
	}
}

func TestStatusReadsLeaseAndJournal(t *testing.T) {
	server := serveJournal(t)
	golden(t, "status-new.txt", invoke(t, "status").out)

	server.addLease()
	server.put(t, busyJournal(time.Now()))
	invoke(t, "status", "-o", "yaml").want(t, 0, "holder: respread-a").want(t, 0, "holdCount: 3")

	server.putText("{")
	invoke(t, "status").want(t, 1, "ConfigMap kube-system/respread is damaged")
}

func TestStatusNarrowsToAWorkloadOrANamespace(t *testing.T) {
	server := serveJournal(t)
	server.put(t, busyJournal(time.Now()))
	type shown struct{ Moving, Moved, Held, BackingOff string }
	for line, want := range map[string]shown{
		"":                              {"coredns", "db", "db", "db"},
		"-n data":                       {"", "db", "db", "db"},
		"sts db":                        {"", "db", "db", "db"},
		"pod/db-1":                      {"", "db", "db", "db"},
		"deploy/coredns -n kube-system": {"coredns", "coredns", "", ""},
		"db -n shop":                    {},
	} {
		var s status
		r := invoke(t, strings.Fields("status -o json "+line)...)
		if err := json.Unmarshal([]byte(r.out), &s); err != nil {
			t.Fatalf("%s: %v: %s", line, err, r.err)
		}
		var got shown
		if s.Move != nil {
			got.Moving = s.Move.Workload.Name
		}
		if s.LastMove != nil {
			got.Moved = s.LastMove.Workload.Name
		}
		for _, hold := range s.Holds {
			got.Held += hold.Workload.Name
		}
		for _, b := range s.BackOffs {
			got.BackingOff += b.Workload.Name
		}
		if got != want || s.Suspension == nil {
			t.Errorf("%s: got %+v, want %+v and the suspension", line, got, want)
		}
	}
	invoke(t, "status", "pod/other").want(t, 1, "respread plan pod/other")
}

func TestTheLogCommandNeverNamesAStandby(t *testing.T) {
	lease := leaseRenewedAt(sampleTime)
	journal := state.Journal{Settings: &state.Settings{Leader: "respread-b", Pod: &state.PodName{Namespace: "ops", Name: "b"}}}
	if got := newStatus(&lease, &journal, subject{}, sampleTime).LogCommand; got != "" {
		t.Errorf("got %q", got)
	}
}
