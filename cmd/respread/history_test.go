package main

import (
	"encoding/json"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/respread/respread/state"
)

var (
	sampleTime = time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC)
	sampleDNS  = state.Workload{Kind: "Deployment", Namespace: "kube-system", Name: "coredns"}
	sampleDB   = state.Workload{Kind: "StatefulSet", Namespace: "data", Name: "db"}
)

// sampleMoves has the IDs 1 to 4, a day apart. The last is in flight at sampleTime.
func sampleMoves() []state.Move {
	moves := []state.Move{
		{Workload: sampleDNS, Pod: "coredns-66bc5c9577-x2x7k", Strategy: state.Evict, To: "n2", Replacement: "coredns-66bc5c9577-new", Evicted: true, Outcome: state.Spread},
		{Workload: sampleDB, Pod: "db-1", Strategy: state.Evict, Outcome: state.Refused, Detail: "a webhook said \x1b[2Jno"},
		{Workload: sampleDB, Pod: "db-1", Strategy: state.Evict, NoSurge: "its pods keep their names", To: "n1", Evicted: true, Outcome: state.NoGain, Detail: "db-1 landed on n1 again"},
		{Workload: sampleDNS, Pod: "coredns-66bc5c9577-9qzlm", Strategy: state.Surge, Before: state.Baseline{Selector: "k8s-app=kube-dns"}},
	}
	for i := range moves {
		m := &moves[i]
		m.ID, m.PodUID, m.From, m.Why, m.Actor = strconv.Itoa(i+1), "uid", "n1", "2 replicas share n1", "respread-a"
		m.Started = sampleTime.AddDate(0, 0, i-3).Add(-time.Minute)
		m.Steps = []state.Step{{Name: state.StepPlanned, Time: m.Started}}
		if m.Outcome != "" {
			m.Ended = m.Started.Add(9 * time.Second)
		}
	}
	return moves
}

func recordMoves(t *testing.T, id, server string, moves ...state.Move) {
	t.Helper()
	if err := (&state.History{Path: os.Getenv("RESPREAD_STATE")}).Record(state.Cluster{ID: id, Server: server}, moves...); err != nil {
		t.Fatal(err)
	}
}

// wantListed checks the cluster's ID and those of its moves, written as "blue:124".
func wantListed(t *testing.T, want string, args ...string) history {
	t.Helper()
	r := invoke(t, append([]string{"history", "-o", "json"}, args...)...)
	var h history
	if err := json.Unmarshal([]byte(r.out), &h); err != nil {
		t.Fatalf("%v: %s", err, r.err)
	}
	got := h.Cluster.ID + ":"
	for _, move := range h.Moves {
		got += move.ID
	}
	if got != want {
		t.Errorf("history %v = %s, want %s", args, got, want)
	}
	return h
}

func TestHistoryOutput(t *testing.T) {
	isolate(t)
	recordMoves(t, "blue", "https://blue.example", sampleMoves()...)
	golden(t, "history.json", invoke(t, "history", "deploy/coredns", "-o", "json").out)
	for _, width := range []string{"80", "160"} {
		t.Setenv("COLUMNS", width)
		r := invoke(t, "history")
		golden(t, "history-"+width+".txt", r.out+r.err)
	}
	invoke(t, "history", "-n", "web").want(t, 0, "No recorded move matches (4 in all).")
}

func TestHistoryFilters(t *testing.T) {
	isolate(t)
	recordMoves(t, "blue", "", sampleMoves()...)
	for line, want := range map[string]string{
		"":                                    "1234",
		"coredns":                             "14",
		"sts/coredns":                         "",
		"statefulsets.apps/db -n data":        "23",
		"--workload StatefulSet/data/db":      "23",
		"coredns-66bc5c9577-x2x7k":            "1",
		"pod/coredns-66bc5c9577-new":          "1",
		"po db-1 -n data":                     "23",
		"db-1 -n shop":                        "",
		"pod/db":                              "",
		"sts/db-1":                            "",
		"-n kube-system":                      "14",
		"--outcome refused,in-flight":         "24",
		"--since 2026-03-01":                  "34",
		"--since 2026-03-01T12:00:00+01:00":   "4",
		"--since 36500d db --outcome no-gain": "3",
		"--since 1s":                          "",
	} {
		wantListed(t, "blue:"+want, strings.Fields(line)...)
	}
}

func TestHistoryJoinsFileAndJournal(t *testing.T) {
	server, moves := serveJournal(t), sampleMoves()
	invoke(t, "history").want(t, 0, "No moves are recorded.")

	server.put(t, state.Journal{Recent: moves[:3], Move: &moves[3]})
	wantListed(t, "blue:1234")
	if _, err := os.Stat(os.Getenv("RESPREAD_STATE")); err == nil {
		t.Error("history created the state file")
	}

	unfinished := moves[1]
	unfinished.Outcome = ""
	recordMoves(t, "blue", "", unfinished)
	if h := wantListed(t, "blue:234"); h.Moves[0].Outcome != state.Refused {
		t.Errorf("the file's older copy was shown: %+v", h.Moves[0])
	}

	server.putText("{")
	wantListed(t, "blue:2")
}

func TestHistoryNeverMixesClusters(t *testing.T) {
	server, moves := serveJournal(t), sampleMoves()
	recordMoves(t, "green", "https://green.example", moves[0])
	wantListed(t, "blue:")

	recordMoves(t, "blue", server.URL, moves[1])
	wantListed(t, "blue:2")
	wantListed(t, "green:1", "--cluster-id=green")
	invoke(t, "history", "--cluster-id=red").want(t, 1, "green (https://green.example)")

	server.mux.HandleFunc("GET /version", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	wantListed(t, "blue:2")

	if err := os.Remove(os.Getenv("KUBECONFIG")); err != nil {
		t.Fatal(err)
	}
	invoke(t, "history").want(t, 1, "--cluster-id")
}

func TestHistoryShowsSuspensionsFromFileAndJournal(t *testing.T) {
	server := serveJournal(t)
	old := state.Suspension{Reason: "audit", Since: sampleTime.AddDate(0, -1, 0), Until: sampleTime.AddDate(0, -1, 1)}
	freeze := state.Suspension{Reason: "freeze", Author: "ada", Since: sampleTime}
	file := &state.History{Path: os.Getenv("RESPREAD_STATE")}
	if err := file.RecordSuspensions(state.Cluster{ID: "blue"}, []state.Suspension{old, freeze}); err != nil {
		t.Fatal(err)
	}
	freeze.Lifted = state.Lifting{At: sampleTime.Add(time.Hour), By: "bob"}
	server.put(t, state.Journal{PastSuspensions: []state.Suspension{freeze}, Suspensions: []state.Suspension{{Since: sampleTime.Add(time.Minute)}}})

	golden(t, "history-suspensions.txt", invoke(t, "history").out)
	for line, want := range map[string]int{"--since=2026-03-01": 2, "--since=1s": 1, "coredns": 0} {
		if got := wantListed(t, "blue:", line).Suspensions; len(got) != want {
			t.Errorf("%s: got %+v, want %d", line, got, want)
		}
	}
}
