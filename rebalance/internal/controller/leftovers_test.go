package controller

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/rebalance/internal/cleanup"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/state"
)

// refuseToSettle makes a process unable to evict or hand back the pods of an app, once it has released one.
func (r *respread) refuseToSettle(app string) (lift func()) {
	handingBack := apitest.PatchesPods.With(state.ReleasedLabel + `":null`)
	return r.api.Fail(func(request apitest.Request) bool {
		settling := strings.HasPrefix(request.Name, app) && (apitest.AsksToEvict(request) || handingBack(request))
		return settling && len(r.api.Requests(apitest.PatchesPods)) > 0
	}, apitest.ErrForbidden)
}

func TestAStaleTaintIsRemovedEvenInASuspension(t *testing.T) {
	c := coLocated("web")
	c.Nodes["n2"].Spec.Taints = []corev1.Taint{{Key: state.SteerTaint, Effect: corev1.TaintEffectPreferNoSchedule}}
	inWorld(t, c, func(w *world) {
		w.suspend(0)
		r := w.newRespread()
		lift := r.api.Fail(apitest.PatchesNodes, apitest.ErrForbidden)
		r.start()
		w.pass(10 * time.Minute)
		w.expectHolds("web no-target")
		r.expectLogged(1, "could not remove stale steering taints")

		lift()
		w.pass(longestLeftoverRetry + time.Second)
		w.expectNoSteeringTaint()
		w.expectHolds("web suspended")
	})
}

func TestAStaleSchedulingGateIsRemoved(t *testing.T) {
	c := clustertest.New("n1 n2")
	pod := c.Deployment("web", "n1 n1").Pods[1]
	pod.Spec.NodeName = ""
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: state.SteerGate}}
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending}
	inWorld(t, c, func(w *world) {
		r := w.newRespread()
		lift := r.api.Fail(apitest.PatchesPods, apitest.ErrForbidden)
		r.start()
		w.pass(time.Minute)
		r.expectSeries("respread_gated_pods 1")

		lift()
		w.pass(gatePatience + time.Second)
		w.expectPods("web", "n1", "n2")
		r.expectSeries("respread_gated_pods 0")
	})
}

func TestASuccessorWithNoJournalSettlesAReleasedPod(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.newRespreadWithUsualLease().crashBefore(apitest.Evicts)
		w.Delete(w.journalConfigMap())

		successor := w.newRespreadWithUsualLease()
		w.must(successor.runOnce())
		successor.expectLogged(1, "found a released pod")
		w.expectPods("web", "n1", "n2")
	})
}

func TestAReleasedPodThatCannotBeLookedAtFailsNoPass(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.newRespreadWithUsualLease().crashBefore(apitest.Evicts)
		w.Delete(w.journalConfigMap())

		successor := w.newRespreadWithUsualLease()
		successor.api.Fail(apitest.Is("get", "deployments"), apitest.ErrUnavailable)
		lift := successor.api.Fail(apitest.Is("get", "replicasets"), apitest.ErrUnavailable)
		successor.start()
		w.pass(2 * time.Minute)
		successor.expectLogged(0, "the pass failed")
		successor.expectSeries("respread_released_pods 1")

		lift()
		w.pass(time.Minute)
		w.expectPods("web", "n1", "n2")
	})
}

func TestARunGoesOnAfterASurgeThatStallsWithItsPodReleasedAndThenFails(t *testing.T) {
	inWorld(t, coLocated("api", "web"), func(w *world) {
		r := w.newRespread()
		r.refuseToSettle("api")
		err := r.runOnce()

		if err == nil || !strings.Contains(err.Error(), "Deployment/kube-system/api stalled") {
			w.t.Errorf("the run ended with error %v", err)
		}
		w.expectMoves("api stalled", "web spread")
		w.expectPods("api", "n1", "n1 released", "n2")
	})
}

func TestAStalledReleasedPodStallsOnceAndGoesAsSoonAsItCan(t *testing.T) {
	for name, test := range map[string]struct {
		// changed is the pod that changes as the refusal ends, if any.
		changed string
		within  time.Duration
	}{
		"when its workload changes": {changed: "api-0", within: time.Second},
		"at the next try":           {within: longestLeftoverRetry + time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, coLocated("api"), func(w *world) {
				r := w.newRespread()
				lift := r.refuseToSettle("api")
				r.start()
				w.pass(time.Hour)
				w.expectMoves("api stalled")
				r.expectSeries("respread_released_pods 1", "respread_halted 0")

				// Just after one try, the next is as far off as it can be.
				for tries := len(r.api.Requests(apitest.AsksToEvict)); len(r.api.Requests(apitest.AsksToEvict)) == tries; {
					w.pass(time.Second)
				}
				lift()
				for _, pod := range apitest.List[*corev1.Pod](w.Server) {
					if pod.Name == test.changed {
						pod.Labels["changed"] = "true"
						w.Put(pod)
					}
				}
				w.pass(test.within)
				w.expectPods("api", "n1", "n2")
				w.pass(time.Minute)
				r.expectSeries("respread_released_pods 0")
			})
		})
	}
}

func TestCleanupAfterACrashLeavesNothingBehind(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.KeepUnready("web")
		w.newRespreadWithUsualLease().crashBefore(recording(state.StepBound))
		w.expectPods("web", "n1", "n1 released", "n2")

		w.must(cleanup.Run(w.t.Context(), w.journals))
		w.expectPods("web", "n1", "n1")
		w.expectNoSteeringTaint()
	})
}

func TestCleanupWaitsForTheLeadersMove(t *testing.T) {
	inWorld(t, coLocated("web"), func(w *world) {
		w.newRespreadWithUsualLease().start()
		w.pass(apitest.StartUp / 2)
		w.expectMoves()

		w.must(cleanup.Run(w.t.Context(), w.journals))
		w.expectMoves("web spread")
	})
}
