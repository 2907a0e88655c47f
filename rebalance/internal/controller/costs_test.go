package controller

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/eviction/deletioncost"
	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/rebalance/internal/cleanup"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/state"
)

var writingCosts = apitest.PatchesPods.With(deletioncost.MarkKey)

// spreadOverTwoZones returns Deployments that need no move, but whose scale-down could leave them in one zone.
func spreadOverTwoZones(apps ...string) *clustertest.Cluster {
	c := clustertest.New("a1:a a2:a b1:b b2:b")
	for _, app := range apps {
		c.Deployment(app, "a1 a2 b1 b2")
	}
	return c
}

// expectCosts takes those of all pods, in the order of their names, with "-" for none.
func (w *world) expectCosts(want string) {
	w.t.Helper()
	var got []string
	for _, pod := range apitest.List[*corev1.Pod](w.Server) {
		cost, found := pod.Annotations[corev1.PodDeletionCost]
		if !found {
			cost = "-"
		}
		got = append(got, cost)
	}
	w.expect("costs", strings.Fields(want), got)
}

func (w *world) editPod(name string, edit func(*corev1.Pod)) {
	pods := apitest.List[*corev1.Pod](w.Server)
	pod := pods[slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == name })]
	edit(pod)
	w.Put(pod)
}

func setCostTo5(pod *corev1.Pod) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, corev1.PodDeletionCost, "5")
}

func (r *respread) expectCostWrites(want int) {
	r.world.t.Helper()
	if got := len(r.api.Requests(writingCosts)); got != want {
		r.world.t.Fatalf("it wrote %d costs, want %d", got, want)
	}
}

const fourRanks, noRanks = "9900 9700 9800 9600", "- - - -"

func TestCostsAreWrittenOnceAndRemovedWhenTurnedOff(t *testing.T) {
	inWorld(t, spreadOverTwoZones("web"), func(w *world) {
		r := w.newRespread().start()
		w.pass(time.Hour)
		w.expectCosts(fourRanks)
		r.expectCostWrites(4)
		r.stop()

		off := w.newRespread()
		off.Policy.OrderScaleDown = false
		w.must(off.runOnce())
		w.expectCosts(noRanks)
	})
}

func (w *world) expectNoCostMarks() {
	w.t.Helper()
	for _, pod := range apitest.List[*corev1.Pod](w.Server) {
		if metav1.HasAnnotation(pod.ObjectMeta, deletioncost.MarkKey) {
			w.t.Errorf("%s still has %v", pod.Name, pod.Annotations)
		}
	}
}

func TestTurningItOffTakesTheMarkFromAnOverwrittenCost(t *testing.T) {
	inWorld(t, spreadOverTwoZones("web"), func(w *world) {
		w.must(w.newRespread().runOnce())
		w.editPod("web-1", setCostTo5)

		off := w.newRespread()
		off.Policy.OrderScaleDown = false
		w.must(off.runOnce())
		w.expectCosts("- 5 - -")
		w.expectNoCostMarks()
	})
}

func TestCleanupRemovesACostThatWasRankedAgainMeanwhile(t *testing.T) {
	inWorld(t, spreadOverTwoZones("web"), func(w *world) {
		w.must(w.newRespread().runOnce())
		w.editPod("web-1", setCostTo5)

		api := w.Connect()
		api.BeforeFirst(writingCosts.With("uid-web-0"), func() {
			w.editPod("web-0", func(pod *corev1.Pod) {
				pod.Annotations = map[string]string{corev1.PodDeletionCost: "9950", deletioncost.MarkKey: "9950"}
			})
		})
		journals := w.journals
		journals.Client = kubernetes.NewForConfigOrDie(api.Config())
		w.must(cleanup.Run(w.t.Context(), journals))
		w.expectCosts("- 5 - -")
		w.expectNoCostMarks()
	})
}

func TestADryRunAndASuspensionWriteNoCosts(t *testing.T) {
	inWorld(t, spreadOverTwoZones("web"), func(w *world) {
		dry := w.newRespread()
		dry.DryRun = true
		w.must(dry.runOnce())
		w.suspend(time.Hour)
		w.newRespread().start()
		w.pass(59 * time.Minute)
		w.expectCosts(noRanks)
		w.pass(2 * time.Minute)
		w.expectCosts(fourRanks)
	})
}

func TestCostsAreRateLimitedAndASuspensionStopsThem(t *testing.T) {
	inWorld(t, spreadOverTwoZones(strings.Split("abcdefghijklmnopqrstuvwxyz", "")...), func(w *world) {
		r := w.newRespread().start()
		w.pass(time.Second)
		w.suspend(0)
		w.pass(time.Minute)
		if got := len(r.api.Requests(writingCosts)); got < costsPerSecond || got > 3*costsPerSecond {
			w.t.Errorf("it wrote %d of 104 costs", got)
		}
	})
}

func TestACostThatWasJustSetIsNotOverwritten(t *testing.T) {
	inWorld(t, spreadOverTwoZones("web"), func(w *world) {
		r := w.newRespread()
		r.api.BeforeFirst(writingCosts, func() { w.editPod("web-0", setCostTo5) })
		w.must(r.runOnce())
		w.expectCosts("5 - - -")
	})
}

