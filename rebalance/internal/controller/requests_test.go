package controller

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/respread/respread/rebalance/internal/apitest"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/state"
)

var webWorkload = state.Workload{Kind: "Deployment", Namespace: "kube-system", Name: "web"}

// notCritical returns three nodes, and the Deployment web of the namespace shop with two replicas on n1.
func notCritical() (*clustertest.Cluster, state.Workload) {
	c := clustertest.New("n1 n2 n3")
	c.Add(&corev1.Namespace{ObjectMeta: clustertest.Meta("shop")})
	c.Objects[len(c.Objects)-1].SetNamespace("")
	first := len(c.Objects)
	workload := c.Deployment("web", "n1 n1").Ref
	for _, object := range c.Objects[first:] {
		object.SetNamespace("shop")
	}
	workload.Namespace = "shop"
	return c, workload
}

func (w *world) requestToMove(to string) state.Request {
	w.t.Helper()
	const pod = "web-0"
	for _, found := range apitest.List[*corev1.Pod](w.Server) {
		if found.Name == pod {
			workload := state.Workload{Kind: "Deployment", Namespace: found.Namespace, Name: found.Labels["app"]}
			return state.Request{Workload: workload, Pod: pod, PodUID: found.UID, To: to}
		}
	}
	w.t.Fatalf("there is no pod %s", pod)
	return state.Request{}
}

// startMove is start for respread move.
func (r *respread) startMove(request state.Request) *respread {
	t := r.world.t
	process, err := newProcess(r.api.Config(), r.forOneWorkload(request.Workload))
	r.world.must(err)
	r.process = process
	ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), klog.Logger{}))
	r.cancel = cancel
	go func() {
		defer close(r.exited)
		_, r.err = process.movePod(ctx, request)
	}()
	r.awaitExitAtCleanup()
	return r
}

func (w *world) askToSpread(workload state.Workload) (*respread, error) {
	visitor := w.newRespreadWithUsualLease()
	visitor.Policy.Only = workload
	return visitor, visitor.runOnce()
}

func (w *world) expectError(err error, want string) {
	w.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		w.t.Fatalf("the error is %v, want one with %q", err, want)
	}
}

func (w *world) expectNoRequest() {
	w.t.Helper()
	if requests := w.journal().Requests; len(requests) > 0 {
		w.t.Fatalf("the journal has the requests %+v", requests)
	}
}

func TestTheLeaderSpreadsAWorkloadThatIsNotCriticalOnRequest(t *testing.T) {
	c, web := notCritical()
	inWorld(t, c, func(w *world) {
		w.newRespreadWithUsualLease().start()
		w.pass(time.Minute)
		w.expectMoves()

		visitor, err := w.askToSpread(web)
		w.must(err)
		w.expectMoves("web spread")
		w.expectNoRequest()
		visitor.expectNothingTouched()
		visitor.expectLogged(1, "move ended")
	})
}

func TestTheLeaderAnswersWithItsOwnHold(t *testing.T) {
	for want, restrict := range map[string]func(*world, *respread){
		"(excluded)":     func(_ *world, leader *respread) { leader.Policy.ExcludeNamespaces = []string{"shop"} },
		"(hourly-limit)": func(_ *world, leader *respread) { leader.Policy.MovesPerHour = 0 },
		"(suspended)":    func(w *world, _ *respread) { w.suspend(time.Hour) },
	} {
		t.Run(want, func(t *testing.T) {
			c, web := notCritical()
			inWorld(t, c, func(w *world) {
				leader := w.newRespreadWithUsualLease()
				restrict(w, leader)
				leader.start()

				_, err := w.askToSpread(web)
				w.expectError(err, want)
				err = w.newRespreadWithUsualLease().startMove(w.requestToMove("")).awaitExit()
				w.expectError(err, want)

				w.resume()
				w.pass(time.Minute)
				w.expectNoRequest()
				leader.expectNothingTouched()
			})
		})
	}
}

func TestMoveTakesAFreeLeaseAndMovesNothingElse(t *testing.T) {
	c := coLocated("api", "web")
	c.Node("n3", "")
	inWorld(t, c, func(w *world) {
		mover := w.newRespreadWithUsualLease().startMove(w.requestToMove("n3"))
		w.must(mover.awaitExit())
		w.expectPods("web", "n1", "n3")
		w.expectPods("api", "n1", "n1")
		w.expectNoRequest()
		mover.expectLogged(0, journalLost)
	})
}

