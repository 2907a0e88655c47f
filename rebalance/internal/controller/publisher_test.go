package controller

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/state"
)

func TestTheLogSaysWhichStrategyAMoveUsedAndWhy(t *testing.T) {
	for name, test := range map[string]struct {
		arrange         func(*respread)
		began, ended    string
		noSurge         string
		permissionLines int
	}{
		"a surge": {arrange: func(*respread) {}, began: "surge", ended: "surge"},
		"the release is refused": {
			arrange: func(r *respread) { r.api.Fail(apitest.PatchesPods, apitest.ErrForbidden) },
			began:   "surge", ended: "evict", noSurge: "the release was refused",
		},
		"no permission, and a start that has to be tried again": {
			arrange: func(r *respread) {
				r.api.Forbid(apitest.PatchesPods)
				time.AfterFunc(time.Second, r.api.Fail(apitest.Is("get", "namespaces"), apitest.ErrUnavailable))
			},
			began: "evict", ended: "evict", noSurge: "RBAC permission", permissionLines: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, coLocated("web"), func(w *world) {
				r := w.newRespread()
				test.arrange(r)
				w.must(r.runOnce())

				w.expectMoves("web spread")
				r.expectLogged(test.permissionLines, "permission to patch pods")
				began, ended := r.logged("moving")[0], r.logged("move ended")[0]
				rightReason := strings.Contains(ended.NoSurge, test.noSurge) && (ended.NoSurge == "") == (test.noSurge == "")
				if began.Strategy != test.began || ended.Strategy != test.ended || !rightReason {
					w.t.Errorf("it logged %+v and %+v", began, ended)
				}
			})
		})
	}
}

func TestAFailedStartIsAWarningAndAMetricAndHaltsNothing(t *testing.T) {
	inWorld(t, coLocated("api", "web"), func(w *world) {
		w.KeepUnready("api")
		r := w.newRespread().start()
		w.pass(r.MoveTimeout + 5*time.Minute)

		w.expectMoves("api abandoned", "web spread")
		w.expectHolds("api start-failed")
		w.expectEvents("api", "Normal Moving", "Warning MoveFailed", "Warning StartFailed", "Normal Held")
		r.expectSeries(`respread_workload_start_failed{kind="Deployment",name="api",namespace="kube-system"} 1`, "respread_halted 0")
	})
}

func TestAMoveThatIsAbandonedUntouchedSaysWhatChangedAndIsNoWarning(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		r := w.newRespread()
		r.api.BeforeFirst(recording(state.StepPlanned), func() {
			w.cordon("n2")
			// A move that is slow to start is checked again, even if it needs no steering.
			time.Sleep(5 * time.Second)
		})
		w.must(r.runOnce())

		w.expectEvents("web", "Normal Moving", "Normal MoveAbandoned", "Normal Held")
		if detail := w.journal().Recent[0].Detail; !strings.Contains(detail, "no-target") || !strings.Contains(detail, "cordoned") {
			w.t.Errorf("the move was abandoned because %s", detail)
		}
	})
}

func TestEventsCarryTheirRecordsAndAreNotRepeated(t *testing.T) {
	c := coLocated("web")
	c.Deployment("pinned", "n1 n1", func(template *corev1.PodTemplateSpec) {
		template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "n1"}
	})
	inWorld(t, c, func(w *world) {
		for range 2 {
			w.must(w.newRespread().runOnce())
			w.expectEvents("pinned", "Normal Held")
			w.expectEvents("web", "Normal Moving", "Normal Moved")
		}
		for _, event := range apitest.List[*corev1.Event](w.Server) {
			move, hasMove := state.AnnotatedMove(event.Annotations)
			_, hasHold := state.AnnotatedHold(event.Annotations)
			if event.Reason == "Held" && !hasHold || event.Reason != "Held" && (!hasMove || move.ID != w.journal().Recent[0].ID) {
				w.t.Errorf("the Event %s has the annotations %v", event.Reason, event.Annotations)
			}
		}
	})
}

func TestHoldsStayCurrentDuringAMove(t *testing.T) {
	inWorld(t, coLocated("api", "web"), func(w *world) {
		w.KeepUnready("api")
		r := w.newRespread().start()
		w.pass(time.Minute)
		w.expectHolds()
		r.expectSeries("respread_released_pods 1")

		w.suspend(0)
		w.pass(3 * reportTime)
		w.expectHolds("web suspended")
		r.expectSeries("respread_suspended 1")
	})
}

func TestAnIdleLeaderWritesNothingButItsLease(t *testing.T) {
	c := clustertest.New("n1")
	c.Deployment("web", "n1 n1")
	inWorld(t, c, func(w *world) {
		r := w.newRespread()
		r.Interval = DefaultOptions().Interval
		r.start()
		w.pass(time.Minute)
		beyondLease := func(request apitest.Request) bool { return apitest.Writes(request) && request.Resource != "leases" }
		before := len(r.api.Requests(beyondLease))
		w.pass(6 * time.Hour)
		if later := r.api.Requests(beyondLease)[before:]; len(later) > 0 {
			w.t.Errorf("it wrote %v", later)
		}
		r.expectLogged(1, "holding")
	})
}

func TestADryRunLogsEachMoveOnceAndWritesNothing(t *testing.T) {
	inWorld(t, coLocated("api", "web"), func(w *world) {
		r := w.newRespread()
		r.DryRun = true
		r.start()
		w.pass(time.Hour)
		r.expectLogged(2, "would move")
		if writes := r.api.Requests(apitest.Writes); len(writes) > 0 {
			w.t.Errorf("it wrote %v", writes)
		}
	})
}
