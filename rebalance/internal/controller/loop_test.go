package controller

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/live"
	"github.com/respread/respread/rebalance/internal/metrics"
)

func TestTheLoopWaitsInProportionToItsWork(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct{ looking, computing, rest, gathering time.Duration }{
		"a small change":    {ms, ms, minRest, minGather},
		"many changes":      {20 * ms, 20 * ms, 80 * ms, 2 * time.Second},
		"a slow API server": {500 * ms, ms, 2 * time.Second, minGather},
		"a huge plan":       {5 * time.Second, 5 * time.Second, longestWait, longestWait},
	} {
		synctest.Test(t, func(t *testing.T) {
			next := paceAfter(test.looking, test.computing)
			if gathering := time.Until(next.urgentOnlyUntil); next.rest != test.rest || gathering != test.gathering {
				t.Errorf("%s: it rests for %s and gathers for %s, want %s and %s", name, next.rest, gathering, test.rest, test.gathering)
			}
		})
	}
}

func TestOnlyAPassThatHasNoMoveGivesWayToEvictions(t *testing.T) {
	for name, test := range map[string]struct {
		next func() nextPass
		want time.Duration
	}{
		"no move":     {func() nextPass { return paceAfter(0, 0) }, evictionBurst},
		"a move step": {func() nextPass { return passAfter(minRest) }, minRest},
	} {
		synctest.Test(t, func(t *testing.T) {
			l, began := newLoop(Options{Interval: time.Minute}, metrics.New()), time.Now()
			l.expectEvictions()
			l.noteChange(live.Cordon)
			// More cordons must not put the pass off for ever.
			defer time.AfterFunc(evictionBurst/2, l.expectEvictions).Stop()
			l.await(t.Context(), test.next())
			if got := time.Since(began); got != test.want {
				t.Errorf("%s: the next pass came after %s, want %s", name, got, test.want)
			}
		})
	}
}

func TestRoutineChangesGatherAndUrgentOnesDoNot(t *testing.T) {
	const rest, gathering, interval = time.Second, 5 * time.Second, time.Minute
	for name, test := range map[string]struct {
		at, want time.Duration
		urgency  live.Urgency
	}{
		"urgent, during the rest":      {rest / 2, rest, live.Urgent},
		"urgent, while changes gather": {2 * rest, 2 * rest, live.Urgent},
		"other, while changes gather":  {2 * rest, gathering, live.Routine},
		"other, later":                 {2 * gathering, 2 * gathering, live.Routine},
		"none":                         {time.Hour, interval, live.Routine},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := newLoop(Options{Interval: interval}, metrics.New())
			defer time.AfterFunc(test.at, func() { l.noteChange(test.urgency) }).Stop()
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			var passes []time.Time
			_ = l.repeat(ctx, func(context.Context) (nextPass, error) {
				passes = append(passes, time.Now())
				if len(passes) == 2 {
					stop()
				}
				return nextPass{rest: rest, urgentOnlyUntil: time.Now().Add(gathering)}, nil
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
