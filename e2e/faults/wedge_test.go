//go:build unix

package faults_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/faults/internal/proxy"
	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/respread"
)

const anyPort = "--listen=127.0.0.1:0"

func TestASurgeThatCannotEvictStallsOnceAndHoldsOnlyItsWorkload(t *testing.T) {
	w := begin(t, web, waiting)
	// With the replacement available already, a short timeout can only run out on the eviction.
	first, _ := w.holdAt(proxy.After, available, surge)
	first.crash()
	stuck := w.Released(web).Name
	evictsStuckPod := func(r proxy.Request) bool { return r.Resource == "pods/eviction" && r.Name == stuck }
	p := w.prepare()
	lift := p.api.Inject(evictsStuckPod, denial)
	p.start(evict, anyPort, "--move-timeout=5s").awaitSpread(waiting)
	p.awaitRequests(evictsStuckPod)
	p.awaitSeries(`respread_halted 0`, `respread_released_pods 1`)
	expectOutcomes(t, p, "stalled", "spread")

	w.cli("suspend")
	lift()
	p.awaitSpread(web)
	p.awaitSeries(`respread_released_pods 0`)
	w.expectSpread(p.stop(), web, waiting)
}

func TestAPodThatOnlyHasTheReleasedLabelIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := reset(t, pool.Take(t))
	w.Build(cluster.Nodes(2), waiting)
	stray := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "stray"}, Spec: cluster.Template("stray", w.Image()).Spec}
	stray.Labels, stray.Spec.NodeName = map[string]string{judge.ReleasedLabel: "abc"}, "n1"
	w.Create(stray)
	w.Watch()

	w.once(surge).expectLogged("stray has the label " + judge.ReleasedLabel)
	w.prepare().launch("cleanup").exits(0, "no surge released it")
	w.ExpectLayout(waiting, "n1 n2")
	if evicted := w.Verdict().Evicted; len(evicted) != 1 || evicted[0].App != waiting.Name {
		t.Errorf("it evicted %v, want only a pod of waiting", evicted)
	}
}

func TestATaintThatCannotBeRemovedHoldsOnlyMovesToItsNode(t *testing.T) {
	t.Parallel()
	picky := waiting
	picky.Name, picky.Pod = "picky", cluster.With(cluster.OnlyOn("n1", "n3"), cluster.AwayFrom(cluster.Term("picky", corev1.LabelHostname)))
	w := reset(t, pool.Take(t))
	w.Build(cluster.Nodes(2, cluster.Node("n3", cluster.Tainted(judge.SteerTaint, corev1.TaintEffectPreferNoSchedule))), waiting, picky)
	p := w.prepare()
	lift := p.api.Inject(proxy.Is(proxy.Untaint), denial)
	p.start().awaitSpread(waiting)
	w.ExpectHold(p.Log(), picky, "no-target", "stale-taint")
	w.ExpectLayout(waiting, "n1 n2")
	if warnings := p.Log().Records("could not remove stale steering taints; run `respread cleanup`"); len(warnings) != 1 {
		t.Errorf("it warned %d times, want once", len(warnings))
	}

	lift()
	w.cli("cleanup")
	p.awaitSpread(picky)
}

func TestAPodMayTakeItsGracePeriodToStop(t *testing.T) {
	const moveTimeout = 6 * time.Second
	db := cluster.Workload{Kind: cluster.StatefulSet, Name: "db", On: "n1 n1"}
	w := begin(t, db)
	w.Fill(70, "n2")
	w.plane.Kubelet.SetShutdown(moveTimeout + 3*time.Second)
	p := w.once(fmt.Sprint("--move-timeout=", moveTimeout))
	w.expectSpread(p, db)
	expectOutcomes(t, p, "spread")
}

func TestAWorkloadWhoseMovesAreAbandonedLetsOthersGo(t *testing.T) {
	w := begin(t, web, waiting)
	p := w.prepare()
	// Only web is steered.
	p.api.Inject(proxy.Is(steered), denial)
	p.start().awaitSpread(waiting)
	w.expectSpread(p.stop(), waiting)
	if first := p.Log().Records("move ended")[0]; first.Workload != web.String() || first.Outcome != "abandoned" {
		t.Errorf("the first move ended as %+v", first)
	}
}

func TestHoldsStayCurrentDuringAMoveThatLogsTwoLines(t *testing.T) {
	w := begin(t, web, waiting)
	w.plane.Kubelet.Hold()
	p := w.prepare().start(anyPort)
	p.awaitStep("bound")
	// The second changes only the hold's sentence.
	for _, reason := range []string{"node upgrade", "change freeze"} {
		w.cli("suspend", "--reason="+reason)
		w.Eventually(func() error {
			if text := w.journalData()["journal"]; !strings.Contains(text, "`respread resume`: "+reason) {
				return fmt.Errorf("no hold speaks of the %s: %s", reason, text)
			}
			return nil
		})
	}
	p.awaitSeries(`respread_suspended 1`, `respread_holds{reason="suspended"} 1`)

	w.plane.Kubelet.Release()
	p.awaitSpread(web)
	about := slices.DeleteFunc(strings.Split(string(p.stop().Log()), "\n"), func(line string) bool {
		return !strings.Contains(line, web.String()) || strings.Contains(line, `"level":"DEBUG"`)
	})
	if log := respread.Log(strings.Join(about, "\n")); len(about) != 2 || len(log.Records("moving")) != 1 {
		t.Errorf("the move logged:\n%s", log)
	}
}

func TestASlowHistoryDiskAbandonsNoMove(t *testing.T) {
	w := begin(t, web)
	p, gate := w.holdAt(proxy.Before, evicting, "--once")
	file, err := os.Open(p.command.State)
	w.Must(err)
	w.Must(syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	// That is longer than an act may lag behind its record, and shorter than respread waits for the lock.
	time.AfterFunc(3200*time.Millisecond, func() { _ = file.Close() })
	gate.Open(proxy.Pass)
	w.expectSpread(p.exits(0), web)
	expectOutcomes(t, p, "spread")
}

func TestCleanupDoesNotHideALostJournal(t *testing.T) {
	w := begin(t, web)
	first, _ := w.holdAt(proxy.Before, proxy.Evict, surge)
	first.crash()
	w.Delete(journalConfigMap)
	w.prepare().launch("cleanup").exits(0, journalLost)
	w.ExpectKept(w.Verdict(), 1)
	if text := w.journalData()["journal"]; !strings.Contains(text, `"cautiousUntil"`) {
		t.Errorf("the new journal is %s", text)
	}
}
