package scenarios_test

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/audit"
	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/respread"
)

// soleOnN1 is not critical, which a drain does not ask for.
var soleOnN1 = workload{Namespace: "shop", Name: "web", On: "n1"}

func underBudget(of workload, budget *policyv1.PodDisruptionBudgetSpec) workload {
	of.Budget = budget
	return of
}

// beginDrain is begin for a cluster whose new pods take 3 s to start, and in which respread is an administrator.
func beginDrain(t *testing.T, nodes []*corev1.Node, workloads ...workload) *world {
	t.Helper()
	w := begin(t, played.Default, nodes, workloads...)
	plane(w).User = controlplane.Respread
	plane(w).Kubelet.SetStartUp(3 * time.Second)
	return w
}

// startDrain starts `respread drain n1`, which ends with the test at the latest.
func startDrain(w *world, flags ...string) *respread.Process {
	w.T.Helper()
	process, err := plane(w).Command().Start(w.Ctx, append([]string{"drain", "n1"}, flags...)...)
	w.Must(err)
	w.ShowOnFailure(process.Log)
	w.T.Cleanup(process.Kill)
	return process
}

// drainEnds waits for the exit status, and checks that the output has each phrase.
func drainEnds(w *world, process *respread.Process, exit int, phrases ...string) respread.Result {
	w.T.Helper()
	result, err := process.Wait(w.Ctx)
	w.Must(err)
	if result.Exit != exit {
		w.T.Fatalf("the drain exited with %d, want %d:\n%s", result.Exit, exit, result.Stdout)
	}
	for _, phrase := range phrases {
		if !strings.Contains(result.Stdout+string(result.Log), phrase) {
			w.T.Errorf("the output lacks %q:\n%s", phrase, result.Stdout)
		}
	}
	return result
}

// expectNeverShort checks every promise but the two that a drain does not make: it cordons n1, and its moves run side by side.
func expectNeverShort(w *world, evictions int) {
	w.T.Helper()
	got := w.Verdict()
	if got.MostDown > 0 {
		w.T.Errorf("Ready replicas fell %d below the desired count", got.MostDown)
	}
	n1, err := w.Client().CoreV1().Nodes().Get(w.Ctx, "n1", metav1.GetOptions{})
	w.Must(err)
	if !n1.Spec.Unschedulable || metav1.HasAnnotation(n1.ObjectMeta, "respread.io/drain") {
		w.T.Errorf("n1 has the spec %+v and the annotations %v", n1.Spec, n1.Annotations)
	}
	got.ChangedNodes = slices.DeleteFunc(got.ChangedNodes, func(node string) bool { return node == "n1" })
	got.MostReleased = 0
	w.ExpectKept(got, evictions)
}