func TestAPodThatTheWatchHasBroughtIsReadOnlyIfItHasChangedSince(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(*corev1.Pod)
		costs     string
		reads     int
	}{
		"no change":          {costs: fourRanks},
		"another annotation": {meanwhile: func(pod *corev1.Pod) { pod.Annotations = map[string]string{"a": "b"} }, costs: fourRanks, reads: 1},
		"somebody's cost":    {meanwhile: setCostTo5, costs: "- - - 5", reads: 1},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, spreadOverTwoZones("web"), func(w *world) {
				r := w.newRespread().start()
				w.pass(time.Minute)
				reads := func(request apitest.Request) bool {
					return apitest.Is("get", "pods")(request) && request.Name == "web-3"
				}
				earlierReads := len(r.api.Requests(reads))
				if test.meanwhile != nil {
					r.api.BeforeFirst(writingCosts, func() { w.editPod("web-3", test.meanwhile) })
				}
				w.editPod("web-3", func(pod *corev1.Pod) { pod.Annotations = nil })
				w.pass(time.Minute)
				w.expectCosts(test.costs)
				if got := len(r.api.Requests(reads)) - earlierReads; got != test.reads {
					w.t.Errorf("it read the pod %d times, want %d", got, test.reads)
				}
			})
		})
	}
}

func TestAnOverwrittenCostStopsLaterProcessesToo(t *testing.T) {
	inWorld(t, spreadOverTwoZones("web"), func(w *world) {
		r := w.newRespread().start()
		w.pass(time.Minute)
		w.editPod("web-1", setCostTo5)
		w.pass(time.Minute)
		w.expectCosts("- 5 - -")
		r.stop()

		next := w.newRespread()
		w.must(next.runOnce())
		next.expectNothingTouched()
	})
}

func TestItDoesNotFightAToolThatRemovesAnnotations(t *testing.T) {
	inWorld(t, spreadOverTwoZones("web"), func(w *world) {
		r := w.newRespread().start()
		for range 20 {
			w.pass(time.Minute)
			w.editPod("web-3", func(pod *corev1.Pod) { pod.Annotations = nil })
		}
		r.expectCostWrites(3 + maxCostLosses)
	})
}

func TestARefusedCostStopsNothing(t *testing.T) {
	inWorld(t, spreadOverTwoZones("web"), func(w *world) {
		once := w.newRespread()
		once.api.Forbid(writingCosts)
		w.must(once.runOnce())
		once.expectLogged(1, "could not write deletion costs")

		r := w.newRespread()
		allow := r.api.Forbid(writingCosts)
		r.start()
		w.pass(costRefusalDelay - time.Minute)
		r.expectCostWrites(1)
		allow()
		w.pass(2 * time.Minute)
		w.expectCosts(fourRanks)
	})
}

func TestAnAccountThatMayNotPatchPodsDoesNotTry(t *testing.T) {
	inWorld(t, spreadOverTwoZones("web"), func(w *world) {
		r := w.newRespread()
		r.api.Forbid(apitest.PatchesPods)
		w.must(r.runOnce())
		r.expectNothingTouched()
	})
}

func TestTheRightToWriteCostsIsNoRightToSurge(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		r := w.newRespread()
		r.api.Forbid(apitest.Is("surge", "gates"))
		w.must(r.runOnce())
		w.expectMoves("web spread")
		if releases := r.api.Requests(apitest.PatchesPods.With(state.ReleasedLabel)); len(releases) > 0 {
			w.t.Error("it tried to release a pod")
		}
	})
}

func TestASlowCostDelaysNoMove(t *testing.T) {
	c := spreadOverTwoZones("web")
	inWorld(t, c, func(w *world) {
		r := w.newRespread()
		r.Pause = 0
		r.api.Before(writingCosts, func() error {
			time.Sleep(time.Minute)
			return nil
		})
		r.start()
		w.pass(time.Second)
		more := clustertest.New("")
		more.Deployment("dns", "a1 a1")
		w.Put(more.Objects...)
		w.pass(2 * time.Second)
		if len(r.api.Requests(apitest.PatchesPods.With(state.ReleasedLabel))) == 0 {
			w.t.Error("the move has not begun")
		}
		w.pass(time.Minute)
		w.expectMoves("dns spread")
	})
}

func TestCostsAreGoneBeforeASurgeIsUndone(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	for i, pod := range c.Deployment("web", "n1 n1 n2").Pods {
		cost := []string{"900", "700", "800"}[i]
		pod.Annotations[corev1.PodDeletionCost] = cost
		pod.Annotations[deletioncost.MarkKey] = cost
	}
	inWorld(t, c, func(w *world) {
		w.KeepUnready("web")
		r := w.newRespread()
		r.MoveTimeout = time.Minute
		var atUndo []*corev1.Pod
		r.api.BeforeFirst(apitest.PatchesPods.With(`"`+state.ReleasedLabel+`":null`), func() { atUndo = apitest.List[*corev1.Pod](w.Server) })
		w.must(r.runOnce())
		w.expectMoves("web abandoned")
		if len(atUndo) != 4 {
			w.t.Fatalf("there were %d pods at the undo", len(atUndo))
		}
		for _, pod := range atUndo {
			if len(pod.Annotations) > 0 {
				w.t.Errorf("%s had %v at the undo", pod.Name, pod.Annotations)
			}
		}
	})
}
