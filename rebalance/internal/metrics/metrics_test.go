package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

func get(m *Metrics, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	m.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func TestOnlyAnOverdueLeaderIsUnhealthy(t *testing.T) {
	m := New()
	for _, step := range []struct {
		name string
		do   func()
		want int
	}{
		{"on time", func() { m.DueWithin(time.Hour) }, http.StatusOK},
		{"overdue", func() { m.DueWithin(-time.Second) }, http.StatusServiceUnavailable},
		{"standing by", m.StandBy, http.StatusOK},
	} {
		step.do()
		if got := get(m, "/healthz").Code; got != step.want {
			t.Errorf("%s: got %d, want %d", step.name, got, step.want)
		}
	}
}

func TestAHoldThatEndsGoesToZero(t *testing.T) {
	m := New()
	m.Passed(planner.Pass{Holds: []planner.Hold{{Reason: reason.Settling}}}, false)
	m.Passed(planner.Pass{Holds: []planner.Hold{{Reason: reason.NoTarget}, {Reason: reason.NoTarget}}, OnOneNode: 3}, true)
	text := get(m, "/metrics").Body.String()
	for _, want := range []string{`respread_holds{reason="settling"} 0`, `respread_holds{reason="no-target"} 2`, `respread_workloads_at_risk{level="node"} 3`, "respread_suspended 1"} {
		if !strings.Contains(text, "\n"+want+"\n") {
			t.Errorf("no line %s", want)
		}
	}
}

func TestOnlyTheMostEndangeredWorkloadsAreNamed(t *testing.T) {
	var risks []planner.Risk
	for i := range 2 * mostNamed {
		risks = append(risks, planner.Risk{Workload: state.Workload{Kind: "Deployment", Namespace: "shop", Name: fmt.Sprint("web", i)}, OnOneNode: i == 0, InOneZone: true})
	}
	m := New()
	for _, step := range []struct {
		do     func()
		series int
		first  bool
	}{
		{func() { m.Passed(planner.Pass{AtRisk: risks}, false) }, mostNamed + 1, true},
		{func() { m.Passed(planner.Pass{AtRisk: risks[1:3]}, false) }, 2, false},
		{m.StandBy, 0, false},
	} {
		step.do()
		text := get(m, "/metrics").Body.String()
		first := strings.Contains(text, `respread_workload_at_risk{kind="Deployment",level="node",name="web0",namespace="shop"} 1`)
		if series := strings.Count(text, "\nrespread_workload_at_risk{"); series != step.series || first != step.first {
			t.Errorf("got %d series and the first %t, want %d and %t", series, first, step.series, step.first)
		}
	}
}

func TestFailedStartsAndReleasedPodsAreTheLeadersToReport(t *testing.T) {
	var failed []state.Workload
	for i := range 2 * mostNamed {
		failed = append(failed, state.Workload{Kind: "Deployment", Namespace: "shop", Name: fmt.Sprint("web", i)})
	}
	m := New()
	m.Passed(planner.Pass{FailedStarts: failed}, false)
	m.PodsInMidMove(0, 2)
	text := get(m, "/metrics").Body.String()
	for _, want := range []string{`respread_workload_start_failed{kind="Deployment",name="web0",namespace="shop"} 1`, "respread_released_pods 2"} {
		if !strings.Contains(text, "\n"+want+"\n") {
			t.Errorf("no line %s", want)
		}
	}
	if series := strings.Count(text, "\nrespread_workload_start_failed{"); series != mostNamed {
		t.Errorf("got %d series of failed starts, want %d", series, mostNamed)
	}

	m.StandBy()
	text = get(m, "/metrics").Body.String()
	if strings.Contains(text, "respread_workload_start_failed{") || !strings.Contains(text, "\nrespread_released_pods 0\n") {
		t.Errorf("a standby reports:\n%s", text)
	}
}
