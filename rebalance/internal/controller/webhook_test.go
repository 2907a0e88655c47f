package controller

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/webhook"
	"github.com/respread/respread/state"
)

// soleReplicas returns nodes n1 and n2, and Deployments that each have one replica on n1.
func soleReplicas(apps ...string) *clustertest.Cluster {
	c := clustertest.New("n1 n2")
	for _, app := range apps {
		c.Deployment(app, "n1")
	}
	return c
}

func (w *world) newRespreadWithWebhook() *respread {
	r := w.newRespreadWithUsualLease()
	r.Webhook.Listen = "in memory"
	return r
}

// startWebhook returns once the process has stood for election.
func (w *world) startWebhook() *respread {
	r := w.newRespreadWithWebhook().start()
	w.pass(time.Second)
	return r
}

func (w *world) setCordonOfN1(cordoned bool) {
	for _, node := range apitest.List[*corev1.Node](w.Server) {
		if node.Name == "n1" {
			node.Spec.Unschedulable = cordoned
			w.Put(node)
		}
	}
}

// holds asks the webhook about an eviction, as the API server would.
func (r *respread) holds(pod string, edits ...func(*admissionv1.AdmissionRequest, *policyv1.Eviction)) bool {
	t := r.world.t
	t.Helper()
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: pod}}
	request := &admissionv1.AdmissionRequest{
		UID: "1", Namespace: metav1.NamespaceSystem, Name: pod,
		Resource: metav1.GroupVersionResource{Version: "v1", Resource: "pods"}, SubResource: "eviction",
	}
	for _, edit := range edits {
		edit(request, eviction)
	}
	request.Object.Object = eviction
	body, err := json.Marshal(admissionv1.AdmissionReview{Request: request})
	r.world.must(err)

	began := time.Now()
	out := httptest.NewRecorder()
	r.webhook.ServeHTTP(out, httptest.NewRequest(http.MethodPost, webhook.Path, bytes.NewReader(body)))
	var review admissionv1.AdmissionReview
	r.world.must(json.Unmarshal(out.Body.Bytes(), &review))
	response := review.Response
	if time.Since(began) >= time.Second || response.UID != request.UID || !response.Allowed && response.Result.Code != http.StatusTooManyRequests {
		t.Errorf("after %s the answer was %s", time.Since(began), out.Body)
	}
	return !response.Allowed
}

func (r *respread) expectHeld(pods ...string) {
	r.world.t.Helper()
	for _, pod := range pods {
		if !r.holds(pod) {
			r.world.t.Fatalf("the eviction of %s was admitted", pod)
		}
	}
}

func (r *respread) expectWeb0Admitted() {
	r.world.t.Helper()
	if r.holds("web-0") {
		r.world.t.Fatal("the eviction of web-0 was held")
	}
}

// expectHeldEvictions takes the journal's, each as "web-0" or "web-0 no-surge".
func (w *world) expectHeldEvictions(want ...string) {
	w.t.Helper()
	var got []string
	for _, held := range w.journal().HeldEvictions {
		got = append(got, strings.TrimSpace(held.Pod+" "+string(held.Outcome)))
	}
	slices.Sort(got)
	w.expect("held evictions", want, got)
}

func (w *world) evictAsOthersDo(name string) {
	for _, pod := range apitest.List[*corev1.Pod](w.Server) {
		if pod.Name == name {
			w.Delete(pod)
		}
	}
}

func TestAStandbyHoldsAnEvictionAndTheLeaderSurges(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		leader := w.startWebhook()
		standby := w.startWebhook()
		standby.expectWeb0Admitted()

		w.setCordonOfN1(true)
		standby.expectHeld("web-0")
		w.pass(apitest.StartUp / 2)
		w.expectPods("web", "n1 released", "n2")
		standby.expectHeld("web-0")
		leader.expectHeld("web-0")

		w.pass(apitest.StartUp)
		w.expectPods("web", "n2")
		w.expectMoves("web spread")
		w.expectEvents("web", "Normal Held", "Normal Moving", "Normal Moved")
		w.expectHeldEvictions()
		w.expect("the standby's history", []string{"web spread"}, describeMoves(standby.history()))
		w.expect("the leader's history", []string{"web spread"}, describeMoves(leader.history()))
		standby.expectSeries("respread_evictions_held_total 1")
		standby.expectNothingTouched()
		leader.expectSeries("respread_evictions_held_total 0", "respread_evictions_saved_total 1", `respread_moves_total{outcome="spread"} 1`)
		leader.expectLogged(0, "found a released pod")
	})
}

func TestManyEvictionsShareWritesAndSurgeSideBySide(t *testing.T) {
	var apps []string
	for i := range 12 {
		apps = append(apps, fmt.Sprint("app", i))
	}
	inWorld(t, soleReplicas(apps...), func(w *world) {
		leader := w.startWebhook()
		standby := w.startWebhook()
		standby.api.Before(journaling, func() error {
			time.Sleep(100 * time.Millisecond)
			return nil
		})
		w.setCordonOfN1(true)
		var drain sync.WaitGroup
		for _, app := range apps {
			drain.Go(func() { standby.holds(app + "-0") })
		}
		drain.Wait()
		w.pass(2*apitest.StartUp - time.Second)
		for _, app := range apps {
			w.expectPods(app, "n2")
		}
		leader.expectSeries("respread_evictions_saved_total 12")
		if writes := len(standby.api.Requests(journaling)); writes > 4 {
			t.Errorf("the standby wrote the journal %d times", writes)
		}
	})
}

