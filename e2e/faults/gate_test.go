//go:build unix

package faults_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/faults/internal/proxy"
	"github.com/respread/respread/e2e/internal/judge"
)

func (w world) hasGatedPod() bool {
	return slices.ContainsFunc(w.Pods(web), func(pod corev1.Pod) bool { return judge.Gated(&pod) })
}

func TestALeftoverGateIsRemovedWithTheJournalGone(t *testing.T) {
	t.Parallel()
	for name, rescue := range map[string]func(world){
		"by cleanup": func(w world) {
			if status := w.output(w.plane.Command(), "status"); !strings.Contains(status, "Gated:") {
				w.T.Errorf("status does not show the pod:\n%s", status)
			}
			w.cli("cleanup")
		},
		"by a leader that is suspended, outside its window and does not steer": func(w world) {
			w.cli("suspend")
			w.once("--steer=false", "--windows=Mon 00:00-00:01")
		},
		"by a leader that was refused at first": func(w world) {
			leader := w.prepare()
			allow := leader.api.Inject(proxy.Is(proxy.Ungate), serverError)
			leader.start(withGate, "--listen=127.0.0.1:0").awaitSeries("respread_gated_pods 1")
			allow()
			leader.awaitSeries("respread_gated_pods 0")
		},
		"by a leader that cannot write the journal": func(w world) {
			leader := w.prepare()
			leader.api.Inject(func(r proxy.Request) bool { return r.Resource == "configmaps" }, serverError)
			leader.start(withGate).await("removed stale scheduling gates")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := beginWithGate(t, web)
			first, _ := w.holdAt(proxy.After, proxy.Evict, evict, withGate)
			first.crash()
			w.Delete(journalConfigMap)
			w.Eventually(func() error {
				if !w.hasGatedPod() {
					return errors.New("the replacement is not gated")
				}
				return nil
			})
			rescue(w)
			w.AwaitReady(web, 2)
			w.ExpectKept(w.Verdict(), 1)
		})
	}
}

func TestSIGTERMLeavesNoPodGated(t *testing.T) {
	w := beginWithGate(t, web)
	w.Fill(70, "n2")
	p, _ := w.holdAt(proxy.Before, proxy.Nominate, evict, withGate)
	p.stop()
	w.AwaitReady(web, 2)
	w.ExpectKept(w.Verdict(), 1)
	w.ExpectLayout(web, "n1 n2")
}

func TestCleanupLandsAGatedReplacementOnItsTarget(t *testing.T) {
	w := beginWithGate(t, web)
	w.Fill(70, "n2")
	first, _ := w.holdAt(proxy.Before, proxy.Nominate, evict, withGate)
	first.crash()
	w.cli("cleanup")
	w.AwaitReady(web, 2)
	w.ExpectLayout(web, "n1 n2")
	w.ExpectKept(w.Verdict(), 1)
}

func TestNothingIsEvictedUntilThePolicyIsSeenInForce(t *testing.T) {
	w := beginWithGate(t, web)
	p := w.prepare()
	p.api.Inject(func(r proxy.Request) bool { return r.String() == "patch gates" }, serverError)
	p.start(withGate, "--once").exits(0, "did not take effect")
	w.expectUntouched()
}
