// Package metrics serves Prometheus metrics and the probes. The gauges that name
// workloads are capped, so the number of series does not grow with the cluster.
package metrics

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Metrics is what one process reports. Only Handler, and the methods that count, are safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry

	atRisk, holds     *prometheus.GaugeVec
	moves             *prometheus.CounterVec
	duration          prometheus.Histogram
	halted, suspended prometheus.Gauge
	gated, released   prometheus.Gauge
	leader, lastPass  prometheus.Gauge
	held, saved       prometheus.Counter
	disagreements     prometheus.Counter
	givenUp           *prometheus.CounterVec

	// reasons holds those that have a series, which goes to 0 and never away.
	reasons map[reason.Code]int
	// named holds the workloads that have series of their own.
	named atomic.Pointer[namedWorkloads]
	// due is when the loop must next show a sign of life, or nil while it stands by.
	due atomic.Pointer[time.Time]
	// unready is true while this process must get no reviews of evictions.
	unready atomic.Bool
}

// namedWorkloads are the first mostNamed of each list of a pass.
type namedWorkloads struct {
	atRisk       []planner.Risk
	failedStarts []state.Workload
}

// New returns the metrics of a standby.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return add.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	m := &Metrics{
		registry: registry,
		atRisk: add.NewGaugeVec(prometheus.GaugeOpts{
			Name: "respread_workloads_at_risk",
			Help: "Critical workloads that want two or more replicas, and have all available ones in one node or zone.",
		}, []string{"level"}),
		holds: add.NewGaugeVec(prometheus.GaugeOpts{
			Name: "respread_holds",
			Help: "Workloads that are left alone, by reason.",
		}, []string{"reason"}),
		moves: add.NewCounterVec(prometheus.CounterOpts{
			Name: "respread_moves_total",
			Help: "Moves that this process ended, by outcome.",
		}, []string{"outcome"}),
		duration: add.NewHistogram(prometheus.HistogramOpts{
			Name:    "respread_move_duration_seconds",
			Help:    "Time from the start of a move to its end.",
			Buckets: []float64{1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200},
		}),
		held: add.NewCounter(prometheus.CounterOpts{
			Name: "respread_evictions_held_total",
			Help: "Evictions that this process began to hold, each counted once however often it is tried.",
		}),
		saved: add.NewCounter(prometheus.CounterOpts{
			Name: "respread_evictions_saved_total",
			Help: "Held evictions whose pod left only after its replacement was available.",
		}),
		givenUp: add.NewCounterVec(prometheus.CounterOpts{
			Name: "respread_evictions_given_up_total",
			Help: "Held evictions that ended with no replacement available, by cause.",
		}, []string{"cause"}),
		disagreements: add.NewCounter(prometheus.CounterOpts{
			Name: "respread_plan_disagreements_total",
			Help: "Times that the plan which the loop keeps differed from a full one. Each is a bug in respread.",
		}),
		halted:    gauge("respread_halted", "1 while a stalled move stops all others."),
		suspended: gauge("respread_suspended", "1 while moves are suspended."),
		gated:     gauge("respread_gated_pods", "Pods that cannot be scheduled because they have respread's scheduling gate."),
		released:  gauge("respread_released_pods", "Pods that a surge has taken out of their ReplicaSet, and that still run."),
		leader:    gauge("respread_leader", "1 while this process leads."),
		lastPass:  gauge("respread_last_pass_timestamp_seconds", "When the leader last judged the whole cluster."),
		reasons:   map[reason.Code]int{},
	}
	for _, outcome := range state.Outcomes() {
		m.moves.WithLabelValues(string(outcome))
	}
	for _, cause := range []state.HoldOutcome{state.HoldNoSurge, state.HoldSurgeFailed, state.HoldTimedOut, state.HoldPodLeft} {
		m.givenUp.WithLabelValues(string(cause))
	}
	m.StandBy()
	registry.MustRegister(prometheus.CollectorFunc(m.collectNamed))
	return m
}

// Lead marks this process as the leader.
func (m *Metrics) Lead() { m.leader.Set(1) }

// StandBy zeroes the gauges, so that a sum over all processes is the leader's value.
func (m *Metrics) StandBy() {
	m.setGauges(planner.Pass{}, false)
	m.leader.Set(0)
	m.PodsInMidMove(0, 0)
	m.lastPass.Set(0)
	m.due.Store(nil)
}

