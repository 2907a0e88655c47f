//go:build unix

package faults_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/kubelet"
	"github.com/respread/respread/e2e/internal/played"
)

var soakDrains = flag.Int("drains", 4, "how many drains the soak of drains cuts short")

// drainedWorkloads can all surge, so that none may ever be short.
var drainedWorkloads = []cluster.Workload{
	{Name: "sole", On: "n1"},
	{Name: "floor", On: "n1", Budget: cluster.MinAvailable("1")},
	{Name: "pair", On: "n1 n1", Budget: cluster.MaxUnavailable("1")},
	{Name: "trio", On: "n1 n1 n2", Budget: cluster.MinAvailable("100%")},
}

// sequel is who comes after a drain that was cut short.
type sequel struct {
	name   string
	signal os.Signal
	settle func(world)
}

var sequels = []sequel{
	{"a kill and the next drain", os.Kill, func(w world) { w.prepare().launch("drain", "n1").exits(0) }},
	{"a kill and cleanup", os.Kill, func(w world) { w.cli("cleanup") }},
	{"a kill and a leader", os.Kill, world.letALeaderSettle},
	{"Ctrl-C alone", os.Interrupt, func(world) {}},
}

// TestSoakOfDrains cuts drains short at a random moment after their first release. The replacements that are starting
// then either are Ready before the sequel, or never are. One that turned Ready in the very instant of an undo
// would leave it to the ReplicaSet which pod goes, which is a limit of every surge.
func TestSoakOfDrains(t *testing.T) {
	t.Parallel()
	c := pool.Take(t)
	c.User = controlplane.Respread
	t.Cleanup(func() { c.User = played.Surge.User() })

	const startUp = 1500 * time.Millisecond
	random := rand.New(rand.NewPCG(*soakSeed, 0))
	for round := range *soakDrains {
		next := sequels[round%len(sequels)]
		// The drain cannot be over sooner: two of its pods start one after the other.
		delay := time.Duration(random.Int64N(int64(2 * startUp)))
		// A drain that is interrupted undoes its surges at once.
		turnReady := random.IntN(2) == 0 && next.signal == os.Kill
		t.Run(next.name, func(t *testing.T) {
			w := reset(t, c)
			w.Build(cluster.Nodes(4), drainedWorkloads...)
			w.Fill(80, "n3", "n4")
			w.Watch()
			c.Kubelet.SetStartUp(startUp)

			drain := w.prepare().launch("drain", "n1")
			w.Eventually(func() error {
				if !w.hasReleasedPod() {
					return errors.New("no pod is released")
				}
				return nil
			})
			time.Sleep(delay)
			if !turnReady {
				c.Kubelet.StallStartUps()
			}
			w.Must(drain.Signal(next.signal))
			_, err := drain.Wait(w.Ctx)
			w.Must(err)
			w.awaitReplacements(turnReady)
			c.Kubelet.SetStartUp(startUp)

			next.settle(w)
			w.expectNoTraceOfADrain()
		})
	}
}

func (w world) hasReleasedPod() bool {
	return slices.ContainsFunc(drainedWorkloads, func(workload cluster.Workload) bool { return w.Released(workload) != nil })
}

// awaitReplacements waits until every ReplicaSet has all its pods running.
func (w world) awaitReplacements(mustBeReady bool) {
	for _, workload := range drainedWorkloads {
		w.Eventually(func() error {
			started := 0
			for _, pod := range w.Pods(workload) {
				isReplica := pod.Labels[judge.ReleasedLabel] == "" && pod.DeletionTimestamp == nil
				if isReplica && pod.Status.Phase == corev1.PodRunning && (kubelet.Ready(&pod) || !mustBeReady) {
					started++
				}
			}
			if started < len(strings.Fields(workload.On)) {
				return fmt.Errorf("only %d pods of %s have started", started, workload.Name)
			}
			return nil
		})
	}
}

// letALeaderSettle has it start no move of its own.
func (w world) letALeaderSettle() {
	w.cli("suspend")
	leader := w.prepare().start("--order-scale-down=false")
	w.Eventually(func() error {
		if leftovers := w.Verdict().Leftovers; len(leftovers) > 0 {
			return errors.New(leftovers[0])
		}
		return nil
	})
	leader.await("leading")
	leader.stop()
}

func (w world) expectNoTraceOfADrain() {
	w.T.Helper()
	verdict := w.Verdict()
	if verdict.MostDown > 0 {
		w.T.Errorf("%d replicas were missing at one time", verdict.MostDown)
	}
	// A drain cordons its node, and its moves run side by side.
	verdict.ChangedNodes = slices.DeleteFunc(verdict.ChangedNodes, func(node string) bool { return node == "n1" })
	verdict.MostReleased = 0
	for _, broken := range verdict.Broken() {
		w.T.Error(broken)
	}
	for _, workload := range drainedWorkloads {
		w.AwaitPods(workload, len(strings.Fields(workload.On)))
	}
}
