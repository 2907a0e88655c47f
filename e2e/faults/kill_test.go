//go:build unix

package faults_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/faults/internal/proxy"
	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/kubelet"
	"github.com/respread/respread/e2e/internal/operator"
)

var bothSides = flag.Bool("both-sides", false, "also kill respread before each act, and not only after it")

var (
	planned   = proxy.Writing("planned")
	steered   = proxy.Writing("steered")
	releasing = proxy.Writing("releasing")
	evicting  = proxy.Writing("evicting")
	evicted   = proxy.Writing("evicted")
	bound     = proxy.Writing("bound")
	available = proxy.Writing("available")
	undoing   = proxy.Writing("undoing")

	actsOfEviction = []proxy.Act{planned, proxy.Taint, steered, evicting, proxy.Evict, evicted, proxy.Untaint, bound, available, proxy.WritingEnd}
	actsOfSurge    = []proxy.Act{planned, proxy.Taint, steered, releasing, proxy.Release, proxy.Untaint, bound, available, evicting, proxy.Evict, evicted, proxy.WritingEnd}

	actsOfGatedEviction = []proxy.Act{
		planned, proxy.SwitchOn, steered, evicting, proxy.Evict, evicted, proxy.Nominate, proxy.Ungate, proxy.SwitchOff, bound, available, proxy.WritingEnd,
	}
	actsOfGatedSurge = []proxy.Act{
		planned, proxy.SwitchOn, steered, releasing, proxy.Release, proxy.Nominate, proxy.Ungate, proxy.SwitchOff,
		bound, available, evicting, proxy.Evict, evicted, proxy.WritingEnd,
	}
)

// atEachAct runs a test on each side of each act. A kill before one act leaves the cluster as a
// kill after the one before it does, so unless asked it tries that side only for the first.
func atEachAct(t *testing.T, acts []proxy.Act, test func(*testing.T, proxy.Side, proxy.Act)) {
	t.Parallel()
	for i, act := range acts {
		for _, side := range []proxy.Side{proxy.Before, proxy.After} {
			if side == proxy.After || i == 0 || *bothSides {
				t.Run(fmt.Sprint(side, "-", act), func(t *testing.T) { test(t, side, act) })
			}
		}
	}
}

func TestKillDuringEviction(t *testing.T) { killAtEachAct(t, evict, actsOfEviction, web) }

func TestKillDuringSurge(t *testing.T) { killAtEachAct(t, surge, actsOfSurge, web) }

func TestKillDuringGatedEviction(t *testing.T) { killAtEachAct(t, evict, actsOfGatedEviction, web) }

func TestKillDuringGatedSurge(t *testing.T) { killAtEachAct(t, surge, actsOfGatedSurge, web) }

func TestKillDuringMoveInAGroup(t *testing.T) {
	member := func(name string) cluster.Workload {
		return cluster.Workload{Name: name, On: "n1", Pod: cluster.With(cluster.SystemCritical, cluster.Labelled("respread.io/group", "mon"))}
	}
	killAtEachAct(t, evict, actsOfEviction, member("mon-a"), member("mon-b"))
}

func TestKillDuringMoveOfAnOperatorsPod(t *testing.T) {
	killAtEachAct(t, evict, actsOfEviction, cluster.Workload{
		Kind: operator.Database, Name: "db", On: "n1 n1", Pod: cluster.With(cluster.SystemCritical, cluster.Annotated("respread.io/movable", "true")),
	})
}

// whileGated leaves out, unless both sides are asked for, the acts at which a move is the same as with taints.
func whileGated(acts []proxy.Act) []proxy.Act {
	if *bothSides {
		return acts
	}
	return slices.DeleteFunc(slices.Clone(acts), func(act proxy.Act) bool {
		return !slices.Contains([]proxy.Act{proxy.SwitchOn, proxy.Release, proxy.Nominate, proxy.Ungate}, act) && (act != proxy.Evict || slices.Contains(acts, proxy.Release))
	})
}

// killAtEachAct interrupts the move of one of two replicas on n1, which the members have between them.
func killAtEachAct(t *testing.T, strategy string, acts []proxy.Act, members ...cluster.Workload) {
	killPoints, begin, steerWith := acts, begin, withTaints
	if slices.Contains(acts, proxy.SwitchOn) {
		killPoints, begin, steerWith = whileGated(acts), beginWithGate, withGate
	}
	atEachAct(t, killPoints, func(t *testing.T, side proxy.Side, act proxy.Act) {
		w := begin(t, append([]cluster.Workload{waiting}, members...)...)
		if steerWith == withGate {
			// Left to itself, the scheduler would now put the replacement back.
			w.Fill(70, "n2")
		}
		// The replacement stays unready for as long as it can, which gives a second move time to begin.
		w.plane.Kubelet.Hold()
		first := w.prepare()
		gate := first.api.Gate(side, act)
		first.start(strategy, steerWith)
		needsReady := slices.Index(acts, act) > slices.Index(acts, bound)
		if needsReady {
			first.awaitStep("bound")
			w.plane.Kubelet.Release()
		}
		first.reach(gate)
		first.crash()
		if got, want := first.acts(), acts[:slices.Index(acts, act)+1]; !slices.Equal(got, want) {
			t.Errorf("the move went %v, want %v: a kill point is missing", got, want)
		}

		successor := w.prepare().start(strategy, steerWith, "--once")
		if !needsReady {
			w.awaitUnreadyReplacement(members...)
			successor.awaitRequests(looksAtVictim)
			w.ExpectLayout(waiting, waiting.On)
			w.plane.Kubelet.Release()
		}
		w.expectOnRecord(successor.exits(0).history())
		w.ExpectGroupLayout(members, "n1 n2")
		w.ExpectLayout(waiting, "n1 n2")
		verdict := w.Verdict()
		w.ExpectKept(verdict, 2)
		if strategy == surge && verdict.MostDown > 0 {
			t.Errorf("%d replicas were down during a surge", verdict.MostDown)
		}
	})
}

func TestKillDuringUndo(t *testing.T) {
	atEachAct(t, []proxy.Act{undoing, proxy.Undo, proxy.WritingEnd}, func(t *testing.T, side proxy.Side, act proxy.Act) {
		w := begin(t, web)
		w.plane.Kubelet.Hold()
		const soonLate = "--move-timeout=1s"
		first, _ := w.holdAt(side, act, surge, soonLate)
		first.crash()

		successor := w.once(surge, soonLate)
		w.ExpectHold(successor.Log(), web, "start-failed", "to become ready")
		w.expectUntouched()
		w.expectOnRecord(successor.history())
		w.Eventually(func() error {
			if pods := w.Pods(web); len(pods) != 2 {
				return fmt.Errorf("web has %d pods, want the two that it had", len(pods))
			}
			return nil
		})
	})
}

func (w world) awaitUnreadyReplacement(members ...cluster.Workload) {
	w.T.Helper()
	w.Eventually(func() error {
		for _, member := range members {
			if slices.ContainsFunc(w.Pods(member), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" && !kubelet.Ready(&pod) }) {
				return nil
			}
		}
		return fmt.Errorf("%v has no replacement that is bound and not Ready", members)
	})
}

// acts returns what the process has tried to do, with each act once however often it was repeated.
func (p *process) acts() []proxy.Act {
	var acts []proxy.Act
	for _, request := range p.api.Seen(proxy.Acts) {
		acts = append(acts, request.Act)
	}
	return slices.Compact(acts)
}
