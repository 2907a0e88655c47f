package eviction

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/state"
)

// row is one move from start to end. If its process dies or is stopped, another takes over from the journal.
type row struct {
	name     string
	strategy state.Strategy
	world
	// want is the start of "outcome: detail", and took, unless zero, how long it must take, give or take a few polls.
	want string
	took time.Duration
}

const (
	spread      = "spread: replacement web-"
	abandoned   = "abandoned: it was interrupted before the eviction"
	stopped     = "abandoned: respread was stopped before the eviction"
	undone      = "abandoned: the surge was undone: "
	neverBegun  = ": "
	unavailable = "replacement web-2 on node n2 is not available after 1m30s"
)

func TestEachWriteOfAMoveGoesWrong(t *testing.T) {
	const (
		unreleased = "abandoned: pod web-0 was never released"
		unrecorded = "abandoned: connection lost"
		givenUp    = undone + "respread was stopped"
	)
	faults := []fault{killBefore, killAfter, stopAfter, lostRequest, lostReply}
	for strategy, writes := range map[state.Strategy]map[string][5]string{
		state.Evict: {
			"planned":   {neverBegun, abandoned, stopped, abandoned, abandoned},
			"taint":     {abandoned, abandoned, stopped, spread, spread},
			"steered":   {abandoned, abandoned, stopped, abandoned, abandoned},
			"evicting":  {abandoned, abandoned, abandoned, unrecorded, unrecorded},
			"evict":     {abandoned, spread, spread, "refused: the eviction did not take effect", spread},
			"evicted":   {spread, spread, spread, spread, spread},
			"untaint":   {spread, spread, spread, spread, spread},
			"bound":     {spread, spread, spread, spread, spread},
			"available": {spread, spread, spread, spread, spread},
		},
		state.Surge: {
			"planned":   {neverBegun, abandoned, stopped, abandoned, abandoned},
			"taint":     {abandoned, abandoned, stopped, spread, spread},
			"steered":   {abandoned, abandoned, stopped, abandoned, abandoned},
			"releasing": {abandoned, unreleased, unreleased, unrecorded, unrecorded},
			"release":   {unreleased, spread, givenUp, unreleased, spread},
			"untaint":   {spread, spread, givenUp, spread, spread},
			"bound":     {spread, spread, givenUp, spread, spread},
			"available": {spread, spread, spread, spread, spread},
			"evicting":  {spread, spread, spread, spread, spread},
			"evict":     {spread, spread, spread, spread, spread},
			"evicted":   {spread, spread, spread, spread, spread},
		},
	} {
		for write, wants := range writes {
			for i, fault := range faults {
				row{fmt.Sprint(strategy, "/", write, "/", fault), strategy, world{at: write, fault: fault}, wants[i], 0}.run(t)
			}
		}
	}
	for _, write := range []string{"undoing", "undo"} {
		for _, fault := range faults {
			row{fmt.Sprint("undo/", write, "/", fault), state.Surge, world{cluster: cluster{startUp: never}, at: write, fault: fault}, undone, moveTimeout}.run(t)
		}
	}
}

