//go:build unix

package faults_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/faults/internal/proxy"
	"github.com/respread/respread/e2e/internal/cluster"
)

var eventTrials = flag.Uint64("events", 3, "how many random events the soak fires at surges")

// trial is one surge, held at one of its acts so that something can happen there.
type trial struct {
	world
	random   *rand.Rand
	web      cluster.Workload
	replicas int
	// minAvailable is that of the budget, or 0 for none.
	minAvailable int
	process      *process
	gate         *proxy.Gate
}

// event makes something happen, and returns how many replicas would have stayed Ready without the move.
type event func(*trial) (floor int)

var events = []struct {
	name string
	fire event
}{
	{"scale", func(t *trial) int {
		replicas := t.random.IntN(t.replicas + 3)
		t.Scale(t.web, replicas)
		return min(replicas, t.replicas)
	}},
	{"good-rollout", func(t *trial) int {
		t.RollOut(t.web)
		return t.replicas - t.replicas/4
	}},
	{"broken-rollout", func(t *trial) int {
		t.RollOutBroken(t.web)
		return t.replicas - t.replicas/4
	}},
	{"pause", func(t *trial) int {
		t.Patch(t.web.Object(), `{"spec":{"paused":true}}`)
		return t.replicas
	}},
	{"delete", func(t *trial) int {
		t.Delete(t.web.Object())
		return 0
	}},
	{"budget-change", (*trial).changeBudget},
	{"drain", (*trial).drain},
	{"crash", func(t *trial) int {
		pods := slices.DeleteFunc(t.Pods(t.web), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "n1" })
		t.Crash(&pods[t.random.IntN(len(pods))])
		return t.replicas - 1
	}},
	{"node-loss", func(t *trial) int {
		t.LoseNode("n1", t.web)
		return 1
	}},
	{"sigterm", func(t *trial) int {
		t.Must(t.process.Signal(syscall.SIGTERM))
		return t.replicas
	}},
	{"kill", func(t *trial) int {
		t.process.crash()
		return t.replicas
	}},
}

func (t *trial) changeBudget() int {
	wanted := 1 + t.random.IntN(t.replicas)
	if t.minAvailable == 0 {
		t.web.Budget = cluster.MinAvailable(fmt.Sprint(wanted))
		t.Create(t.web.Objects("")[0])
	} else {
		t.Patch(&policyv1.PodDisruptionBudget{ObjectMeta: t.web.Meta()}, fmt.Sprintf(`{"spec":{"minAvailable":%d}}`, wanted))
	}
	return t.replicas
}

// drain cordons n1, and evicts what the budget lets go at this moment.
func (t *trial) drain() int {
	t.Patch(cluster.Node("n1"), `{"spec":{"unschedulable":true}}`)
	for _, pod := range t.Pods(t.web) {
		if pod.Spec.NodeName != "n1" {
			continue
		}
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
		err := t.Client().CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
			SubResource("eviction").MaxRetries(0).Body(eviction).Do(t.Ctx).Error()
		if !apierrors.IsTooManyRequests(err) && !apierrors.IsNotFound(err) {
			t.Must(err)
		}
	}
	return max(1, t.minAvailable)
}

// TestSoakOfEvents fires a random event at a random act of a surge. The workload must never have fewer
// Ready replicas than it would have had without the move, no pod may stay released, and nothing may halt.
func TestSoakOfEvents(t *testing.T) {
	t.Parallel()
	for seed := *soakSeed; seed < *soakSeed+*eventTrials; seed++ {
		random := rand.New(rand.NewPCG(seed, 1))
		event, act := events[random.IntN(len(events))], actsOfSurge[random.IntN(len(actsOfSurge))]
		side := []proxy.Side{proxy.Before, proxy.After}[random.IntN(2)]
		t.Run(fmt.Sprint(seed, "-", event.name, "-", side, "-", act), func(t *testing.T) {
			newTrial(t, random).run(event.fire, side, act)
		})
	}
}

func newTrial(t *testing.T, random *rand.Rand) *trial {
	t.Parallel()
	replicas := 3 + random.IntN(3)
	minAvailable := []int{0, 1, replicas - 1, replicas}[random.IntN(4)]
	web := cluster.Workload{Name: "web", On: strings.Repeat("n1 ", replicas-1) + "n2"}
	if minAvailable > 0 {
		web.Budget = cluster.MinAvailable(fmt.Sprint(minAvailable))
	}
	w := reset(t, pool.Take(t))
	w.Build(cluster.Nodes(3), web)
	w.Watch()
	w.plane.Kubelet.SetStartUp(500 * time.Millisecond)
	return &trial{world: w, random: random, web: web, replicas: replicas, minAvailable: minAvailable}
}

func (t *trial) run(fire event, side proxy.Side, act proxy.Act) {
	flags := []string{"--once", "--max-moves-per-hour=1", "--move-timeout=10s"}
	if t.minAvailable == t.replicas {
		flags = append(flags, surge)
	}
	t.process, t.gate = t.holdAt(side, act, flags...)
	floor := fire(t)
	t.gate.Open(proxy.Pass)
	if t.process.running() {
		t.process.exits(0)
	}
	// A successor ends what a process that was stopped or killed has left, and begins nothing.
	t.once("--max-moves-per-hour=0", "--move-timeout=10s")

	v := t.Verdict()
	if fewest := t.replicas - v.MostDown; fewest < floor {
		t.T.Errorf("Ready replicas fell to %d of %d; without the move, %d would have stayed", fewest, t.replicas, floor)
	}
	t.Eventually(func() error {
		if left := t.Verdict().Leftovers; len(left) > 0 {
			return fmt.Errorf("left over: %v", left)
		}
		return nil
	})
	for _, move := range t.journal().Recent {
		if move.Outcome == "stalled" || move.Cause == "never-ready" {
			t.T.Errorf("the move ended as %s: %s", move.Outcome, move.Detail)
		}
	}
	if len(v.Trespasses) > 0 {
		t.T.Error(v.Trespasses)
	}
}
