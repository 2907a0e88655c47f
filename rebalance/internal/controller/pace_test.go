package controller

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/metrics"
)

func TestTheLoopRestsOnlyWhileTheClusterKeepsItBusy(t *testing.T) {
	const ms = time.Millisecond
	for look, want := range map[time.Duration][]time.Duration{
		100 * ms:        {minRest, minRest, 900 * ms, time.Second, time.Second},
		500 * ms:        {3 * time.Second, 5 * time.Second, 5 * time.Second},
		5 * time.Second: {maxRest, maxRest, maxRest},
	} {
		var p pacer
		clock := time.Now()
		for _, when := range []string{"at the start", "after a lull"} {
			var got []time.Duration
			for range want {
				rest := p.restAfter(clock, clock.Add(look))
				got, clock = append(got, rest), clock.Add(look+rest)
			}
			if !slices.Equal(got, want) {
				t.Errorf("looks of %s %s: got rests of %v, want %v", look, when, got, want)
			}
			clock = clock.Add(restCredit)
		}
	}
}

func TestOnlyAnUrgentChangeEndsTheCalm(t *testing.T) {
	const rest, calm, interval = time.Second, 5 * time.Second, time.Minute
	for name, test := range map[string]struct {
		at, want time.Duration
		urgent   bool
	}{
		"urgent, during the rest": {rest / 2, rest, true},
		"urgent, during the calm": {2 * rest, 2 * rest, true},
		"other, during the calm":  {2 * rest, calm, false},
		"other, after the calm":   {2 * calm, 2 * calm, false},
		"none":                    {time.Hour, interval, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := &process{Options: Options{Interval: interval}, metrics: metrics.New(), changed: make(signal, 1), urgent: make(signal, 1)}
			defer time.AfterFunc(test.at, func() { p.poke(test.urgent) }).Stop()
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			var passes []time.Time
			_ = p.repeat(ctx, func(context.Context) (next, error) {
				if passes = append(passes, time.Now()); len(passes) == 2 {
					stop()
				}
				return next{rest: rest, calm: time.Now().Add(calm)}, nil
			})
			if got := passes[1].Sub(passes[0]); got != test.want {
				t.Errorf("%s: the next pass came after %s, want %s", name, got, test.want)
			}
		})
	}
}

func TestTheNextNodeToSettle(t *testing.T) {
	now, snapshot := time.Now(), &cluster.Snapshot{}
	for _, ago := range []time.Duration{time.Hour, 10 * time.Second, 40 * time.Second, 5 * time.Second} {
		snapshot.Hosts = append(snapshot.Hosts, &cluster.Host{Node: &cluster.Node{ReadySince: now.Add(-ago)}})
	}
	if got := nextSettled(snapshot, time.Minute, now).Sub(now); got != 20*time.Second {
		t.Errorf("it settles in %s, want 20s", got)
	}
}
