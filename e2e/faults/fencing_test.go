//go:build unix

package faults_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/respread/respread/e2e/faults/internal/proxy"
)

const (
	// shortLease is only for tests in which it does no harm to lose the Lease by chance.
	shortLease = "--lease-duration=3s"
	leaseLost  = "lost the Lease"
)

var unavailable = proxy.Fail(http.StatusServiceUnavailable, "the server is shutting down")

func TestFrozenLeaderDoesNothingOnWaking(t *testing.T) {
	t.Parallel()
	// Each is the last write before a pod or a node is touched.
	for act, strategy := range map[proxy.Act]string{planned: evict, evicting: evict, releasing: surge} {
		t.Run(string(act), func(t *testing.T) {
			w := begin(t, web)
			frozen, gate := w.holdAt(proxy.After, act, strategy, shortLease)
			w.Must(frozen.Signal(syscall.SIGSTOP))
			// With the Lease gone to another, the process has stopped for certain.
			successor := w.prepare()
			successor.api.Inject(proxy.Acts, proxy.Hang)
			successor.start(strategy).await("leading")

			// The successor has not claimed the journal yet, so the Lease alone must fence.
			before, losses := len(frozen.api.Seen(proxy.Acts)), len(frozen.Log().Records(leaseLost))
			frozen.api.Inject(aboutLease, proxy.Hang)
			gate.Open(proxy.Pass)
			w.Must(frozen.Signal(syscall.SIGCONT))
			frozen.awaitCount(leaseLost, losses+1)
			if acts := frozen.api.Seen(proxy.Acts)[before:]; len(acts) > 0 {
				t.Errorf("on waking it did %v", acts)
			}
		})
	}
}

func TestLosingTheLeaseStopsWork(t *testing.T) {
	w := begin(t, web, waiting)
	w.plane.Kubelet.Hold()
	p := w.prepare().start(evict, shortLease)
	p.awaitStep("bound")
	losses := len(p.Log().Records(leaseLost))
	lift := p.api.Inject(aboutLease, unavailable)
	p.awaitCount(leaseLost, losses+1)

	before := len(p.api.Seen(proxy.Acts))
	w.plane.Kubelet.Release()
	w.AwaitReady(web, 2)
	p.awaitRequests(aboutLease)
	if acts := p.api.Seen(proxy.Acts)[before:]; len(acts) > 0 {
		t.Errorf("without the Lease it did %v", acts)
	}

	lift()
	p.awaitSpread(waiting)
	w.expectSpread(p.stop(), web, waiting)
}

func TestAnotherNameInTheJournalFencesALeader(t *testing.T) {
	w := begin(t, web)
	p, gate := w.holdAt(proxy.Before, evicting, "--once")
	var fields map[string]json.RawMessage
	w.Must(json.Unmarshal([]byte(w.journalData()["journal"]), &fields))
	fields["leader"] = json.RawMessage(`"successor"`)
	claimed, err := json.Marshal(fields)
	w.Must(err)
	w.overwriteJournal(string(claimed))

	gate.Open(proxy.Pass)
	p.exits(1, leaseLost)
	if slices.Contains(p.acts(), proxy.Evict) || w.journalData()["journal"] != string(claimed) {
		t.Errorf("it did %v, and the journal is %s", p.acts(), w.journalData()["journal"])
	}
}
