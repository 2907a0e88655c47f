package scenarios_test

import (
	"testing"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/kubelet"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/scenario"
)

// Every run here is a new process with an empty history, so what it remembers comes from the cluster.

func TestLimits(t *testing.T) {
	run(t, scenario.Scenario{
		Name:      "hourly-limit",
		Workloads: cases{{Workload: trio, Evicts: "n1", Ends: "n1 n1 n[23]", Held: "hourly-limit"}},
		Flags:     []string{"--max-moves-per-hour=1"},
		Then:      stillHeld(trio, "hourly-limit"),
	}, scenario.Scenario{
		Name:      "outside-window",
		Workloads: cases{holds(pair, "outside-window", "")},
		Flags:     []string{"--windows=" + closedWindow},
	})
}

func TestStallHaltsOtherMovesUntilTheWorkloadIsWhole(t *testing.T) {
	first, second := twoOnN1("first", cluster.SystemCritical), twoOnN1("second")
	w := begin(t, played.Default, cluster.Nodes(3), first, second)
	holdNewPods(w)
	w.Once(1, "--strategy=evict", "--move-timeout=3s")
	w.ExpectHold(w.Once(0), second, "halted", "first")
	w.ExpectKept(w.Verdict(), 1)

	plane(w).Kubelet.Release()
	w.AwaitReady(first, 2)
	w.Once(0)
	w.ExpectKept(w.Verdict(), 2)
	w.ExpectLayout(second, "n1 n[23]")
}

func TestHaltCanBeConfinedToItsNamespace(t *testing.T) {
	first, neighbour, stranger := twoOnN1("first", cluster.SystemCritical), twoOnN1("neighbour"), inShop("stranger")
	w := begin(t, played.Default, cluster.Nodes(3), first, neighbour, stranger)
	holdNewPods(w)
	w.Once(1, "--strategy=evict", "--move-timeout=3s")
	// Its replacement must stay unready when the next one may start.
	for _, pod := range w.Pods(first) {
		if pod.Spec.NodeName != "n1" {
			w.Patch(&pod, `{"metadata":{"annotations":{"`+kubelet.NeverReady+`":""}}}`)
		}
	}
	w.ExpectHold(w.Once(0, "--all"), stranger, "halted", "first")

	plane(w).Kubelet.Release()
	w.ExpectHold(w.Once(0, "--all", "--halt=namespace"), neighbour, "halted", "first")
	v := w.Verdict()
	v.MostDown-- // the stalled replica
	w.ExpectKept(v, 2)
	w.ExpectLayout(stranger, "n1 n[23]")
}
