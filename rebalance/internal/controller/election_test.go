package controller

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/state"
)

const journalLost = "the journal was deleted or damaged"

func TestAStandbyKeepsItsHistoryAndTakesOverAtOnceAfterSIGTERM(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		leader := w.newRespreadWithUsualLease().start()
		standby := w.newRespreadWithUsualLease()
		standby.Publish = &state.Settings{}
		standby.start()
		w.pass(time.Minute)
		leader.expectSeries("respread_leader 1", `respread_moves_total{outcome="spread"} 1`)
		standby.expectSeries("respread_leader 0", `respread_moves_total{outcome="spread"} 0`)
		standby.expectNothingTouched()
		w.expect("the standby's history", []string{"web spread"}, describeMoves(standby.history()))

		leader.stop()
		w.pass(standby.LeaseDuration / 3)
		standby.expectSeries("respread_leader 1")
		identity := standby.process.lease.Identity()
		if j := w.journal(); j.Leader != identity || j.Settings == nil || j.Settings.Leader != identity {
			w.t.Errorf("the journal has the leader %s and the settings %+v, want those of %s", j.Leader, j.Settings, identity)
		}
	})
}

func TestARunLeavesTheWorkToALiveLeader(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.suspend(0)
		w.newRespreadWithUsualLease().start()
		visitor := w.newRespreadWithUsualLease()
		w.must(visitor.runOnce())
		visitor.expectLogged(1, "leaving the work to the holder of the Lease")
		if writes := visitor.api.Requests(apitest.Writes); len(writes) > 0 {
			w.t.Errorf("it wrote %v", writes)
		}
	})
}

func TestASuccessorFinishesAMoveAfterACrashAtAnyStep(t *testing.T) {
	for name, test := range map[string]struct {
		strategy state.Strategy
		before   apitest.Match
		want     []string
	}{
		"before the eviction is recorded": {state.Evict, recording(state.StepEvicting), []string{"web abandoned", "web spread"}},
		"before the eviction":             {state.Evict, apitest.Evicts, []string{"web abandoned", "web spread"}},
		"after the eviction":              {state.Evict, recording(state.StepEvicted), []string{"web spread"}},
		"before the release":              {state.Surge, apitest.PatchesPods, []string{"web abandoned", "web spread"}},
		"after the release":               {state.Surge, recording(state.StepBound), []string{"web spread"}},
		"before a surge's eviction":       {state.Surge, apitest.Evicts, []string{"web spread"}},
		"before the end is recorded":      {state.Surge, journaling.With(`\"outcome\"`), []string{"web spread"}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, coLocated("web"), func(w *world) {
				first := w.newRespreadWithUsualLease()
				first.Policy.Strategy = test.strategy
				first.crashBefore(test.before)

				successor := w.newRespreadWithUsualLease()
				w.must(successor.runOnce())
				successor.expectLogged(1, "taking over a move")
				w.expectMoves(test.want...)
				w.expectPods("web", "n1", "n2")
				w.expectNoSteeringTaint()
			})
		})
	}
}

func TestSIGTERMUndoesASurgeAndLeavesAnEvictionToTheNextLeader(t *testing.T) {
	for strategy, want := range map[state.Strategy][]string{state.Surge: {"web abandoned", "web spread"}, state.Evict: {"web spread"}} {
		t.Run(string(strategy), func(t *testing.T) {
			inWorld(t, coLocated("web"), func(w *world) {
				letStart := w.KeepUnready("web")
				first := w.newRespread()
				first.Policy.Strategy = strategy
				first.start()
				w.pass(time.Minute)
				first.stop()
				w.expectNoSteeringTaint()
				if strategy == state.Surge {
					w.expectPods("web", "n1", "n1")
				}

				letStart()
				w.must(w.newRespread().runOnce())
				w.expectMoves(want...)
			})
		})
	}
}

