//go:build unix

package faults_test

import (
	"maps"
	"testing"

	"github.com/respread/respread/e2e/faults/internal/proxy"
)

const (
	journalLost = "the journal was deleted or damaged"
	cutShort    = `{"format":1,"move":{"id":`
)

func TestSuccessorWithNoJournalWaitsForTheReplacement(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		lose func(world)
		kept string
	}{
		"deleted": {lose: func(w world) { w.Delete(journalConfigMap) }},
		"damaged": {lose: func(w world) { w.overwriteJournal(cutShort) }, kept: cutShort},
	} {
		t.Run(name, func(t *testing.T) {
			w := begin(t, web, waiting)
			w.plane.Kubelet.Hold()
			first, _ := w.holdAt(proxy.Before, proxy.Untaint, evict)
			first.crash()
			test.lose(w)

			successor := w.prepare().start()
			successor.awaitHold(waiting, "journal-lost")
			successor.expectLogged(journalLost)
			w.ExpectKept(w.Verdict(), 1)
			if got := w.journalData()["damaged"]; got != test.kept {
				t.Errorf("the damaged text was kept as %q, want %q", got, test.kept)
			}

			w.plane.Kubelet.Release()
			successor.awaitSpread(waiting)
			w.ExpectKept(w.Verdict(), 2)
		})
	}
}

func TestSuccessorWithNoJournalSettlesAReleasedPod(t *testing.T) {
	w := begin(t, web)
	first, _ := w.holdAt(proxy.After, available, surge)
	first.crash()
	w.Delete(journalConfigMap)

	successor := w.once(surge)
	successor.expectLogged(journalLost)
	w.expectSpread(successor, web)
}

func TestLeaderRewritesAJournalDeletedInMidMove(t *testing.T) {
	w := begin(t, web, waiting)
	p, gate := w.holdAt(proxy.Before, evicted, "--once")
	w.Delete(journalConfigMap)
	gate.Open(proxy.Pass)
	w.expectSpread(p.exits(0, journalLost), web, waiting)
	w.expectOnRecord(w.journal().Recent)
}

func TestJournalOfANewerFormatIsRefusedUntouched(t *testing.T) {
	w := begin(t, web)
	running, gate := w.holdAt(proxy.Before, evicting, evict)
	w.overwriteJournal(`{"format":3,"move":"of another shape"}`)
	want := w.journalData()
	gate.Open(proxy.Pass)
	running.exits(1, "newer")
	w.prepare().start().exits(1, "newer")

	w.expectUntouched()
	if got := w.journalData(); !maps.Equal(got, want) {
		t.Errorf("the journal became %v", got)
	}
}
