package eviction

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/state"
)

var seeds = flag.Uint64("seeds", 1000, "how many random events to fire at surges")

// event is something that happens to the workload, with or without a move.
type event func(*cluster)

func scaleTo(replicas int) event  { return func(c *cluster) { c.replicas = replicas } }
func rollOut(hash string) event   { return func(c *cluster) { c.hash = hash } }
func setBudget(minimum int) event { return func(c *cluster) { c.minAvailable = minimum } }
func pause(c *cluster)            { c.paused = true }
func drainN1(c *cluster)          { c.draining = true }
func loseN1(c *cluster)           { c.lost = true }
func deleteWorkload(c *cluster)   { c.deleted, c.sets = true, nil }

func crash(name string) event {
	return func(c *cluster) {
		if pod := c.pod(name); pod != nil {
			setReady(pod, corev1.ConditionFalse, time.Now())
		}
	}
}

func fail(name string) event {
	return func(c *cluster) {
		crash(name)(c)
		c.pod(name).Status.Phase = corev1.PodFailed
	}
}

func TestEventsWhileTheReplacementStarts(t *testing.T) {
	const scaledDown = undone + "ReplicaSet web-abc was scaled down"
	for name, test := range map[string]struct {
		strategy state.Strategy
		cluster
		event event
		// want is the start of "outcome: detail", and ready how many pods are that in the end.
		want  string
		ready int
	}{
		"scaled to zero under a budget":      {state.Surge, cluster{minAvailable: 1}, scaleTo(0), scaledDown, 0},
		"scaled down below a budget":         {state.Surge, cluster{replicas: 3, minAvailable: 3}, scaleTo(2), scaledDown, 2},
		"scaled down":                        {state.Surge, cluster{replicas: 3}, scaleTo(2), "abandoned: Deployment/shop/web was scaled down", 2},
		"scaled up":                          {state.Surge, cluster{replicas: 3}, scaleTo(4), spread, 4},
		"paused":                             {state.Surge, cluster{}, pause, spread, 2},
		"a good rollout":                     {state.Surge, cluster{}, rollOut("good"), undone + "a rollout", 2},
		"a broken rollout":                   {state.Surge, cluster{replicas: 4}, rollOut(brokenHash), "abandoned: Deployment/shop/web is being rolled out", 3},
		"a broken rollout under a budget":    {state.Surge, cluster{replicas: 4, minAvailable: 4}, rollOut(brokenHash), scaledDown, 3},
		"a broken rollout after an eviction": {state.Evict, cluster{replicas: 4}, rollOut(brokenHash), "abandoned: Deployment/shop/web is being rolled out", 3},
		"the released pod crashes":           {state.Surge, cluster{minAvailable: 2}, crash("web-0"), spread, 2},
		"the released pod fails":             {state.Surge, cluster{minAvailable: 2}, fail("web-0"), "abandoned: pod web-0 was of no more use", 2},
		"another pod crashes":                {state.Surge, cluster{}, crash("web-1"), undone + "replacement web-2 is Ready on node n2, but other replicas are not", 2},
		"its node is drained":                {state.Surge, cluster{minAvailable: 1}, drainN1, "abandoned: pod web-0 left by itself", 2},
		"its node dies":                      {state.Surge, cluster{}, loseN1, spread, 1},
		"its node dies under a budget":       {state.Surge, cluster{minAvailable: 2}, loseN1, undone + "pod web-0 is no longer Ready", 1},
		"deleted":                            {state.Surge, cluster{}, deleteWorkload, "abandoned: Deployment/shop/web was deleted", 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{cluster: test.cluster}
				w.startUp = time.Minute
				mover, move := w.start(test.strategy)
				w.beforeRequest = func() {
					if _, bound := move.Reached(state.StepBound); bound {
						w.beforeRequest = nil
						test.event(&w.cluster)
					}
				}
				if err := begin(t.Context(), mover, move); err != nil {
					t.Fatal(err)
				}
				if got := fmt.Sprint(move.Outcome, ": ", move.Detail); !strings.HasPrefix(got, test.want) {
					t.Errorf("got %q, want %q", got, test.want)
				}
				for range 10 {
					time.Sleep(w.startUp)
					w.advance()
				}
				if got := ready(w.pods); got != test.ready {
					t.Errorf("%d pods are Ready, want %d", got, test.ready)
				}
				expectNothingFollows(t, w, move)
			})
		})
	}
}