func TestEachWriteOfTheGateGoesWrong(t *testing.T) {
	const givenUp = undone + "respread was stopped"
	for strategy, writes := range map[state.Strategy]map[string][5]string{
		state.Evict: {
			"switch on":  {abandoned, abandoned, stopped, spread, spread},
			"evict":      {abandoned, spread, spread, "refused: the eviction did not take effect", spread},
			"nominate":   {spread, spread, spread, spread, spread},
			"ungate":     {spread, spread, spread, spread, spread},
			"switch off": {spread, spread, spread, spread, spread},
		},
		state.Surge: {
			"release":    {"abandoned: pod web-0 was never released", spread, givenUp, "abandoned: pod web-0 was never released", spread},
			"nominate":   {spread, spread, givenUp, spread, spread},
			"ungate":     {spread, spread, givenUp, spread, spread},
			"switch off": {spread, spread, givenUp, spread, spread},
		},
	} {
		for write, wants := range writes {
			for i, fault := range []fault{killBefore, killAfter, stopAfter, lostRequest, lostReply} {
				row{fmt.Sprint(strategy, "/", write, "/", fault), strategy, world{gates: true, at: write, fault: fault}, wants[i], 0}.run(t)
			}
		}
	}
	for _, r := range []row{
		{"no policy", state.Evict, world{gates: true, noPolicy: true}, "refused: the chart's MutatingAdmissionPolicy did not take effect", switchOnTime},
		{"Gate refused", state.Evict, world{gates: true, at: "switch on", fault: refused}, "refused: patch gates", 0},
		{"pods cannot be patched", state.Evict, world{gates: true, at: "try to ungate", fault: refused}, "refused: the gate could not be removed again", 0},
		{"the workload cannot be read", state.Evict, world{gates: true, blindTo: "web", blind: 40 * time.Second}, spread, time.Minute},
		{"nomination refused", state.Evict, world{gates: true, at: "nominate", fault: refused}, "no-gain: ", time.Minute},
		{"Gate cannot be deleted", state.Evict, world{gates: true, at: "switch off", fault: refused}, spread, time.Minute},
		{"gate cannot be removed", state.Evict, world{gates: true, at: "ungate", fault: refused}, "stalled: replacement web-2 is not scheduled", moveTimeout},
		{"slow to stop", state.Evict, world{cluster: cluster{kind: statefulSet, grace: time.Minute, shutDown: time.Minute}, gates: true}, spread, 2 * time.Minute},
		{"stops after the expiry", state.Evict, world{cluster: cluster{kind: statefulSet, grace: time.Minute, shutDown: 100 * time.Second, startUp: time.Second}, gates: true}, "no-gain: ", 0},
	} {
		r.run(t)
	}
}

func TestRefusalsAndTimeouts(t *testing.T) {
	const long = 3 * moveTimeout
	for _, r := range []row{
		{"taint refused", state.Evict, world{at: "taint", fault: refused}, "refused: patch nodes n1", 0},
		{"taint cannot be removed", state.Evict, world{at: "untaint", fault: refused}, spread, 0},
		{"eviction refused", state.Evict, world{at: "evict", fault: refusedOnce}, "refused: ", 0},
		{"release refused", state.Surge, world{at: "release", fault: refused}, "refused: patch pods web-0", 0},
		{"evictions are forbidden", state.Surge, world{at: "try eviction", fault: refused}, "refused: ", steeringLag},
		{"the dry run of the eviction is lost", state.Surge, world{at: "try eviction", fault: lostRequest}, spread, time.Minute},
		{"a budget that allows only a surge", state.Surge, world{cluster: cluster{minAvailable: 2}}, spread, time.Minute},
		{"release refused under auto", state.Surge, world{mayEvict: true, at: "release", fault: refused}, spread, time.Minute},
		{"spare pod refused once", state.Surge, world{at: "evict", fault: refusedOnce}, spread, 0},
		{"spare pod always refused", state.Surge, world{at: "evict", fault: refused}, "stalled: pod web-0 serves on beside its replacement, since it cannot be evicted", time.Minute + moveTimeout},
		{"undo always refused", state.Surge, world{cluster: cluster{startUp: never}, at: "undo", fault: refused}, "stalled: pod web-0 serves on beside its replacement, since it cannot be handed back", 2 * moveTimeout},
		{"undo refused until the replacement is available", state.Surge, world{cluster: cluster{ignoresTaint: true}, at: "undo", fault: refused}, "no-gain: ", time.Minute},

		{"one slow record is made again", state.Evict, world{at: "evicting", fault: slowOnce}, spread, 0},
		{"one slow record of a surge", state.Surge, world{at: "releasing", fault: slowOnce}, spread, 0},
		{"each record is slow", state.Evict, world{at: "evicting", fault: slow}, "abandoned: the journal was so slow", 0},
		{"a lost eviction is ruled out in time", state.Evict, world{at: "evict", fault: lostRequest}, "refused: ", doubtPeriod},

		{"lands no better", state.Evict, world{cluster: cluster{ignoresTaint: true}}, "no-gain: replacement web-2 landed on node n1", time.Minute},
		{"surge lands no better", state.Surge, world{cluster: cluster{ignoresTaint: true}}, undone + "the replacement was bound to node n1", time.Second},
		{"just in time", state.Evict, world{cluster: cluster{startUp: moveTimeout - 5*time.Second}}, spread, moveTimeout},
		{"never Ready", state.Evict, world{cluster: cluster{startUp: never}}, "stalled: " + unavailable, moveTimeout},
		{"a successor keeps to the first timeout", state.Evict, world{cluster: cluster{startUp: never}, at: "bound", fault: killAfter}, "stalled: " + unavailable, moveTimeout},
		{"surge never Ready", state.Surge, world{cluster: cluster{startUp: never}}, undone + unavailable, moveTimeout},
		{"surge Ready but never available", state.Surge, world{cluster: cluster{minReady: long}}, "stalled: " + unavailable + ", and pod web-0 serves on", moveTimeout},

		{"slow to stop", state.Evict, world{cluster: cluster{kind: statefulSet, grace: long, shutDown: long}}, spread, long + time.Minute},
		{"slow to stop, with a successor", state.Evict, world{cluster: cluster{kind: statefulSet, grace: long, shutDown: long}, at: "evicted", fault: killAfter}, spread, long + time.Minute},
		{"labels stripped by a webhook", state.Evict, world{stripsLabels: true}, spread + "2 is available on node n2", time.Minute},
		{"labels stripped, and the reply lost", state.Evict, world{stripsLabels: true, at: "evict", fault: lostReply}, spread, time.Minute},
		{"labels stripped at the dry run", state.Surge, world{stripsLabels: true, ignoresDryRun: true}, spread, time.Minute},
		{"labels stripped after a surge", state.Surge, world{stripsLabels: true, at: "evict", fault: killAfter}, spread + "2 is available on node n2", time.Minute},
		{"the workload is never read again", state.Evict, world{blindTo: "web", blind: never}, spread, time.Minute},
		{"the workload of a surge is never read again", state.Surge, world{blindTo: "web", blind: never}, spread, time.Minute},
		{"its pods are never read again", state.Evict, world{blindTo: "pods", blind: never}, "stalled: the API server has not shown", moveTimeout},
		{"the pods of a surge are never read again", state.Surge, world{blindTo: "pods", blind: never}, "stalled: the API server has not shown", moveTimeout},
		{"never stops", state.Evict, world{cluster: cluster{kind: statefulSet, grace: long, shutDown: never}}, "stalled: there is no replacement", long + moveTimeout},
		{"stops after its grace period", state.Evict, world{cluster: cluster{kind: statefulSet, grace: time.Minute, shutDown: 100 * time.Second, startUp: time.Second}}, "no-gain: ", 100 * time.Second},
		{"grace that was not needed", state.Evict, world{cluster: cluster{kind: statefulSet, grace: long, startUp: never}}, "stalled: ", moveTimeout},
		{"grace that the replacement does not wait for", state.Evict, world{cluster: cluster{grace: long, shutDown: long, startUp: never}}, "stalled: ", moveTimeout},
	} {
		r.run(t)
	}
}