func TestReplicasOfOneWorkloadSurgeInTurn(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	c.Nodes["n1"].Spec.Unschedulable = true
	c.Deployment("web", "n1 n1")
	inWorld(t, c, func(w *world) {
		r := w.startWebhook()
		r.expectHeld("web-0", "web-1")
		w.pass(apitest.StartUp - time.Second)
		w.expectPods("web", "n1", "n1 released", "n2")
		r.expectHeld("web-0", "web-1")
		w.pass(3 * apitest.StartUp)
		w.expectPods("web", "n2", "n3")
		r.expectSeries("respread_evictions_saved_total 2")
	})
}

func TestTheHoldCountsAcrossProcesses(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		leader := w.startWebhook()
		w.KeepUnready("web")
		w.setCordonOfN1(true)
		leader.expectHeld("web-0")
		w.pass(leader.Webhook.Hold - 2*time.Second)
		newcomer := w.startWebhook()
		newcomer.expectHeld("web-0")
		w.pass(time.Second)
		newcomer.expectWeb0Admitted()
		leader.expectWeb0Admitted()

		w.evictAsOthersDo("web-0")
		w.pass(5 * time.Second)
		leader.expectSeries(`respread_evictions_given_up_total{cause="timed-out"} 1`, "respread_evictions_saved_total 0")
		w.expectHeldEvictions()
	})
}

func TestADrainerThatEvictsFirstFinishesTheSurge(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		r := w.startWebhook()
		lift := w.KeepUnready("web")
		w.setCordonOfN1(true)
		r.expectHeld("web-0")
		w.pass(2 * apitest.StartUp)
		lift()
		w.evictAsOthersDo("web-0")
		w.pass(5 * time.Second)
		w.expectMoves("web spread")
		r.expectSeries("respread_evictions_saved_total 1")
	})
}

func TestARefusedSurgeEndsTheHoldAndEvictsNothing(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		r := w.startWebhook()
		lift := r.api.Fail(apitest.PatchesPods, apitest.ErrForbidden)
		w.setCordonOfN1(true)
		r.expectHeld("web-0")
		w.pass(2 * time.Second)
		r.expectWeb0Admitted()
		w.expectHeldEvictions("web-0 surge-failed")
		w.expectPods("web", "n1")
		r.expectSeries(`respread_evictions_given_up_total{cause="surge-failed"} 1`)

		// The next drain of the node starts afresh.
		lift()
		w.setCordonOfN1(false)
		w.pass(time.Second)
		w.setCordonOfN1(true)
		r.expectHeld("web-0")
		w.pass(2 * apitest.StartUp)
		w.expectPods("web", "n2")
	})
}

func TestALeaderThatCannotSurgeEndsTheHold(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		leader := w.newRespreadWithWebhook()
		leader.Policy.Strategy = state.Evict
		leader.start()
		standby := w.startWebhook()
		w.setCordonOfN1(true)
		standby.expectHeld("web-0")
		w.pass(time.Second)
		standby.expectWeb0Admitted()
		w.expectHeldEvictions("web-0 no-surge")
		leader.expectNothingTouched()
	})
}

func TestAnEvictionThatCannotBeHandedOverIsAdmittedNextTime(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		w.startWebhook()
		standby := w.startWebhook()
		standby.api.Fail(journaling, apitest.ErrForbidden)
		w.setCordonOfN1(true)
		standby.expectHeld("web-0")
		w.pass(time.Second)
		standby.expectWeb0Admitted()
	})
}

func TestDryRunsAndOwnEvictionsAreAdmittedAndStartNothing(t *testing.T) {
	for name, edit := range map[string]func(*admissionv1.AdmissionRequest, *policyv1.Eviction){
		"a dry run by the URL": func(r *admissionv1.AdmissionRequest, _ *policyv1.Eviction) { r.DryRun = new(true) },
		"a dry run by the options": func(_ *admissionv1.AdmissionRequest, e *policyv1.Eviction) {
			e.DeleteOptions = &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
		},
		"respread's own": func(_ *admissionv1.AdmissionRequest, e *policyv1.Eviction) {
			e.Annotations = map[string]string{state.OwnEvictionAnnotation: "true"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, soleReplicas("web"), func(w *world) {
				r := w.startWebhook()
				w.setCordonOfN1(true)
				if r.holds("web-0", edit) {
					t.Error("the eviction was held")
				}
				w.pass(time.Minute)
				r.expectNothingTouched()
				r.expectHeld("web-0")
			})
		})
	}
}