func TestARequestWaitsForTheMoveInFlightAndThePause(t *testing.T) {
	c := coLocated("api")
	c.Node("n3", "")
	c.Deployment("web", "n1")
	inWorld(t, c, func(w *world) {
		letStart := w.KeepUnready("api")
		leader := w.newRespreadWithUsualLease().start()
		w.pass(time.Second)
		mover := w.newRespreadWithUsualLease().startMove(w.requestToMove("n3"))
		w.pass(3 * time.Minute)
		w.expectPods("web", "n1")

		letStart()
		w.must(mover.awaitExit())
		w.expectMoves("api spread", "web spread")
		w.expectPods("web", "n3")
		mover.expectNothingTouched()
		moves := w.journal().Recent
		if gap := moves[1].Started.Sub(moves[0].Ended); gap < leader.Pause {
			w.t.Errorf("the move began %s after the one before", gap)
		}
	})
}

func TestARequestWhoseSenderHasGoneIsNeverServed(t *testing.T) {
	errKilled := errors.New("the process was killed")
	for name, end := range map[string]func(*respread){
		"stopped": func(*respread) {},
		"killed":  func(mover *respread) { mover.api.Fail(apitest.Any, errKilled) },
	} {
		t.Run(name, func(t *testing.T) {
			c := coLocated("api")
			c.Deployment("web", "n1")
			inWorld(t, c, func(w *world) {
				letStart := w.KeepUnready("api")
				w.newRespreadWithUsualLease().start()
				w.pass(time.Second)
				mover := w.newRespreadWithUsualLease().startMove(w.requestToMove(""))
				w.pass(time.Minute)
				end(mover)
				mover.cancel()
				w.expectError(mover.awaitExit(), "canceled")

				letStart()
				w.pass(2 * time.Minute)
				w.expectMoves("api spread")
				w.expectNoRequest()
			})
		})
	}
}

func TestANewLeaderServesNoRequestThatItOnlyFinds(t *testing.T) {
	c, _ := notCritical()
	inWorld(t, c, func(w *world) {
		request := w.requestToMove("")
		request.ID = "left-behind"
		request.Renewals = 7
		w.changeJournal(func(j *state.Journal) { j.Requests = []state.Request{request} })
		leader := w.newRespread().start()
		w.pass(time.Minute)
		leader.expectNothingTouched()
		w.expectNoRequest()
	})
}

func TestTheSenderServesItsOwnRequestOnceTheLeaderHasGone(t *testing.T) {
	c := coLocated("api")
	c.Deployment("web", "n1")
	inWorld(t, c, func(w *world) {
		w.KeepUnready("api")
		leader := w.newRespreadWithUsualLease().start()
		w.pass(time.Second)
		mover := w.newRespreadWithUsualLease().startMove(w.requestToMove(""))
		w.pass(time.Minute)
		leader.stop()
		w.must(mover.awaitExit())
		w.expectMoves("api abandoned", "web spread")
	})
}

func TestARequestThatNobodyTakesUpIsWithdrawn(t *testing.T) {
	inWorld(t, coLocated("api", "web"), func(w *world) {
		w.KeepUnready("api")
		forAnother := w.newRespreadWithUsualLease()
		forAnother.Once = true
		forAnother.Policy.Only = state.Workload{Kind: "Deployment", Namespace: "kube-system", Name: "api"}
		forAnother.start()

		_, err := w.askToSpread(webWorkload)
		w.expectError(err, "has not taken the request up")
		w.expectNoRequest()
		w.expectPods("web", "n1", "n1")
	})
}

func TestTheSenderLearnsOfAMoveThatFails(t *testing.T) {
	c, _ := notCritical()
	inWorld(t, c, func(w *world) {
		w.KeepUnready("web")
		w.newRespreadWithUsualLease().start()
		err := w.newRespreadWithUsualLease().startMove(w.requestToMove("")).awaitExit()
		w.expectError(err, "the move of pod web-0 failed")
		w.expectMoves("web abandoned")
		w.expectPods("web", "n1", "n1")
	})
}

func TestARequestIsForOnePodAndNotItsName(t *testing.T) {
	c, _ := notCritical()
	inWorld(t, c, func(w *world) {
		request := w.requestToMove("")
		request.PodUID = "an-earlier-pod"
		mover := w.newRespreadWithUsualLease().startMove(request)
		w.expectError(mover.awaitExit(), "web-0")
		mover.expectNothingTouched()
	})
}

func TestADryRunSendsNoRequest(t *testing.T) {
	c, web := notCritical()
	inWorld(t, c, func(w *world) {
		w.newRespreadWithUsualLease().start()
		visitor := w.newRespreadWithUsualLease()
		visitor.Policy.Only = web
		visitor.DryRun = true
		w.must(visitor.runOnce())
		visitor.expectLogged(1, "would move")
		if writes := visitor.api.Requests(apitest.Writes); len(writes) > 0 {
			w.t.Errorf("it wrote %v", writes)
		}
	})
}
