package nodedrain

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

func TestWhatADrainMakesOfAStepThatLasts(t *testing.T) {
	const moveTimeout = 10 * time.Minute
	wait := func(code reason.Code) planner.DrainStep {
		return planner.DrainStep{Action: planner.DrainWait, Why: reason.Why{Code: code}}
	}
	last, failing := wait(reason.Unavailable), wait(reason.Rollout)
	last.LastAvailable = true
	failing.RestartsFail = true
	noRoom := planner.DrainStep{Action: planner.DrainBlocked, Why: reason.Why{Code: reason.NoTarget}}
	startFailed := planner.DrainStep{Action: planner.DrainBlocked, RestartsFail: true}

	for name, test := range map[string]struct {
		step  planner.DrainStep
		given circumstances
		after time.Duration
		want  choice
	}{
		"a rollout is waited for":             {step: wait(reason.Rollout), after: unrestPatience - time.Second, want: keepWaiting},
		"but not for ever":                    {step: wait(reason.Rollout), after: unrestPatience, want: evictAsKubectl},
		"nor is an unready sibling":           {step: wait(reason.Unavailable), after: unrestPatience, want: evictAsKubectl},
		"the last available pod stays":        {step: last, after: moveTimeout - time.Second, want: keepWaiting},
		"and fails the drain in the end":      {step: last, after: moveTimeout, want: giveUp},
		"a pod that would not restart stays":  {step: failing, after: moveTimeout, want: giveUp},
		"a budget in use is waited out":       {step: wait(reason.BudgetExhausted), after: time.Hour, want: keepWaiting},
		"so is a move of its own":             {step: wait(reason.MoveInFlight), given: circumstances{othersAreMoving: true}, after: time.Hour, want: keepWaiting},
		"another's move is not":               {step: wait(reason.MoveInFlight), after: moveTimeout, want: giveUp},
		"a blocked pod gets a moment":         {step: noRoom, after: time.Second, want: keepWaiting},
		"and then fails":                      {step: noRoom, after: blockedPatience, want: giveUp},
		"with anyway it is evicted":           {step: noRoom, given: circumstances{anyway: true}, want: evictAsKubectl},
		"but takes no other move's room":      {step: noRoom, given: circumstances{anyway: true, othersAreMoving: true}, after: time.Hour, want: keepWaiting},
		"and not if it would fail to restart": {step: startFailed, given: circumstances{anyway: true}, after: time.Hour, want: giveUp},
	} {
		t.Run(name, func(t *testing.T) {
			pod, c := newDeparture(&corev1.Pod{}), test.given
			c.moveTimeout = moveTimeout
			c.now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
			pod.choose(test.step, c)
			c.now = c.now.Add(test.after)
			if got := pod.choose(test.step, c); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestOnlyAnEvictionThatKeepsBeingRefusedIsLeftToKubectlsRules(t *testing.T) {
	for strategy, want := range map[state.Strategy]Phase{state.Evict: Waiting, state.Surge: Failed} {
		pod := newDeparture(&corev1.Pod{})
		for range maxTries {
			pod.conclude(state.Move{Strategy: strategy, Outcome: state.Refused}, time.Time{})
		}
		if pod.Phase != want || pod.evictionsRefused != (want == Waiting) {
			t.Errorf("after refused moves by %s, the pod is %+v", strategy, pod)
		}
	}
}