func TestWithNobodyToSurgeEvictionsAreAdmitted(t *testing.T) {
	for name, start := range map[string]func(*world) *respread{
		"a dry run": func(w *world) *respread {
			r := w.newRespreadWithWebhook()
			r.DryRun = true
			return r.start()
		},
		"a leader with no webhook": func(w *world) *respread {
			w.newRespreadWithUsualLease().start()
			return w.startWebhook()
		},
		"a suspension": func(w *world) *respread {
			r := w.startWebhook()
			w.suspend(0)
			return r
		},
		"a leader that has died": func(w *world) *respread {
			leader := w.startWebhook()
			standby := w.startWebhook()
			standby.api.Fail(apitest.Is("update", "leases"), apitest.ErrForbidden)
			leader.api.Fail(apitest.Writes, apitest.ErrForbidden)
			w.pass(leader.LeaseDuration)
			return standby
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, soleReplicas("web"), func(w *world) {
				r := start(w)
				w.setCordonOfN1(true)
				w.pass(time.Second)
				r.expectWeb0Admitted()
			})
		})
	}
}

func TestACordonThatNoWatchHasBroughtCounts(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		r := w.startWebhook()
		r.api.Silence(apitest.Is("watch", "nodes"))
		w.setCordonOfN1(true)
		r.expectHeld("web-0")
		w.pass(2 * apitest.StartUp)
		w.expectPods("web", "n2")
	})
}

func TestOnlyACordonAnnouncesEvictions(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		var announced atomic.Int32
		r := w.newRespreadWithWebhook()
		r.Webhook.BeforeEvictions = func() { announced.Add(1) }
		r.start()
		w.pass(time.Second)
		for _, cordoned := range []bool{true, false} {
			w.setCordonOfN1(cordoned)
			w.pass(time.Second)
			if announced.Load() != 1 {
				t.Errorf("evictions were announced %d times by when the cordon was %t", announced.Load(), cordoned)
			}
		}
	})
}

func TestAStoppedLeaderHandsBackAndTheNextSurgesAgain(t *testing.T) {
	inWorld(t, soleReplicas("web"), func(w *world) {
		first := w.startWebhook()
		w.setCordonOfN1(true)
		first.expectHeld("web-0")
		w.pass(2 * time.Second)
		first.stop()
		w.expectPods("web", "n1")
		w.expectMoves("web abandoned")

		w.startWebhook().expectHeld("web-0")
		w.pass(2 * apitest.StartUp)
		w.expectPods("web", "n2")
		w.expectMoves("web abandoned", "web spread")
	})
}

func TestANewLeaderFinishesTheDrainMovesOfADeadOne(t *testing.T) {
	for _, once := range []bool{false, true} {
		t.Run(fmt.Sprint("once=", once), func(t *testing.T) {
			inWorld(t, soleReplicas("a", "b"), func(w *world) {
				first := w.startWebhook()
				lift := w.KeepUnready("a")
				w.setCordonOfN1(true)
				first.expectHeld("a-0", "b-0")
				w.pass(2 * time.Second)
				first.api.Fail(apitest.Any, apitest.ErrForbidden)
				first.cancel()

				next := w.newRespreadWithUsualLease()
				next.Once = once
				next.start()
				w.pass(time.Minute)
				w.expectPods("a", "n1 released", "n2")
				lift()
				w.pass(10 * time.Second)
				w.expectMoves("b spread", "a spread")
				next.expectLogged(2, "taking over a move")
				next.expectLogged(0, "found a released pod")
				if once {
					w.must(next.awaitExit())
				}
			})
		})
	}
}

func TestADrainRunsBesideTheLeadersOwnMoveAndDelaysTheNext(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	c.Deployment("first", "n2 n2")
	c.Deployment("second", "n2 n2")
	c.Deployment("web", "n1")
	inWorld(t, c, func(w *world) {
		liftFirst := w.KeepUnready("first")
		liftWeb := w.KeepUnready("web")
		r := w.newRespreadWithWebhook()
		r.Pause = 0
		r.start()
		w.setCordonOfN1(true)
		w.pass(5 * time.Second)
		r.expectHeld("web-0")
		w.pass(5 * time.Second)
		if j := w.journal(); j.Move == nil || len(j.DrainMoves) != 1 {
			t.Fatalf("in flight are %v", describeMoves(j.MovesInFlight()))
		}

		liftFirst()
		w.pass(30 * time.Second)
		w.expectMoves("first spread")
		w.expectPods("second", "n2", "n2")
		liftWeb()
		w.pass(30 * time.Second)
		w.expectMoves("first spread", "web spread", "second spread")
		r.expectLogged(0, "found a released pod")
		w.expectNoSteeringTaint()
	})
}

func TestTheLeadersOwnPodGoesLast(t *testing.T) {
	host, _, _ := strings.Cut(newIdentity(), "_")
	c := soleReplicas("web")
	c.Deployment("respread", "n1").Pods[0].Name = host
	inWorld(t, c, func(w *world) {
		r := w.startWebhook()
		w.setCordonOfN1(true)
		r.expectHeld(host)
		w.pass(time.Second)
		r.expectHeld("web-0")
		w.pass(apitest.StartUp - time.Second)
		w.expectPods("respread", "n1")
		w.pass(2 * apitest.StartUp)
		w.expectMoves("web spread", "respread spread")
	})
}
