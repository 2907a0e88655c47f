//go:build unix

package faults_test

import (
	"context"
	"testing"

	"github.com/respread/respread/e2e/faults/internal/proxy"
	"github.com/respread/respread/e2e/internal/respread"
)

// In a rolling upgrade, or its rollback, two releases share one journal and one history file.
func TestAMoveInFlightPassesBetweenReleases(t *testing.T) {
	t.Parallel()
	released, err := respread.BuildReleased(context.WithoutCancel(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		from, to, strategy string
		diesAfter          proxy.Act
	}{
		"upgrade-in-an-eviction": {released, "", evict, proxy.Evict},
		"upgrade-in-a-surge":     {released, "", surge, proxy.Release},
		"rollback-in-a-surge":    {"", released, surge, proxy.Release},
	} {
		t.Run(name, func(t *testing.T) {
			w := begin(t, web)
			first, successor := w.prepare(), w.prepare()
			first.command.Binary, successor.command.Binary, successor.command.State = test.from, test.to, first.command.State
			gate := first.api.Gate(proxy.After, test.diesAfter)
			first.start(test.strategy).reach(gate)
			first.crash()
			inFlight := w.journal().Move

			w.expectSpread(successor.start(test.strategy, "--once").exits(0, "taking over a move"), web)
			if got := successor.history(); len(got) != 1 || got[0].ID != inFlight.ID || got[0].Outcome != "spread" {
				t.Errorf("the history is %+v, want the move %s, spread", got, inFlight.ID)
			}
		})
	}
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