func TestA500IsInDoubtOnlyIfTheWriteMayHaveBegun(t *testing.T) {
	const denied, fromEtcd = `admission webhook "drain.example.com" denied the request: the operator will roll the pod`, "etcdserver: request timed out"
	const unreachable = `Internal error occurred: failed calling webhook "drain.example.com": connection refused`
	const twoBudgets = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."
	answer := func(write, message string) world { return world{at: write, fault: answered500, message: message} }
	for _, r := range []row{
		{"a webhook denies it", state.Evict, answer("evict", denied), "refused: " + denied, steeringLag},
		{"a webhook is down", state.Evict, answer("evict", unreachable), "refused: " + unreachable, steeringLag},
		{"two budgets", state.Evict, answer("evict", twoBudgets), "refused: " + twoBudgets, steeringLag},
		{"etcd fails", state.Evict, answer("evict", fromEtcd), "refused: the eviction did not take effect", doubtPeriod},
		{"a webhook denies a release", state.Surge, answer("release", denied), "refused: patch pods web-0: " + denied, steeringLag},
		{"a webhook is down at a release under auto", state.Surge, world{mayEvict: true, at: "release", fault: answered500, message: unreachable}, "refused: ", steeringLag},
		{"etcd fails at a release", state.Surge, answer("release", fromEtcd), "abandoned: pod web-0 was never released", doubtPeriod},
	} {
		r.run(t)
	}
}

