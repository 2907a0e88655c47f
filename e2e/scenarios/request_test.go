package scenarios_test

import (
	"strings"
	"testing"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/scenario"
)

var shopPair = workload{Namespace: "shop", Name: "web", On: "n1 n1"}

func startLeader(w *world, flags ...string) *respread.Process {
	w.T.Helper()
	leader := start(w, flags...)
	await(w, leader, "read the cluster", "")
	return leader
}

// movePod runs `respread move` for a pod of the namespace shop, and returns what it printed and logged.
func movePod(w *world, exit int, pod string, flags ...string) string {
	w.T.Helper()
	result, err := plane(w).Command().Run(w.Ctx, append([]string{"move", pod, "-n", "shop"}, scenario.Flags(flags...)...)...)
	w.Must(err)
	if result.Exit != exit {
		w.T.Fatalf("respread move exited with %d, want %d:\n%s%s", result.Exit, exit, result.Stdout, result.Log)
	}
	return result.Stdout + string(result.Log)
}

func expectSaid(w *world, said, want string) {
	w.T.Helper()
	if !strings.Contains(strings.Join(strings.Fields(said), " "), want) {
		w.T.Errorf("respread did not say %q:\n%s", want, said)
	}
}

func TestARequestReachesTheLeader(t *testing.T) {
	kept := workload{Namespace: "bank", Name: "ledger", On: "n1 n1"}
	w := begin(t, played.Default, cluster.Nodes(3), shopPair, kept)
	leader := startLeader(w, "--exclude-namespaces=bank")

	if ended := w.Once(0, "deploy/web", "-n", "shop").Records("move ended"); len(ended) != 1 || ended[0].Outcome != "spread" {
		t.Errorf("it reported the moves %+v, want one that spread", ended)
	}
	w.ExpectLayout(shopPair, "n1 n[23]")
	await(w, leader, "move ended", "")

	// The sender's own settings do not widen the leader's.
	refused := w.Once(1, "deploy/ledger", "-n", "bank", "--exclude-namespaces=other")
	expectSaid(w, string(refused), "(excluded)")

	succeeds(w)(leader.Terminate(w.Ctx))
	w.ExpectKept(w.Verdict(), 1)
	w.ExpectLayout(kept, "n1 n1")
}

func TestMoveTakesAPodToTheNamedNode(t *testing.T) {
	t.Parallel()
	for name, hasLeader := range map[string]bool{"alone": false, "through-the-leader": true} {
		t.Run(name, func(t *testing.T) {
			w := begin(t, played.Default, cluster.Nodes(3, cluster.Node("n4", cluster.Cordoned)), shopPair)
			pod := podOn(w, shopPair, "n1").Name
			expectSaid(w, movePod(w, 0, pod, "--to=n3", "--dry-run"), "to node n3")
			expectSaid(w, movePod(w, 1, pod, "--to=n9"), "there is no node n9")
			expectNoWrites(w)

			var leader *respread.Process
			if hasLeader {
				leader = startLeader(w)
			}
			expectSaid(w, movePod(w, 1, pod, "--to=n4"), "cordoned")
			expectSaid(w, movePod(w, 0, pod, "--to=n3"), "on node n3")
			if hasLeader {
				await(w, leader, "move ended", "")
				succeeds(w)(leader.Terminate(w.Ctx))
			}

			verdict := w.Verdict()
			w.ExpectKept(verdict, 1)
			if len(verdict.Evicted) == 1 && verdict.Evicted[0].Name != pod {
				t.Errorf("pod %s was evicted, want %s", verdict.Evicted[0].Name, pod)
			}
			w.ExpectLayout(shopPair, "n1 n3")
		})
	}
}
