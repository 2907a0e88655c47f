//go:build kind

package kind_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/tools"
)

var drainFlags = []string{"--ignore-daemonsets", "--delete-emptydir-data", "--timeout=3m"}

// slowToStart outlasts the time for which an evicted pod serves on. A Service with no Ready
// pod falls back on its terminating ones, so a quicker start would hide a plain drain's outage.
var slowToStart = cluster.Spec(func(spec *corev1.PodSpec) { spec.Containers[0].ReadinessProbe.InitialDelaySeconds = 8 })

// TestDrainsUnderLoad drains every worker in turn under steady requests, in each of three ways, and counts those that fail.
func TestDrainsUnderLoad(t *testing.T) {
	t.Run("plain kubectl", func(t *testing.T) {
		w := beginUnderLoad(t)
		if failed := w.drainEachWorker(w.kubectlDrain); len(failed) == 0 {
			t.Error("no request failed, so the other two ways prove nothing")
		}
	})
	t.Run("respread drain", func(t *testing.T) {
		w := beginUnderLoad(t)
		if failed := w.drainEachWorker(w.respreadDrain); len(failed) > 0 {
			t.Errorf("requests failed: %v", failed)
		}
	})
	// respread's own pods are on the workers too.
	t.Run("kubectl through the webhook", func(t *testing.T) {
		w := beginUnderLoad(t)
		w.install("--wait", "--set=webhook.enabled=true")
		failed := w.drainEachWorker(func(node string) {
			w.replicas()
			w.kubectlDrain(node)
		})
		if len(failed) > 0 {
			t.Errorf("requests failed: %v", failed)
		}
		w.uninstall(func() {})
	})
}

// loaded is a world with a one-replica and a three-replica Service, each of which a client keeps calling.
type loaded struct {
	world
	services []calledService
}

type calledService struct {
	workload cluster.Workload
	replicas int32
	calls    func() (tally, error)
}

func beginUnderLoad(t *testing.T) loaded {
	t.Helper()
	w := loaded{world: begin(t)}
	w.Allow(10 * time.Minute)
	sole := cluster.Workload{Name: "sole", On: "n1", Pod: cluster.With(probed, slowToStart, draining)}
	trio := cluster.Workload{Name: "trio", On: "n1 n2 n3", Pod: cluster.With(probed, slowToStart, draining)}
	w.Build(twoZones(), sole, trio)
	w.services = []calledService{{sole, 1, w.startClient(sole)}, {trio, 3, w.startClient(trio)}}
	return w
}

func (w loaded) kubectlDrain(node string) {
	w.T.Helper()
	w.run(tools.Kubectl, append([]string{"drain", node}, drainFlags...)...)
}

func (w loaded) respreadDrain(node string) {
	w.T.Helper()
	command := respread.Command{Kubeconfig: shared.kubeconfig(), State: filepath.Join(w.T.TempDir(), "history.db")}
	result, err := command.Run(w.Ctx, append([]string{"drain", node}, drainFlags...)...)
	w.Must(err)
	if result.Exit != 0 {
		w.T.Fatalf("respread drain exited with %d:\n%s\n%s", result.Exit, result.Stdout, result.Log)
	}
}

// drainEachWorker logs each Service's count of requests, and returns those that failed.
func (w loaded) drainEachWorker(drain func(node string)) (failed []string) {
	w.T.Helper()
	for _, service := range w.services {
		w.awaitAnswers(service.calls, w.Pods(service.workload))
	}
	for _, worker := range workers {
		drain(w.NodeName(worker))
		for _, service := range w.services {
			w.AwaitReady(service.workload, service.replicas)
		}
		w.run(tools.Kubectl, "uncordon", w.NodeName(worker))
	}
	for _, service := range w.services {
		answered, failures := w.countUntilCalm(service)
		w.T.Logf("%s: %d of %d requests failed", service.workload.Name, len(failures), answered+len(failures))
		failed = slices.Concat(failed, failures)
	}
	return failed
}

// countUntilCalm goes on until a call that hung during the last drain must have failed.
func (w loaded) countUntilCalm(service calledService) (answered int, failures []string) {
	w.T.Helper()
	const callTimeout = 5 * time.Second
	calm := time.Now().Add(callTimeout)
	w.Eventually(func() error {
		if time.Now().Before(calm) {
			return errors.New("a call may still hang")
		}
		latest, err := service.calls()
		if err != nil {
			return fmt.Errorf("read the tally: %w", err)
		}
		for _, count := range latest.Answers {
			answered += count
		}
		failures = latest.Failures
		return nil
	})
	return answered, failures
}
