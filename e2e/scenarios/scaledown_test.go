package scenarios_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/tools"
)

// zonedNodes returns nodes whose names start with their zones.
func zonedNodes(names string) []*corev1.Node {
	var nodes []*corev1.Node
	for name := range strings.FieldsSeq(names) {
		nodes = append(nodes, cluster.Node(name, cluster.InZone(name[:1])))
	}
	return nodes
}

// onePerNode builds a cluster with one replica of web on each node.
func onePerNode(t *testing.T, release played.Release, nodes string) (*world, workload) {
	web := workload{Name: "web", On: nodes}
	return begin(t, release, zonedNodes(nodes), web), web
}

func askForReplicas(w *world, of workload, replicas int) {
	w.T.Helper()
	w.Patch(of.Object(), fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
}

func awaitReplicas(w *world, of workload, replicas int) {
	w.T.Helper()
	w.AwaitReady(of, int32(replicas))
	w.Eventually(func() error {
		if pods := w.Pods(of); len(pods) != replicas {
			return fmt.Errorf("%s has %d pods", of, len(pods))
		}
		return nil
	})
}

func resize(w *world, of workload, replicas int) {
	w.T.Helper()
	askForReplicas(w, of, replicas)
	awaitReplicas(w, of, replicas)
}

func expectCostWrites(w *world, want int) {
	w.T.Helper()
	if got := w.Verdict().CostWrites; got != want {
		w.T.Errorf("respread wrote %d deletion costs, want %d", got, want)
	}
}

func expectNoCosts(w *world, of workload) {
	w.T.Helper()
	for _, pod := range w.Pods(of) {
		if pod.Annotations[corev1.PodDeletionCost] != "" || pod.Annotations[judge.CostMark] != "" {
			w.T.Errorf("%s still has %v", pod.Name, pod.Annotations)
		}
	}
}

func setCost(w *world, pod *corev1.Pod, cost string) {
	w.Patch(pod, `{"metadata":{"annotations":{"`+corev1.PodDeletionCost+`":"`+cost+`"}}}`)
}

// forecastScale returns the nodes that what-if expects to be left, and its exit status.
func forecastScale(w *world, replicas int) (layout string, exit int) {
	w.T.Helper()
	result, err := plane(w).Command().Run(w.Ctx, "what-if", "scale", "deploy/web", "-n=kube-system", fmt.Sprint("--replicas=", replicas), "-o=json")
	w.Must(err)
	var forecast struct{ Left []struct{ Node string } }
	w.Must(json.Unmarshal([]byte(result.Stdout), &forecast))
	var nodes []string
	for _, place := range forecast.Left {
		nodes = append(nodes, place.Node)
	}
	return strings.Join(nodes, " "), result.Exit
}

func TestScaleDown(t *testing.T) {
	t.Parallel()
	t.Run("six-to-two", func(t *testing.T) {
		w, web := onePerNode(t, played.Default, "a1 a2 b1 b2 c1 c2")
		if worst, exit := forecastScale(w, 2); worst != "a1 a2" && worst != "b1 b2" && worst != "c1 c2" || exit != 1 {
			t.Errorf("before any ranking, what-if leaves %q and exits with %d", worst, exit)
		}
		w.Once(0)
		w.ExpectKept(w.Verdict(), 0)
		forecast, exit := forecastScale(w, 3)
		if exit != 0 {
			t.Errorf("what-if exits with %d", exit)
		}

		resize(w, web, 3)
		w.ExpectLayout(web, "a. b. c.")
		w.ExpectLayout(web, forecast)
		resize(w, web, 2)
		w.ExpectLayout(web, "a. [bc].|b. c.")
		w.Once(0)
		expectCostWrites(w, 6)
		if evicted := w.Verdict().Evicted; len(evicted) > 0 {
			t.Errorf("it evicted %v", evicted)
		}
	})
	t.Run("its-owner-set-a-cost", func(t *testing.T) {
		w, web := onePerNode(t, played.Default, "a1 a2 b1 b2")
		chosen := podOn(w, web, "a2")
		setCost(w, chosen, "7")
		w.Once(0)
		w.ExpectKept(w.Verdict(), 0)
		expectCostWrites(w, 0)
		audit := succeeds(w)(plane(w).Command().Run(w.Ctx, "audit", "-o=json"))
		if !strings.Contains(audit.Stdout, "deletion cost of pod "+chosen.Name) {
			t.Errorf("the audit does not tell of it:\n%s", audit.Stdout)
		}
	})
	t.Run("quiet-and-tidy", func(t *testing.T) {
		w, web := onePerNode(t, played.Default, "a1 a2 b1 b2")
		for range 2 {
			w.Once(0)
			expectCostWrites(w, 4)
		}
		succeeds(w)(plane(w).Command().Run(w.Ctx, "cleanup"))
		expectNoCosts(w, web)
		w.ExpectKept(w.Verdict(), 0)
	})
	t.Run("overwritten", func(t *testing.T) {
		w, web := onePerNode(t, played.Default, "a1 a2 b1 b2")
		w.Once(0)
		setCost(w, podOn(w, web, "a2"), "7")
		w.Once(0)
		succeeds(w)(plane(w).Command().Run(w.Ctx, "cleanup"))
		w.ExpectKept(w.Verdict(), 0)
		if got := podOn(w, web, "a2").Annotations; len(got) != 1 || got[corev1.PodDeletionCost] != "7" {
			t.Errorf("the pod has %v, want only its owner's cost", got)
		}
		resize(w, web, 1)
		w.ExpectLayout(web, "a2")
	})
	t.Run("an-account-that-may-not-surge", func(t *testing.T) {
		web := workload{Name: "web", On: "a1 a1 b1 b2", Annotations: map[string]string{"respread.io/strategy": "auto"}}
		tools.SkipBefore(t, played.FirstWithPolicies, "an account that may only write costs")
		w := begin(t, played.CostsOnly, zonedNodes("a1 a2 b1 b2"), web)
		log := w.Once(0, withTaints, "--strategy=evict")
		v := w.Verdict()
		w.ExpectKept(v, 1)
		evictedBecause("permission to patch pods")(w, v, log)
		resize(w, web, 2)
		w.ExpectLayout(web, "a. b.")
		expectCostWrites(w, 4)
	})
	t.Run("an-account-that-may-not-patch-pods", func(t *testing.T) {
		w, _ := onePerNode(t, played.Evict, "a1 a2 b1 b2")
		w.Once(0, withTaints)
		w.ExpectKept(w.Verdict(), 0)
		expectCostWrites(w, 0)
	})
	t.Run("ranked-pods-surge-and-are-handed-back", func(t *testing.T) {
		web := workload{Name: "web", On: "a1 a1 b1 b1"}
		w := begin(t, played.Surge, zonedNodes("a1 b1"), web)
		w.Once(0)
		expectCostWrites(w, 4)
		w.Must(w.AddNodes(w.Ctx, zonedNodes("a2")...))
		holdNewPods(w)
		log := w.Once(0, "--strategy=surge", "--move-timeout=3s")
		if got := strings.Join(log.Outcomes(), " "); got != "abandoned" {
			t.Errorf("the moves ended as %q", got)
		}
		v := w.Verdict()
		w.ExpectKept(v, 0)
		if v.MostReleased != 1 || v.MostDown > 0 {
			t.Errorf("%d pods were released, and %d down", v.MostReleased, v.MostDown)
		}
		w.ExpectLayout(web, web.On)
	})
	t.Run("a-rollout", func(t *testing.T) {
		w, web := onePerNode(t, played.Default, "a1 a2 b1 b2")
		w.Once(0)
		holdNewPods(w)
		w.Patch(web.Object(), `{"spec":{"template":{"metadata":{"annotations":{"revision":"2"}}}}}`)
		// A quarter may be unavailable, and a quarter more may start.
		w.Eventually(func() error {
			if pods, layout := w.Pods(web), w.Layout(web); len(pods) != 5 || len(strings.Fields(layout)) != 3 {
				return fmt.Errorf("there are %d pods, and Ready ones on %q", len(pods), layout)
			}
			return nil
		})
		w.Once(0)
		expectCostWrites(w, 4)
		plane(w).Kubelet.Release()
		awaitReplicas(w, web, 4)
		if down := w.Verdict().MostDown; down > 1 {
			t.Errorf("%d replicas were down, and maxUnavailable allows 1", down)
		}
	})
}
