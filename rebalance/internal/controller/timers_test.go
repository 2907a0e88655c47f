package controller

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/window"
	"github.com/respread/respread/state"
)

// expectStart checks that a move started within a second after it first could.
func (w *world) expectStart(move state.Move, earliest time.Time) {
	w.t.Helper()
	if late := move.Started.Sub(earliest); late < 0 || late > time.Second {
		w.t.Errorf("the move of %s started at %s, want %s", move.Workload.Name, move.Started, earliest)
	}
}

func TestMovesComeOneAtATimeWithAPauseBetween(t *testing.T) {
	inWorld(t, coLocated("api", "web"), func(w *world) {
		r := w.newRespread()
		w.must(r.runOnce())

		w.expectMoves("api spread", "web spread")
		w.expectPods("api", "n1", "n2")
		w.expectPods("web", "n1", "n2")
		w.expectNoSteeringTaint()
		moves := w.journal().Recent
		w.expectStart(moves[1], moves[0].Ended.Add(r.Pause))
		if len(r.history()) != 2 {
			w.t.Errorf("the history has %v", describeMoves(r.history()))
		}
	})
}

func TestABackOffDoublesAndOutlivesItsProcess(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		lift := w.BindAllTo("n1")
		first := w.newRespread()
		first.Policy.Strategy = state.Evict
		w.must(first.runOnce())
		w.expectMoves("web no-gain")

		second := w.newRespread()
		second.Policy.Strategy = state.Evict
		second.start()
		w.pass(45 * time.Minute)
		w.expectHolds("web backing-off")
		lift()
		w.pass(time.Hour)

		w.expectMoves("web no-gain", "web no-gain", "web spread")
		moves := w.journal().Recent
		w.expectStart(moves[1], moves[0].Ended.Add(second.Backoff))
		w.expectStart(moves[2], moves[1].Ended.Add(2*second.Backoff))
	})
}

func TestClearingBackOffsEndsOneAtOnce(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		lift := w.BindAllTo("n1")
		w.newRespread().start()
		w.pass(5 * time.Minute)
		w.expectHolds("web backing-off")

		lift()
		w.changeJournal((*state.Journal).ClearBackOffs)
		w.pass(time.Minute)
		w.expectMoves("web abandoned", "web spread")
	})
}

func TestTheLeaderDoesNotPutBackABackOffThatWasClearedAsItPlanned(t *testing.T) {
	c := clustertest.New("n1 n2")
	web := c.Deployment("web", "n1 n2")
	inWorld(t, c, func(w *world) {
		w.changeJournal(func(j *state.Journal) {
			memory := state.Memory{Workload: web.Ref, Failures: 1, Outcome: state.NoGain, BackOffUntil: time.Now().Add(time.Hour), Updated: time.Now()}
			j.Workloads = []state.Memory{memory}
		})
		// The leader finds that web has no move left to make, and writes that into its memory.
		r := w.newRespread()
		r.api.BeforeFirst(journaling.With(`\"finished\":true`), func() { w.changeJournal((*state.Journal).ClearBackOffs) })
		r.start()
		w.pass(time.Minute)

		j := w.journal()
		if memory := j.Memory(web.Ref); !memory.BackOffUntil.IsZero() || memory.Failures != 0 || !memory.Finished {
			w.t.Errorf("the memory is %+v, want it finished and with no back-off", *memory)
		}
	})
}

func TestTheHourlyLimitPutsAMoveOffForAnHour(t *testing.T) {
	inWorld(t, coLocated("api", "db", "web"), func(w *world) {
		r := w.newRespread()
		r.Policy.MovesPerHour = 2
		r.start()
		w.pass(59 * time.Minute)
		w.expectHolds("web hourly-limit")
		w.pass(5 * time.Minute)

		w.expectMoves("api spread", "db spread", "web spread")
		moves := w.journal().Recent
		evicted, _ := moves[0].Reached(state.StepEvicted)
		w.expectStart(moves[2], evicted.Add(time.Hour))
	})
}

func TestAMoveWaitsForAWindowAcrossMidnightInAnotherZone(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		// It is 21:00 in Tokyo.
		night, err := window.Parse("23:00-01:00 Asia/Tokyo")
		w.must(err)
		r := w.newRespread()
		r.Policy.Windows = []window.Window{night}
		r.start()
		w.pass(time.Hour)
		w.expectHolds("web outside-window")
		w.pass(2 * time.Hour)

		w.expectMoves("web spread")
		w.expectStart(w.journal().Recent[0], clustertest.Now.Add(2*time.Hour))
	})
}

