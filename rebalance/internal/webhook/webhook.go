// Package webhook answers the API server's question whether somebody else's eviction may go ahead.
//
// It refuses one only so that the leader can start the pod's replacement first, and admits it in any doubt.
// Every process answers from memory: a current snapshot (view.go), and a copy of the journal,
// through which the held evictions reach the leader (handover.go). The rules are in decide.go.
package webhook

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/metrics"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

const (
	// answerTime is how long a decision may take before the eviction is admitted without one.
	answerTime = 900 * time.Millisecond
	// snapshotPatience and nodePatience are the parts of it that may go to waiting for newer facts.
	snapshotPatience = 300 * time.Millisecond
	nodePatience     = 500 * time.Millisecond
	// forecastLife is how long the evictions that come together share a forecast.
	forecastLife = time.Second
)

// Config is what a Webhook needs.
type Config struct {
	// Journals has a client of the webhook's own, so that no burst of the leader's requests delays an answer.
	Journals journal.Store
	Policy   planner.Policy
	// NoSurge is true if the account lacks the permission to surge.
	NoSurge bool
	// LongestHold is how long after its first refusal an eviction is admitted, whatever the state.
	LongestHold time.Duration
	Metrics     *metrics.Metrics
	Log         *slog.Logger
}

// Webhook is an http.Handler for the reviews of evictions. Until Follow has returned, it admits them all.
type Webhook struct {
	config    Config
	view      *view
	handover  *handover
	following atomic.Bool

	// planning guards forecast.
	planning sync.Mutex
	forecast *forecast
}

// New returns a Webhook that has yet to follow a cluster.
func New(config Config) *Webhook {
	return &Webhook{config: config, view: newView(), handover: newHandover(config)}
}

// Follow keeps the webhook's memory current until ctx ends. It returns once the webhook can hold evictions.
func (w *Webhook) Follow(ctx context.Context, cache *live.Cache) error {
	w.view.cache = cache
	if err := w.view.takeSnapshot(); err != nil {
		return err
	}
	if err := w.handover.readJournal(ctx); err != nil {
		return err
	}
	go w.view.keepCurrent(ctx)
	go w.handover.work(ctx)
	w.following.Store(true)
	return nil
}

// ExpectEvictions has a snapshot taken ahead of them. It never blocks.
func (w *Webhook) ExpectEvictions() { w.view.catchUp() }

// answer decides within answerTime, and passes a newly held eviction on to the leader.
func (w *Webhook) answer(ctx context.Context, key cluster.Key) answer {
	if !w.following.Load() {
		return admit("this process does not follow the cluster")
	}
	pod := w.view.cache.Pod(key)
	if pod == nil || pod.Terminating {
		return admit("the pod is gone or going")
	}

	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	decided := make(chan answer, 1)
	go func() { decided <- w.decide(ctx, pod) }()
	select {
	case <-ctx.Done():
		w.config.Log.Warn("admitting an eviction, since the decision took too long", "pod", key.String())
		return admit("the decision took too long")
	case a := <-decided:
		if a.holds {
			w.handover.add(state.HeldEviction{Namespace: key.Namespace, Pod: key.Name, PodUID: pod.UID, Since: time.Now().UTC()})
		}
		return a
	}
}

// decide gathers the situation of a pod, which it takes as the cache has it.
func (w *Webhook) decide(ctx context.Context, pod *cluster.Pod) answer {
	s := situation{longestHold: w.config.LongestHold}
	s.Input = planner.Input{Policy: w.config.Policy, NoSurge: w.config.NoSurge}
	s.Journal, s.held = w.handover.lookUp(pod.UID)
	s.Cluster = w.view.snapshotWith(ctx, pod.Key)
	s.Now = time.Now()
	s.pod = s.Cluster.Pods.Get(pod.Key)
	s.node = w.view.cache.Node(pod.Node)
	s.lease = w.view.cache.Lease(cluster.Key{Namespace: w.config.Journals.Namespace, Name: state.Name})
	if s.pod == nil || s.pod.UID != pod.UID || s.node == nil {
		return admit("the pod or its node is not known")
	}
	if why := s.whyAdmitFromAnyNode(); why != "" {
		return admit(why)
	}
	// A drain evicts a tenth of a second after its cordon, which the watch may not have brought yet.
	if s.node.InService() {
		s.node = w.readNode(ctx, s.node)
	}

	w.planning.Lock()
	defer w.planning.Unlock()
	if ctx.Err() != nil {
		return admit("the decision took too long")
	}
	if w.forecast == nil || w.forecast.in.Cluster != s.Cluster {
		w.forecast = newForecast(s.Input)
		time.AfterFunc(forecastLife, w.dropOldForecast)
	}
	return s.decide(w.forecast)
}

// dropOldForecast frees the room that the forecast has booked, and the snapshot that it rests on.
func (w *Webhook) dropOldForecast() {
	w.planning.Lock()
	defer w.planning.Unlock()
	if w.forecast != nil && time.Since(w.forecast.in.Now) >= forecastLife {
		w.forecast = nil
	}
}

// readNode asks the API server. If that fails, it returns what the cache has by then.
func (w *Webhook) readNode(ctx context.Context, cached *cluster.Node) *cluster.Node {
	ctx, cancel := context.WithTimeout(ctx, nodePatience)
	defer cancel()
	node, err := w.config.Journals.Client.CoreV1().Nodes().Get(ctx, cached.Name, metav1.GetOptions{})
	if err == nil {
		var read cluster.Store
		read.Put(node)
		return read.Node(cached.Name)
	}
	w.config.Log.Warn("could not read the node of an evicted pod", "node", cached.Name, "error", err)
	if newer := w.view.cache.Node(cached.Name); newer != nil {
		return newer
	}
	return cached
}