func TestLosingTheLeaseStopsWorkUntilItIsWonAgain(t *testing.T) {
	inWorld(t, coLocated("api", "web"), func(w *world) {
		letStart := w.KeepUnready("api")
		r := w.newRespreadWithUsualLease().start()
		w.pass(time.Minute)
		lift := r.api.Fail(apitest.About("leases"), apitest.ErrUnavailable)
		w.pass(r.LeaseDuration)
		r.expectLogged(1, "lost the Lease")
		r.expectSeries("respread_leader 0")

		touched := len(r.api.Requests(touching))
		letStart()
		w.pass(5 * time.Minute)
		if later := r.api.Requests(touching)[touched:]; len(later) > 0 {
			w.t.Errorf("without the Lease it sent %v", later)
		}

		lift()
		w.pass(2 * time.Minute)
		w.expectMoves("api spread", "web spread")
	})
}

func TestAnotherNameInTheJournalFencesALeader(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		r := w.newRespread()
		r.api.BeforeFirst(recording(state.StepReleasing), func() {
			w.changeJournal(func(j *state.Journal) { j.Leader = "successor" })
		})
		err := r.runOnce()

		if !errors.Is(err, lease.ErrLost) || w.journal().Leader != "successor" {
			w.t.Errorf("the run ended with error %v, and the journal names %s", err, w.journal().Leader)
		}
		w.expectPods("web", "n1", "n1")
	})
}

func TestASuccessorWithNoJournalWaitsForAWorkloadThatIsShort(t *testing.T) {
	for _, loss := range []string{"deleted", "damaged"} {
		t.Run(loss, func(t *testing.T) {
			inWorld(t, coLocated("api", "web"), func(w *world) {
				w.KeepUnready("api")
				first := w.newRespreadWithUsualLease()
				first.Policy.Strategy = state.Evict
				first.crashBefore(recording(state.StepEvicted))
				configMap := w.journalConfigMap()
				configMap.Data["journal"] = `{"format":1,"move":{"id":`
				if loss == "deleted" {
					w.Delete(configMap)
				} else {
					w.Put(configMap)
				}

				successor := w.newRespreadWithUsualLease().start()
				w.pass(successor.MoveTimeout - time.Minute)
				successor.expectLogged(1, journalLost)
				w.expectHolds("web journal-lost")
				w.expectNoSteeringTaint()

				cautiousUntil := w.journal().CautiousUntil
				w.pass(2 * time.Minute)
				w.expectMoves("web spread")
				w.expectStart(w.journal().Recent[0], cautiousUntil)
			})
		})
	}
}

func TestALeaderRewritesAJournalThatIsDeletedInMidMove(t *testing.T) {
	inWorld(t, coLocated("api", "web"), func(w *world) {
		r := w.newRespread()
		r.api.BeforeFirst(recording(state.StepEvicted), func() { w.Delete(w.journalConfigMap()) })
		w.must(r.runOnce())
		r.expectLogged(1, journalLost)
		w.expectMoves("api spread", "web spread")
	})
}

func TestAJournalOfANewerFormatIsRefusedUntouched(t *testing.T) {
	const newer = `{"format":1000,"move":"of another shape"}`
	inWorld(t, coLocated("web"), func(w *world) {
		running := w.newRespreadWithUsualLease()
		running.api.BeforeFirst(recording(state.StepReleasing), func() {
			configMap := w.journalConfigMap()
			configMap.Data["journal"] = newer
			w.Put(configMap)
		})
		for _, r := range []*respread{running, w.newRespreadWithUsualLease()} {
			if err := r.start().awaitExit(); err == nil || !strings.Contains(err.Error(), "newer") {
				w.t.Errorf("it ended with error %v", err)
			}
		}
		w.expectPods("web", "n1", "n1")
		if got := w.journalConfigMap().Data["journal"]; got != newer {
			w.t.Errorf("the journal became %s", got)
		}
	})
}

func TestALoopThatCouldNotReadTheLimitsStopsOnlyIfThereAreSome(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.changeJournal(func(j *state.Journal) {
			j.Settings = &state.Settings{Pod: &state.PodName{Namespace: "respread", Name: "respread-0"}}
		})
		r := w.newRespread()
		r.LimitsUnread = true
		if err := r.start().awaitExit(); err == nil || !strings.Contains(err.Error(), "could not be read at the start") {
			w.t.Errorf("it ended with %v", err)
		}
		r.expectNothingTouched()
	})
	inWorld(t, coLocated("web"), func(w *world) {
		r := w.newRespread()
		r.LimitsUnread = true
		r.start()
		w.pass(time.Minute)
		w.expect("the history", []string{"web spread"}, describeMoves(r.history()))
	})
}
