//go:build unix

package faults_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/respread/respread/e2e/faults/internal/proxy"
	"github.com/respread/respread/e2e/internal/cluster"
)

// expectInherited checks that a new leader and a single run, each with an empty disk, hold a workload.
func (w world) expectInherited(workload cluster.Workload, reason string, flags ...string) *process {
	w.T.Helper()
	w.ExpectHold(w.once(flags...).Log(), workload, reason, "")
	leader := w.prepare().start(flags...)
	leader.awaitHold(workload, reason)
	return leader
}

func TestBackOffOutlivesItsProcess(t *testing.T) {
	w := begin(t, web)
	// The scheduler prefers the emptier n1, so with no steering the replacement goes back.
	w.Fill(70, "n2")
	first, _ := w.holdAt(proxy.After, proxy.WritingEnd, evict, "--steer=false")
	first.crash()

	leader := w.expectInherited(web, "backing-off")
	w.ExpectKept(w.Verdict(), 1)
	w.cli("resume", "--clear-backoffs")
	leader.awaitSpread(web)
	w.expectOnRecord(leader.stop().history())
}

func TestHaltOutlivesItsProcessUntilResume(t *testing.T) {
	w := begin(t, web, waiting)
	w.plane.Kubelet.Hold()
	first, _ := w.holdAt(proxy.After, proxy.WritingEnd, evict, "--move-timeout=1s")
	first.crash()

	leader := w.expectInherited(waiting, "halted", evict)
	w.ExpectKept(w.Verdict(), 1)
	w.cli("resume")
	leader.awaitStep("evicted")
	w.ExpectLayout(web, "n1")
	if evicted := w.Verdict().Evicted; len(evicted) != 2 || evicted[1].App != waiting.Name {
		t.Errorf("after resume it evicted %v, want a pod of waiting next", evicted)
	}
}

func TestSuspensionStopsAMoveAtTheLastInstant(t *testing.T) {
	t.Parallel()
	for act, strategy := range map[proxy.Act]string{evicting: evict, releasing: surge} {
		t.Run(string(act), func(t *testing.T) {
			w := begin(t, web)
			p, gate := w.holdAt(proxy.Before, act, strategy)
			w.cli("suspend", "--reason=node upgrade")
			gate.Open(proxy.Pass)
			p.awaitHold(web, "suspended")
			w.ExpectHold(p.Log(), web, "suspended", "node upgrade")
			w.expectUntouched()

			w.cli("resume")
			p.awaitSpread(web)
			w.expectSpread(p.stop(), web)
		})
	}
}

func TestSuspensionEndsByItself(t *testing.T) {
	w := begin(t, waiting)
	w.cli("suspend", "--reason=upgrade")
	p := w.prepare().start("--interval=1h")
	p.awaitHold(waiting, "suspended")
	earliest := time.Now().Add(2 * time.Second).Truncate(time.Second)
	w.cli("suspend", "--reason=upgrade", "--for=2s")
	p.awaitSpread(waiting)
	if started := p.history()[0].Started; started.Before(earliest) {
		t.Errorf("the move started at %s, before %s", started, earliest)
	}
}

func TestWindowAcrossMidnightInAnotherZone(t *testing.T) {
	w := begin(t, waiting)
	now := time.Now().In(time.FixedZone("Tokyo", 9*60*60))
	window := func(from, to time.Duration) string {
		return fmt.Sprintf("--windows=%s-%s Asia/Tokyo", now.Add(from).Format("15:04"), now.Add(to).Format("15:04"))
	}
	// The two make up the day, so one of them crosses midnight.
	w.ExpectHold(w.once(window(time.Hour, -time.Hour)).Log(), waiting, "outside-window", "Tokyo")
	w.expectUntouched()
	w.expectSpread(w.once(window(-time.Hour, time.Hour)), waiting)
}

func TestCleanupAfterACrash(t *testing.T) {
	t.Parallel()
	for act, evictions := range map[proxy.Act]int{proxy.Untaint: 0, proxy.Evict: 1} {
		t.Run(fmt.Sprint("before-", act), func(t *testing.T) {
			w := begin(t, web)
			if evictions == 0 {
				w.plane.Kubelet.Hold()
			}
			first, _ := w.holdAt(proxy.Before, act, surge)
			first.crash()
			if len(w.Verdict().Leftovers) == 0 {
				t.Fatal("the crash left nothing to clean up")
			}
			w.cli("cleanup", "--suspend-for=1h")
			w.ExpectKept(w.Verdict(), evictions)

			w.expectOnRecord(w.once(surge).history())
			w.ExpectKept(w.Verdict(), evictions)
		})
	}
}

// An uninstall takes the leader's rights away as soon as cleanup ends.
func TestCleanupWaitsForTheLeadersMove(t *testing.T) {
	t.Parallel()
	for _, strategy := range []string{evict, surge} {
		t.Run(strategy, func(t *testing.T) {
			w := begin(t, web)
			w.plane.Kubelet.Hold()
			leader := w.prepare().start(strategy)
			leader.awaitStep("bound")

			cleanup := w.prepare().launch("cleanup", "--suspend-for=1h")
			cleanup.awaitRequests(aboutLease)
			w.plane.Kubelet.Release()
			cleanup.exits(0)
			if move := w.journal().Move; move != nil {
				t.Errorf("cleanup ended with %+v in flight", move)
			}
			leader.awaitSpread(web)
			w.ExpectKept(w.Verdict(), 1)
		})
	}
}