func TestASuspensionEndsByItself(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.suspend(3 * time.Hour)
		r := w.newRespread().start()
		w.pass(2 * time.Hour)
		w.expectHolds("web suspended")
		r.expectSeries("respread_suspended 1")
		w.pass(2 * time.Hour)

		w.expectMoves("web spread")
		w.expectStart(w.journal().Recent[0], clustertest.Now.Add(3*time.Hour))
		r.expectSeries("respread_suspended 0")
		recorded, err := r.History.ReadSuspensions(r.process.history.cluster.ID)
		if err != nil || len(recorded) != 1 {
			w.t.Errorf("the history has the suspensions %v, with error %v", recorded, err)
		}
	})
}

func TestASuspensionStopsAMoveAtTheLastInstant(t *testing.T) {
	for strategy, step := range map[state.Strategy]state.StepName{state.Evict: state.StepEvicting, state.Surge: state.StepReleasing} {
		t.Run(string(strategy), func(t *testing.T) {
			inWorld(t, coLocated("web"), func(w *world) {
				r := w.newRespread()
				r.Policy.Strategy = strategy
				r.api.BeforeFirst(recording(step), func() { w.suspend(0) })
				r.start()
				w.pass(time.Hour)
				w.expectMoves("web abandoned")
				w.expectPods("web", "n1", "n1")
				w.expectNoSteeringTaint()
				w.expectEvents("web", "Normal Moving", "Normal MoveAbandoned", "Normal Held")

				w.resume()
				w.pass(time.Minute)
				w.expectMoves("web abandoned", "web spread")
			})
		})
	}
}

func TestAHaltOutlivesItsProcess(t *testing.T) {
	for _, ending := range []string{"resume", "recovery"} {
		t.Run(ending, func(t *testing.T) {
			inWorld(t, coLocated("api", "web"), func(w *world) {
				letStart := w.KeepUnready("api")
				first := w.newRespread()
				first.Policy.Strategy = state.Evict
				if err := first.runOnce(); err == nil {
					w.t.Error("a run with a stalled move succeeded")
				}

				second := w.newRespread().start()
				w.pass(3 * time.Hour)
				w.expectMoves("api stalled")
				w.expectHolds("web halted")
				second.expectSeries("respread_halted 1")

				if ending == "resume" {
					w.resume()
				} else {
					letStart()
				}
				w.pass(time.Minute)
				w.expectMoves("api stalled", "web spread")
				second.expectSeries("respread_halted 0")
			})
		})
	}
}

func TestANewNodeGetsAReplicaOnceItHasSettled(t *testing.T) {
	c := clustertest.New("n1")
	c.Deployment("web", "n1 n1")
	inWorld(t, c, func(w *world) {
		r := w.newRespread().start()
		w.pass(time.Hour)
		joined := time.Now()
		node := clustertest.New("n2").Nodes["n2"]
		node.Status.Conditions[0].LastTransitionTime.Time = joined
		w.Put(node)
		w.pass(time.Hour)

		w.expectMoves("web spread")
		w.expectStart(w.journal().Recent[0], joined.Add(r.Policy.Settle))
	})
}

func TestARunGivesUpOnAWorkloadWhoseMovesAreAllAbandoned(t *testing.T) {
	inWorld(t, coLocated("api", "web"), func(w *world) {
		r := w.newRespread()
		r.Pause = 0
		r.api.Fail(func(request apitest.Request) bool {
			if !journaling(request) {
				return false
			}
			inFlight := decodeJournal(w.t, request).Move
			return inFlight != nil && inFlight.Workload.Name == "api" && lastStep(*inFlight) == state.StepReleasing
		}, apitest.ErrForbidden)
		err := r.runOnce()

		if err == nil || !strings.Contains(err.Error(), "6 moves in a row were abandoned") {
			w.t.Errorf("the run ended with error %v", err)
		}
		const abandoned = "api abandoned"
		w.expectMoves(abandoned, abandoned, "web spread", abandoned, abandoned, abandoned, abandoned)
		moves := w.journal().Recent
		w.expectStart(moves[5], moves[4].Ended.Add(4*time.Second))
		w.expectStart(moves[6], moves[5].Ended.Add(8*time.Second))
	})
}

func decodeJournal(t *testing.T, write apitest.Request) state.Journal {
	var configMap corev1.ConfigMap
	decodeErr := json.Unmarshal([]byte(write.Body), &configMap)
	j, err := state.DecodeJournal(&configMap)
	if err := errors.Join(decodeErr, err); err != nil {
		t.Error(err)
	}
	return j
}