// Of three Ready pods, a ReplicaSet that now wants two may keep the one that is not available yet.
func TestAScaleDownLeavesTheOldPodWhileTheReplicaSetHasYetToChoose(t *testing.T) {
	for minReadySeconds, wantFull := range map[int32]bool{0: true, 60: false} {
		c := cluster{replicas: 3}
		c.fill()
		setReady(c.pod("web-2"), corev1.ConditionTrue, time.Now())
		*c.sets[0].Spec.Replicas = 2
		v := view{taken: time.Now(), workload: &workload{minReadySeconds: minReadySeconds}, set: c.sets[0], others: c.pods}
		if got := v.setIsFull(); got != wantFull {
			t.Errorf("with minReadySeconds %d the ReplicaSet is full: %t, want %t", minReadySeconds, got, wantFull)
		}
	}
}

// expectNothingFollows checks that a move left no pod released, and earned no halt and no back-off.
func expectNothingFollows(t *testing.T, w *world, move *state.Move) {
	t.Helper()
	if w.hasReleasedPod() {
		t.Error("a pod is still released")
	}
	var journal state.Journal
	journal.End(*move, time.Hour)
	memory := journal.Memory(move.Workload)
	if len(journal.Halts) > 0 || memory != nil && memory.BackOffUntil.After(move.Ended.Add(time.Hour/2)) {
		t.Errorf("%s (%s) led to the halts %v and the memory %+v", move.Outcome, move.Detail, journal.Halts, memory)
	}
}

func (w *world) hasReleasedPod() bool {
	return slices.ContainsFunc(w.pods, func(pod *corev1.Pod) bool { return isReleased(pod) && pod.DeletionTimestamp == nil })
}

// TestARandomEventAtARandomStepOfASurge plays each event in two clusters, of which only one has a move.
func TestARandomEventAtARandomStepOfASurge(t *testing.T) {
	struck := map[state.StepName]int{}
	for seed := range *seeds {
		synctest.Test(t, func(t *testing.T) {
			trial := newTrial(seed)
			defer func() {
				if t.Failed() {
					t.Logf("seed %d: %s after %s; the move is %+v", seed, trial.eventName, trial.struckAfter, trial.move)
				}
			}()
			trial.run(t)
			struck[trial.struckAfter]++
		})
	}
	t.Logf("the events came after these steps: %v", struck)
	for _, step := range []state.StepName{state.StepPlanned, state.StepSteered, state.StepReleasing, state.StepBound, state.StepAvailable, state.StepEvicting, state.StepEvicted} {
		if struck[step] == 0 {
			t.Errorf("no event came after the step %s", step)
		}
	}
}

const (
	trialTimeout = 5 * time.Second
	// trialRequests is about how many requests a trial's move makes when nothing happens.
	trialRequests = 80
)

type trial struct {
	*world
	mover *Mover
	move  *state.Move
	// unmoved is the same cluster, in which no move is made.
	unmoved cluster

	eventName string
	event     event
	// signal is what happens to respread itself, if anything.
	signal      fault
	downtime    time.Duration
	struckAfter state.StepName
}