// expectN1Empty counts terminating pods too.
func expectN1Empty(w *world) {
	w.T.Helper()
	pods, err := w.Client().CoreV1().Pods(metav1.NamespaceAll).List(w.Ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=n1"})
	w.Must(err)
	for _, pod := range pods.Items {
		w.T.Errorf("pod %s is still on n1", pod.Name)
	}
}

func expectNoWrite(w *world) {
	w.T.Helper()
	requests, err := w.Requests(w.Ctx)
	w.Must(err)
	if i := slices.IndexFunc(requests, audit.Request.Changes); i >= 0 {
		w.T.Errorf("the drain sent %s", requests[i])
	}
}

// awaitSurge waits until a pod is released, and has a replacement.
func awaitSurge(w *world, of workload) {
	w.T.Helper()
	w.Eventually(func() error {
		if w.Released(of) == nil || len(w.Pods(of)) <= len(strings.Fields(of.On)) {
			return errors.New("no surge has begun")
		}
		return nil
	})
}

func TestDrainCommand(t *testing.T) {
	t.Parallel()
	for name, web := range map[string]workload{
		"a-sole-replica": soleOnN1,
		"a-floor-of-one": underBudget(soleOnN1, cluster.MinAvailable("1")),
	} {
		t.Run(name, func(t *testing.T) {
			w := beginDrain(t, cluster.Nodes(3), web)
			plane(w).Kubelet.SetShutdown(2 * time.Second)
			drainEnds(w, startDrain(w), 0, "Drained node n1")
			expectN1Empty(w)
			w.ExpectLayout(web, "n[23]")
			expectNeverShort(w, 1)
		})
	}

	t.Run("a-veto", func(t *testing.T) {
		web := underBudget(soleOnN1, cluster.MaxUnavailable("0"))
		w := beginDrain(t, cluster.Nodes(3), web)
		drainEnds(w, startDrain(w), 1, web.String()+" would block the drain")
		expectNoWrite(w)
	})

	t.Run("the-new-pod-never-starts", func(t *testing.T) {
		w := beginDrain(t, cluster.Nodes(3), soleOnN1)
		holdNewPods(w)
		drainEnds(w, startDrain(w, "--timeout=10s"), 1, soleOnN1.String(), "container main to become ready")
		w.AwaitPods(soleOnN1, 1)
		w.ExpectLayout(soleOnN1, "n1")
		expectNeverShort(w, 0)
	})

	t.Run("it-ends-spread", func(t *testing.T) {
		web := workload{Namespace: "shop", Name: "web", On: "n1 n1 n2"}
		w := beginDrain(t, cluster.Nodes(4), web)
		w.Fill(90, "n3", "n4")
		drainEnds(w, startDrain(w), 0)
		w.ExpectLayout(web, "n2 n3 n4")
		expectNeverShort(w, 2)
	})

	t.Run("room-for-two-of-three", func(t *testing.T) {
		var three []workload
		for _, name := range []string{"a", "b", "c"} {
			three = append(three, workload{Namespace: "shop", Name: name, On: "n1", Pod: cluster.Requests(corev1.ResourceCPU, "1")})
		}
		w := beginDrain(t, cluster.Nodes(1, cluster.Node("n2", cluster.Offers(corev1.ResourceCPU, "2"))), three...)
		result := drainEnds(w, startDrain(w), 1)
		if got := strings.Count(string(result.Log), "would have a Pending pod"); got != 1 {
			t.Errorf("it names %d workloads as Pending, want 1:\n%s", got, result.Stdout)
		}
		expectNoWrite(w)
	})

	t.Run("a-stateful-set-is-evicted-and-its-outage-named", func(t *testing.T) {
		db := workload{Kind: cluster.StatefulSet, Namespace: "shop", Name: "db", On: "n1"}
		w := beginDrain(t, cluster.Nodes(3), db)
		result := drainEnds(w, startDrain(w, "-o", "json"), 0)
		var got struct {
			Kind     string
			Drained  bool
			Forecast struct {
				Down []struct{ Workload struct{ Name string } }
			}
			Moves []struct{ Pod, Strategy string }
		}
		w.Must(json.Unmarshal([]byte(result.Stdout), &got))
		if got.Kind != "Drain" || !got.Drained || len(got.Forecast.Down) != 1 || len(got.Moves) != 1 || got.Moves[0].Strategy != "evict" {
			t.Errorf("the result is %s", result.Stdout)
		}
		w.ExpectLayout(db, "n[23]")
	})

	t.Run("ctrl-c", func(t *testing.T) {
		api := workload{Namespace: "shop", Name: "api", On: "n1 n2", Budget: cluster.MinAvailable("2")}
		w := beginDrain(t, cluster.Nodes(3), soleOnN1, api)
		holdNewPods(w)
		drain := startDrain(w)
		awaitSurge(w, soleOnN1)
		awaitSurge(w, api)
		w.Must(drain.Signal(os.Interrupt))
		drainEnds(w, drain, 1, "interrupted")
		expectNeverShort(w, 0)
		w.AwaitPods(soleOnN1, 1)
		w.AwaitPods(api, 2)
	})

	t.Run("a-kill-and-the-next-drain", func(t *testing.T) {
		w := beginDrain(t, cluster.Nodes(3), soleOnN1)
		holdNewPods(w)
		killed := startDrain(w)
		awaitSurge(w, soleOnN1)
		killed.Kill()
		plane(w).Kubelet.Release()

		drainEnds(w, startDrain(w), 0)
		expectN1Empty(w)
		w.AwaitPods(soleOnN1, 1)
		expectNeverShort(w, 1)
	})

	t.Run("beside-a-leader", func(t *testing.T) {
		dns := workload{Name: "dns", On: "n2 n2"}
		w := beginDrain(t, cluster.Nodes(3), soleOnN1, dns)
		succeeds(w)(plane(w).Command().Run(w.Ctx, "suspend"))
		leader := start(w, "--order-scale-down=false")
		await(w, leader, "holding", "")

		holdNewPods(w)
		drain := startDrain(w)
		awaitSurge(w, soleOnN1)
		succeeds(w)(plane(w).Command().Run(w.Ctx, "resume"))
		_, err := leader.Await(w.Ctx, "holding", func(r respread.Record) bool { return r.Reason == "drain-in-progress" })
		w.Must(err)
		if w.Released(soleOnN1) == nil || w.Released(dns) != nil {
			t.Error("the leader has handed the drain's pod back, or started a move beside it")
		}

		plane(w).Kubelet.Release()
		drainEnds(w, drain, 0, "the settings that the leader published")
		await(w, leader, "move ended", "")
		w.ExpectLayout(dns, "n2 n3")
		expectNeverShort(w, 2)
		history := succeeds(w)(plane(w).Command().Run(w.Ctx, "history", "--output=json"))
		if !strings.Contains(history.Stdout, `"purpose": "drain"`) {
			t.Errorf("a history with no file of its own lacks the drain's move:\n%s", history.Stdout)
		}
	})
}
