package eviction

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/state"
)

func failedStartAfter(move *state.Move) *state.FailedStart {
	var journal state.Journal
	journal.End(*move, time.Hour)
	memory := journal.Memory(move.Workload)
	if memory == nil {
		return nil
	}
	return memory.FailedStart
}

func TestWhichSurgesAreAFailedStart(t *testing.T) {
	neverReady := cluster{startUp: never}
	for name, test := range map[string]struct {
		world
		want bool
	}{
		"the new pod is never Ready":     {world{cluster: neverReady}, true},
		"and the undo is refused":        {world{cluster: neverReady, at: "undo", fault: refused}, true},
		"the eviction is refused":        {world{at: "evict", fault: refused}, false},
		"respread's own gate stays on":   {world{gates: true, at: "ungate", fault: refused}, false},
		"it is Ready, but not available": {world{cluster: cluster{minReady: 3 * moveTimeout}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mover, move := test.start(state.Surge)
				play(t, &test.world, mover, move)
				if got := failedStartAfter(move); (got != nil) != test.want {
					t.Errorf("%s (%s) left the failed start %+v", move.Outcome, move.Detail, got)
				}
			})
		})
	}
}

func TestNoStartHasFailedIfAnotherNewPodIsReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{cluster: cluster{startUp: time.Minute}}
		mover, move := w.start(state.Surge)
		w.beforeRequest = func() {
			if move.Replacement == "" {
				return
			}
			// Of the two new pods that a scale-up leads to, the one that is taken for the replacement is stuck.
			w.beforeRequest = nil
			w.replicas++
			setReady(w.pod(move.Replacement), corev1.ConditionFalse, time.Now())
		}
		play(t, w, mover, move)
		if want := "the surge was undone: new pod web-3 is Ready"; !strings.HasPrefix(move.Detail, want) {
			t.Errorf("got %q, want %q", move.Detail, want)
		}
		expectNothingFollows(t, w, move)
	})
}