func newTrial(seed uint64) *trial {
	random := rand.New(rand.NewPCG(seed, 0))
	replicas := 2 + random.IntN(4)
	names := []string{"scale", "good rollout", "broken rollout", "pause", "delete", "budget change", "drain", "crash", "node loss", "SIGTERM", "kill"}
	eventName := names[random.IntN(len(names))]
	start := cluster{replicas: replicas, startUp: time.Second, shutDown: time.Duration(random.IntN(3)) * time.Second}
	start.minAvailable = []int{0, 1, replicas - 1, replicas}[random.IntN(4)]
	// A budget counts a pod as soon as it is Ready, so nothing can make a drain wait for minReadySeconds.
	if eventName != "drain" {
		start.minReady = time.Duration(random.IntN(3)) * time.Second
	}
	t := &trial{world: &world{cluster: start}, unmoved: start, eventName: eventName, event: func(*cluster) {}}
	t.mover, t.move = t.start(state.Surge)
	t.mover.Timeout = trialTimeout
	t.unmoved.fill()

	events := map[string]event{
		"scale": scaleTo(random.IntN(replicas + 3)), "good rollout": rollOut("good"), "broken rollout": rollOut(brokenHash),
		"pause": pause, "delete": deleteWorkload, "budget change": setBudget(random.IntN(replicas + 2)),
		"drain": drainN1, "crash": crash(fmt.Sprint("web-", random.IntN(2))), "node loss": loseN1,
	}
	signals := map[string]fault{"SIGTERM": stopAfter, "kill": killAfter}
	t.signal, t.downtime = signals[t.eventName], time.Duration(random.IntN(10))*time.Second
	if t.signal == "" {
		t.event = events[t.eventName]
	}

	requestsLeft := 1 + random.IntN(trialRequests)
	t.beforeRequest = func() {
		t.unmoved.advance()
		if len(t.move.Steps) > 0 {
			requestsLeft--
		}
		if requestsLeft == 0 {
			t.strike()
		}
	}
	return t
}

func (t *trial) strike() {
	t.struckAfter = t.move.Steps[len(t.move.Steps)-1].Name
	t.event(&t.cluster)
	t.event(&t.unmoved)
	if t.signal != "" {
		t.kill()
	}
}

func (t *trial) letTimePass(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(t.startUp / 2) {
		t.advance()
		t.unmoved.advance()
	}
}

func (t *trial) run(test *testing.T) {
	if err := t.moveToItsEnd(test.Context()); err != nil {
		test.Fatal(err)
	}
	t.letTimePass(20 * t.startUp)
	// Only a budget that wants more pods than the workload has may keep a released one. It goes once the budget allows.
	if t.move.Cause == state.StillReleased && t.minAvailable > t.replicas {
		t.minAvailable, t.unmoved.minAvailable = 0, 0
		again := &state.Move{Started: time.Now()}
		if err := t.mover.Recover(test.Context(), again, "shop", "web-0"); err != nil {
			test.Fatal(err)
		}
		if err := t.mover.TakeOver(again, AnyOtherNode{}).Run(test.Context()); err != nil {
			test.Fatal(err)
		}
		t.letTimePass(5 * t.startUp)
	}
	if t.fewestAvailable < t.unmoved.fewestAvailable {
		test.Errorf("available pods fell to %d, and without the move to %d", t.fewestAvailable, t.unmoved.fewestAvailable)
	}
	if got, want := ready(t.pods), ready(t.unmoved.pods); got < want || got > t.replicas {
		test.Errorf("%d of %d pods are Ready in the end, and without the move %d", got, t.replicas, want)
	}
	if t.tainted {
		test.Error("the taint is left")
	}
	expectNothingFollows(test, t.world, t.move)
}

// moveToItsEnd has a successor take over from a process that is stopped or killed.
func (t *trial) moveToItsEnd(ctx context.Context) error {
	first, kill := context.WithCancel(ctx)
	defer kill()
	t.kill = kill
	err := begin(first, t.mover, t.move)
	switch {
	case first.Err() == nil:
		return err
	case t.signal == stopAfter:
		err = t.mover.TakeOver(t.move, AnyOtherNode{}).Interrupt(ctx)
	default:
		*t.move = state.Move{}
		err = json.Unmarshal(t.journal, t.move)
	}
	t.letTimePass(t.downtime)
	return errors.Join(err, t.mover.TakeOver(t.move, AnyOtherNode{}).Run(ctx))
}
