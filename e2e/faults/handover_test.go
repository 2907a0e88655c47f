//go:build unix

package faults_test

import (
	"context"
	"testing"

	"github.com/respread/respread/e2e/faults/internal/proxy"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/respread"
)

// In a rolling upgrade, two releases share one journal and one history file.
func TestAMoveInFlightPassesBetweenReleases(t *testing.T) {
	t.Parallel()
	released, err := respread.BuildReleased(context.WithoutCancel(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	for strategy, diesAfter := range map[string]proxy.Act{evict: proxy.Evict, surge: proxy.Release} {
		t.Run(strategy, func(t *testing.T) {
			w := begin(t, web)
			account := w.plane.User
			if strategy == surge {
				// Today's admission policy would refuse the way in which that release takes a pod from its ReplicaSet.
				w.plane.User = controlplane.Respread
			}
			first := w.prepare()
			w.plane.User = account
			successor := w.prepare()
			first.command.Binary, successor.command.State = released, first.command.State
			gate := first.api.Gate(proxy.After, diesAfter)
			first.start(strategy).reach(gate)
			first.crash()
			inFlight := w.journal().Move

			w.expectSpread(successor.start(strategy, "--once").exits(0, "taking over a move"), web)
			if got := successor.history(); len(got) != 1 || got[0].ID != inFlight.ID || got[0].Outcome != "spread" {
				t.Errorf("the history is %+v, want the move %s, spread", got, inFlight.ID)
			}
		})
	}
}

func TestARollbackMovesNothingUntilTheNewerJournalIsDeleted(t *testing.T) {
	released, err := respread.BuildReleased(context.WithoutCancel(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	w := begin(t, web)
	old := func() *process {
		p := w.prepare()
		p.command.Binary = released
		return p.start("--once")
	}
	w.cli("suspend", "--reason=freeze")
	old().exits(1, "written by a newer respread")
	w.expectUntouched()

	w.Delete(journalConfigMap)
	w.expectSpread(old().exits(0), web)
}

func TestASuspensionLastsThroughAnUpgrade(t *testing.T) {
	released, err := respread.BuildReleased(context.WithoutCancel(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	w := begin(t, web)
	old := w.prepare()
	old.command.Binary = released
	old.launch("suspend", "--reason=freeze", "--for=336h").exits(0)

	leader := w.prepare().start()
	leader.awaitHold(web, "suspended")
	w.cli("suspend", "--reason=upgrade", "--for=1h")
	w.cli("resume", "--reason=upgrade")
	leader.stop()
	w.ExpectHold(w.once().Log(), web, "suspended", "freeze")
	w.expectUntouched()

	w.cli("resume")
	w.expectSpread(w.once(), web)
}