// Passed records a good pass.
func (m *Metrics) Passed(pass planner.Pass, suspended bool) {
	m.setGauges(pass, suspended)
	m.lastPass.SetToCurrentTime()
}

func (m *Metrics) setGauges(pass planner.Pass, suspended bool) {
	m.atRisk.WithLabelValues("node").Set(float64(pass.OnOneNode))
	m.atRisk.WithLabelValues("zone").Set(float64(pass.InOneZone))
	m.named.Store(&namedWorkloads{
		atRisk:       pass.AtRisk[:min(len(pass.AtRisk), mostNamed)],
		failedStarts: pass.FailedStarts[:min(len(pass.FailedStarts), mostNamed)],
	})
	for code := range m.reasons {
		m.reasons[code] = 0
	}
	for _, hold := range pass.Holds {
		m.reasons[hold.Reason]++
	}
	for code, count := range m.reasons {
		m.holds.WithLabelValues(string(code)).Set(float64(count))
	}
	m.halted.Set(oneIf(pass.Halted))
	m.suspended.Set(oneIf(suspended))
}

// mostNamed caps the workloads that have series of their own.
const mostNamed = 100

var (
	workloadAtRisk = prometheus.NewDesc("respread_workload_at_risk",
		"1 for each of the most endangered workloads at risk.", []string{"level", "namespace", "kind", "name"}, nil)
	workloadStartFailed = prometheus.NewDesc("respread_workload_start_failed",
		"1 for each workload whose new pod did not become Ready in a surge.", []string{"namespace", "kind", "name"}, nil)
)

// collectNamed makes the series anew for each scrape, so that none is ever missing while its cause lasts.
func (m *Metrics) collectNamed(series chan<- prometheus.Metric) {
	emit := func(gauge *prometheus.Desc, labels ...string) {
		series <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, 1, labels...)
	}
	named := m.named.Load()
	for _, risk := range named.atRisk {
		w := risk.Workload
		if risk.OnOneNode {
			emit(workloadAtRisk, "node", w.Namespace, w.Kind, w.Name)
		}
		if risk.InOneZone {
			emit(workloadAtRisk, "zone", w.Namespace, w.Kind, w.Name)
		}
	}
	for _, w := range named.failedStarts {
		emit(workloadStartFailed, w.Namespace, w.Kind, w.Name)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// PodsInMidMove records how many pods have the scheduling gate, and how many a surge has released.
func (m *Metrics) PodsInMidMove(gated, released int) {
	m.gated.Set(float64(gated))
	m.released.Set(float64(released))
}

// PlansDisagreed counts a kept plan that differed from a full one.
func (m *Metrics) PlansDisagreed() { m.disagreements.Inc() }

// Ended records a move.
func (m *Metrics) Ended(move state.Move) {
	m.moves.WithLabelValues(string(move.Outcome)).Inc()
	m.duration.Observe(move.Ended.Sub(move.Started).Seconds())
}

// EvictionHeld counts an eviction that the webhook has begun to hold.
func (m *Metrics) EvictionHeld() { m.held.Inc() }

// HoldEnded counts what came of a held eviction.
func (m *Metrics) HoldEnded(outcome state.HoldOutcome) {
	if outcome == state.HoldSaved {
		m.saved.Inc()
	} else {
		m.givenUp.WithLabelValues(string(outcome)).Inc()
	}
}

// SetReady with false makes /readyz fail.
func (m *Metrics) SetReady(ready bool) { m.unready.Store(!ready) }

// DueWithin makes /healthz fail unless it is called again within that time.
func (m *Metrics) DueWithin(within time.Duration) { m.due.Store(new(time.Now().Add(within))) }

// Handler serves /metrics, /healthz and /readyz. A standby is healthy and ready.
func (m *Metrics) Handler() http.Handler {
	probe := func(w http.ResponseWriter, _ *http.Request) {
		if due := m.due.Load(); due != nil && time.Now().After(*due) {
			http.Error(w, "the loop is stuck: it was due at "+due.UTC().Format(time.RFC3339), http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write([]byte("ok\n"))
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /healthz", probe)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if m.unready.Load() {
			http.Error(w, "the webhook has yet to read the cluster", http.StatusServiceUnavailable)
			return
		}
		probe(w, r)
	})
	return mux
}