func (r row) run(t *testing.T) {
	t.Helper()
	t.Run(r.name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			w, struck := &r.world, r.fault != refused && r.fault != slow
			w.startUp = cmp.Or(w.startUp, time.Minute)
			mover, move := w.start(r.strategy)
			began := time.Now()
			play(t, w, mover, move)

			if got := fmt.Sprint(move.Outcome, ": ", move.Detail); !strings.HasPrefix(got, r.want) {
				t.Errorf("got %q, want %q", got, r.want)
			}
			if took := time.Since(began); r.took != 0 && (took-r.took).Abs() > 5*maxPoll {
				t.Errorf("it took %s, want %s", took, r.took)
			}
			if struck && w.at != "" {
				t.Errorf("the move made no write %q", w.at)
			}
			if w.evictions > 1 || move.Evicted != (w.evictions == 1) {
				t.Errorf("%d evictions were accepted, and the record says %t", w.evictions, move.Evicted)
			}
			if w.tainted && w.at != "untaint" || move.Outcome != state.Stalled && slices.ContainsFunc(w.pods, isReleased) {
				t.Errorf("a taint (%t) or a released pod is left", w.tainted)
			}
			if w.gate != nil && w.at != "switch off" || slices.ContainsFunc(w.pods, isGated) && w.at != "ungate" {
				t.Errorf("the Gate (%v) or a gated pod is left", w.gate)
			}
			if move.Strategy == state.Surge && w.fewestAvailable < w.replicas {
				t.Error("the surge left the workload short")
			}
		})
	})
}

func play(t *testing.T, w *world, mover *Mover, move *state.Move) {
	t.Helper()
	first, kill := context.WithCancel(t.Context())
	defer kill()
	w.kill = kill
	err := begin(first, mover, move)
	switch {
	case first.Err() == nil:
	case w.fault == stopAfter:
		if err = mover.TakeOver(move, AnyOtherNode{}).Interrupt(t.Context()); w.tainted || w.gate != nil || slices.ContainsFunc(w.pods, isGated) {
			t.Error("the steering outlived the process")
		}
	default:
		if *move = (state.Move{}); w.journal == nil {
			return
		}
		err = json.Unmarshal(w.journal, move)
	}
	if move.Outcome == "" && (err == nil || errors.Is(err, errLost)) {
		err = mover.TakeOver(move, AnyOtherNode{}).Run(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// The time behind the gate does not count against the replacement.
func TestALateSuccessorLandsTheGatedReplacementAndGivesItTime(t *testing.T) {
	for strategy, killedAfter := range map[state.Strategy]string{state.Evict: "evicted", state.Surge: "release"} {
		synctest.Test(t, func(t *testing.T) {
			ctx, kill := context.WithCancel(t.Context())
			w := &world{cluster: cluster{startUp: never}, gates: true, at: killedAfter, fault: killAfter, kill: kill}
			mover, move := w.start(strategy)
			if err := begin(ctx, mover, move); err == nil {
				t.Fatalf("%s: the first process was not killed", strategy)
			}
			time.Sleep(2 * moveTimeout)
			w.startUp = 2*moveTimeout + time.Minute
			if err := mover.TakeOver(move, AnyOtherNode{}).Run(t.Context()); err != nil || move.Outcome != state.Spread {
				t.Errorf("%s: got %v, %s: %s", strategy, err, move.Outcome, move.Detail)
			}
		})
	}
}

func TestAPodThatLeavesBeforeItsReleaseIsNoRefusal(t *testing.T) {
	for _, after := range []state.StepName{state.StepSteered, state.StepReleasing} {
		synctest.Test(t, func(t *testing.T) {
			w := &world{}
			mover, move := w.start(state.Surge)
			w.beforeRequest = func() {
				if _, reached := move.Reached(after); reached {
					w.beforeRequest = nil
					terminate(w.pod("web-0"))
				}
			}
			play(t, w, mover, move)
			if move.Outcome != state.Abandoned {
				t.Errorf("after the step %s: got %s: %s", after, move.Outcome, move.Detail)
			}
		})
	}
}

func TestAnOldReplicaIsNotTakenForTheReplacementOfARecoveredPod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{cluster: cluster{startUp: never}, at: "undo", fault: refused}
		mover, move := w.start(state.Surge)
		play(t, w, mover, move)
		w.at = ""
		w.quotaIsFull = true
		terminate(w.pod(move.Replacement))
		crash("web-0")(&w.cluster)

		again := &state.Move{Started: time.Now()}
		if err := mover.Recover(t.Context(), again, "shop", "web-0"); err != nil {
			t.Fatal(err)
		}
		if err := mover.TakeOver(again, AnyOtherNode{}).Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		want := undone + "an earlier move had left the pod released"
		if got := fmt.Sprint(again.Outcome, ": ", again.Detail); got != want || w.evictions > 0 {
			t.Errorf("got %q and %d evictions, want %q and none", got, w.evictions, want)
		}
	})
}

func TestAnUndoIsOnRecordBeforeItIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, kill := context.WithCancel(t.Context())
		w := &world{cluster: cluster{startUp: never}, at: "undo", fault: killBefore, kill: kill}
		mover, move := w.start(state.Surge)
		if err := begin(ctx, mover, move); err == nil || !strings.Contains(string(w.journal), string(state.StepUndoing)) {
			t.Errorf("got %v, and the journal has %s", err, w.journal)
		}
	})
}

func TestAStalledSurgeIsSettledOnceItCanBe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{at: "evict", fault: refused}
		mover, move := w.start(state.Surge)
		again := &state.Move{Started: time.Now()}
		if err := errors.Join(begin(t.Context(), mover, move), mover.Recover(t.Context(), again, "shop", "web-0")); err != nil {
			t.Fatal(err)
		}
		before := mover.TakeOver(again, AnyOtherNode{}).CanSettle(t.Context())
		w.at = ""
		if after := mover.TakeOver(again, AnyOtherNode{}).CanSettle(t.Context()); before || !after || w.evictions > 0 {
			t.Errorf("it could be settled before: %t, and after: %t, with %d evictions", before, after, w.evictions)
		}
		if err := mover.TakeOver(again, AnyOtherNode{}).Run(t.Context()); err != nil || w.evictions != 1 {
			t.Errorf("got %v and %d evictions", err, w.evictions)
		}
	})
}

func TestAReleasedPodIsRecoveredThoughItsDeploymentCannotBeRead(t *testing.T) {
	for owner, wantSettled := range map[types.UID]bool{"web": true, "made up": false} {
		synctest.Test(t, func(t *testing.T) {
			w := &world{at: "evict", fault: refused, blindTo: "web", blind: never}
			mover, move := w.start(state.Surge)
			play(t, w, mover, move)
			w.at = ""
			w.sets[0].OwnerReferences[0].UID = owner

			again := &state.Move{Started: time.Now()}
			err := mover.Recover(t.Context(), again, "shop", "web-0")
			if err == nil {
				err = mover.TakeOver(again, AnyOtherNode{}).Run(t.Context())
			}
			if (err == nil) != wantSettled || w.hasReleasedPod() == wantSettled {
				t.Errorf("with a ReplicaSet of %q: got %v, and %s: %s", owner, err, again.Outcome, again.Detail)
			}
		})
	}
}

func TestOnlyAPodThatASurgeReleasedIsRecovered(t *testing.T) {
	const controllerless = "as an older respread left it"
	for name, change := range map[string]func(*corev1.Pod){
		"":                      func(*corev1.Pod) {},
		controllerless:          func(pod *corev1.Pod) { pod.OwnerReferences[0].Controller = nil },
		"no owner":              func(pod *corev1.Pod) { pod.OwnerReferences = nil },
		"an earlier Deployment": func(pod *corev1.Pod) { pod.OwnerReferences[0].UID = "earlier" },
		"another API's kind":    func(pod *corev1.Pod) { pod.OwnerReferences[0].APIVersion = "example.com/v1" },
		"not selected":          func(pod *corev1.Pod) { pod.Labels["app"] = "other" },
		"still has its hash":    func(pod *corev1.Pod) { pod.Labels[hashLabel] = "abc" },
		"has another controller": func(pod *corev1.Pod) {
			pod.OwnerReferences[0].Controller = nil
			pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{Controller: new(true)})
		},
	} {
		w := &world{}
		mover, move := w.start(state.Surge)
		w.pods[0].Labels, w.pods[0].OwnerReferences = map[string]string{"app": "web", state.ReleasedLabel: "abc"}, []metav1.OwnerReference{toWeb}
		change(w.pods[0])
		err := mover.Recover(t.Context(), move, "shop", "web-0")
		proven := name == "" || name == controllerless
		if errors.As(err, new(CalledOff)) == proven || proven && err != nil {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
