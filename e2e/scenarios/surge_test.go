package scenarios_test

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/scenario"
)

var surge = []string{"--strategy=surge"}

func TestSurgeKeepsEveryFormOfBudget(t *testing.T) {
	var scenarios []scenario.Scenario
	for name, budget := range map[string]*policyv1.PodDisruptionBudgetSpec{
		"min-available-number":    cluster.MinAvailable("2"),
		"min-available-percent":   cluster.MinAvailable("100%"),
		"max-unavailable-number":  cluster.MaxUnavailable("0"),
		"max-unavailable-percent": cluster.MaxUnavailable("0%"),
		"no-budget":               nil,
	} {
		scenarios = append(scenarios, scenario.Scenario{
			Name: name, Flags: surge, Surges: true, Prepare: busyNeighbours,
			Workloads: cases{moves(workload{Name: "web", On: "n1 n1", Budget: budget}, "n1", "n1 n[23]")},
		})
	}
	run(t, scenarios...)
}

// expectTwoReplicas waits until the workload has two pods, each Ready and in the hands of a ReplicaSet alone.
func expectTwoReplicas(w *world, of workload) {
	w.T.Helper()
	w.AwaitReady(of, 2)
	w.Eventually(func() error {
		pods := w.Pods(of)
		for _, pod := range pods {
			if owners := pod.OwnerReferences; len(owners) != 1 || owners[0].Kind != "ReplicaSet" {
				return fmt.Errorf("pod %s has the owners %v", pod.Name, owners)
			}
		}
		if len(pods) != 2 {
			return fmt.Errorf("%s has %d pods, want 2", of, len(pods))
		}
		return nil
	})
}

func TestSurgeIsUndone(t *testing.T) {
	undone := func(hold string) func(*world, verdict, respread.Log) {
		return func(w *world, v verdict, second respread.Log) {
			if v.MostReleased != 1 {
				w.T.Error("no pod was ever released")
			}
			expectTwoReplicas(w, pair)
			w.ExpectHold(second, pair, hold, "")
		}
	}
	run(t, scenario.Scenario{
		Name:      "surge-rolls-back",
		Workloads: cases{{Workload: pair}},
		Prepare:   holdNewPods,
		Flags:     []string{"--strategy=surge", "--move-timeout=3s"},
		Outcomes:  []string{"abandoned"},
		Surges:    true,
		Then:      undone("start-failed"),
	}, scenario.Scenario{
		Name:      "bound-to-an-unwanted-node",
		Workloads: cases{{Workload: pair}},
		Prepare:   func(w *world) { busyNeighbours(w); holdNewPods(w) },
		Flags:     []string{"--strategy=surge", "--steer=false", "--move-timeout=1h"},
		Outcomes:  []string{"abandoned"},
		Surges:    true,
		Then:      undone("backing-off"),
	})
}

func TestSurgeFallsBack(t *testing.T) {
	neverReleased := func(w *world, v verdict, _ respread.Log) {
		if v.MostReleased > 0 {
			w.T.Error("a pod was released")
		}
	}
	strategy := func(name string, strategy appsv1.DeploymentStrategy) workload {
		return workload{Name: name, On: "n1 n1", Strategy: strategy}
	}
	noExtraPod := appsv1.DeploymentStrategy{
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1))},
	}
	served, guarded := twoOnN1("served"), twoOnN1("guarded")
	run(t, scenario.Scenario{
		Name: "owner-allows-no-extra-pod",
		Workloads: cases{
			moves(workload{Kind: cluster.StatefulSet, Name: "db", On: "n1 n1"}, "n1", "n1 n[23]"),
			moves(strategy("recreate", appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}), "n1", "n1 n[23]"),
			moves(strategy("no-surge", noExtraPod), "n1", "n1 n[23]"),
			holds(workload{Kind: cluster.StatefulSet, Name: "tight", On: "n1 n1", Budget: cluster.MinAvailable("2")}, "budget-exhausted", "tight"),
		},
		Flags: surge,
		Then:  neverReleased,
	}, scenario.Scenario{
		Name:    "selected-by-hash-or-tied-to-a-volume",
		Objects: claim(metav1.NamespaceSystem, "once", corev1.ReadWriteOnce),
		Workloads: cases{
			moves(served, "n1", "n1 n[23]"),
			moves(guarded, "n1", "n1 n[23]"),
			fitsNowhere(twoOnN1("tied", cluster.Claims("once")), "volume-in-use"),
		},
		Prepare: func(w *world) {
			w.Create(&corev1.Service{ObjectMeta: served.Meta(), Spec: corev1.ServiceSpec{
				Selector: w.Pods(served)[0].Labels, Ports: []corev1.ServicePort{{Port: 80}},
			}})
			guarded.Budget = cluster.MinAvailable("1")
			guarded.Budget.Selector = &metav1.LabelSelector{MatchLabels: w.Pods(guarded)[0].Labels}
			w.Create(guarded.Objects("")[0])
			w.AwaitReady(guarded, 2)
		},
		Flags: surge,
		Then:  neverReleased,
	}, scenario.Scenario{
		Name:      "quota-counts-the-victim",
		Workloads: cases{holds(workload{Namespace: "full", Name: "web", On: "n1 n1", Budget: cluster.MinAvailable("2")}, "quota-exceeded", "share")},
		Prepare:   func(w *world) { impose(w, "full", corev1.ResourcePods, "2") },
		Flags:     []string{"--strategy=surge", "--all=true"},
		Then:      neverReleased,
	})
}

func TestWorkloadAsksForSurge(t *testing.T) {
	t.Parallel()
	asks := workload{Name: "web", On: "n1 n1", Budget: cluster.MinAvailable("100%"), Annotations: map[string]string{"respread.io/strategy": "surge"}}
	t.Run("permitted", func(t *testing.T) {
		scenario.Scenario{Workloads: cases{moves(asks, "n1", "n1 n[23]")}, Surges: true}.Run(t, take(t, played.Surge))
	})
	t.Run("not-permitted", func(t *testing.T) {
		scenario.Scenario{Workloads: cases{holds(asks, "surge-not-permitted", "")}}.Run(t, take(t, played.Evict))
	})
}

// midSurge returns a run whose victim is released and whose replacement is bound but kept from being Ready.
func midSurge(t *testing.T, of workload) (*world, *respread.Process) {
	w := begin(t, played.Surge, cluster.Nodes(3), of)
	holdNewPods(w)
	process := start(w, "--once", "--strategy=surge", "--move-timeout=1h")
	await(w, process, "move step", "bound")
	return w, process
}

func expectAbandoned(w *world, process *respread.Process) {
	w.T.Helper()
	await(w, process, "move ended", "")
	if got := succeeds(w)(process.Wait(w.Ctx)).Log.Outcomes(); !slices.Equal(got, []string{"abandoned"}) {
		w.T.Errorf("moves ended as %v, want one abandoned", got)
	}
}

// expectKeptBeside judges a surge during which a controller rightly removed some of the original pods.
func expectKeptBeside(w *world, removed int) {
	w.T.Helper()
	v := w.Verdict()
	if len(v.Lost)+len(v.Evicted) != removed {
		w.T.Errorf("%v were deleted and %v evicted, want %d in all", v.Lost, v.Evicted, removed)
	}
	v.Lost, v.Evicted, v.MostDown = nil, nil, 0
	w.ExpectKept(v, 0)
}

func TestRolloutInMidSurge(t *testing.T) {
	w, process := midSurge(t, pair)
	w.RollOut(pair)
	expectAbandoned(w, process)
	plane(w).Kubelet.Release()
	w.Eventually(func() error {
		if i := slices.IndexFunc(w.Pods(pair), func(pod corev1.Pod) bool { return pod.Labels["version"] != "2" }); i >= 0 {
			return fmt.Errorf("%s still has a pod of the old revision", pair)
		}
		return nil
	})
	expectTwoReplicas(w, pair)
	if down := w.Verdict().MostDown; down > 0 {
		t.Errorf("Ready replicas fell %d below the desired count", down)
	}
	expectKeptBeside(w, 2)
}

func TestScaleDownInMidSurge(t *testing.T) {
	web := workload{Name: "web", On: "n1 n1 n2"}
	w, process := midSurge(t, web)
	w.Scale(web, 2)
	expectAbandoned(w, process)
	expectTwoReplicas(w, web)
	w.ExpectLayout(web, "n1 n2")
	if down := w.Verdict().MostDown; down != 1 {
		t.Errorf("Ready replicas fell by %d, want by 1, to the new count", down)
	}
	expectKeptBeside(w, 1)
}

func TestDeploymentDeletedInMidSurge(t *testing.T) {
	t.Parallel()
	deleteAndAwaitPods := func(w *world) {
		w.Delete(pair.Object())
		w.Eventually(func() error {
			if pods := w.Pods(pair); len(pods) > 0 {
				return fmt.Errorf("pod %s outlives its Deployment", pods[0].Name)
			}
			return nil
		})
	}
	t.Run("respread-ends-the-move", func(t *testing.T) {
		w, process := midSurge(t, pair)
		deleteAndAwaitPods(w)
		expectAbandoned(w, process)
		expectKeptBeside(w, 2)
	})
	t.Run("respread-is-gone", func(t *testing.T) {
		w, process := midSurge(t, pair)
		process.Kill()
		deleteAndAwaitPods(w)
	})
}

func TestCleanupFindsAReleasedPodWithoutTheJournal(t *testing.T) {
	w, process := midSurge(t, pair)
	process.Kill()
	w.Must(cluster.Forget(w.Ctx, w.Client(), metav1.NamespaceSystem))
	if left := w.Verdict().Leftovers; len(left) == 0 {
		t.Fatal("there is nothing to clean up")
	}

	succeeds(w)(plane(w).Command().Run(w.Ctx, "cleanup"))
	expectTwoReplicas(w, pair)
	v := w.Verdict()
	w.ExpectKept(v, 0)
	if v.MostDown > 0 {
		t.Errorf("Ready replicas fell %d below the desired count", v.MostDown)
	}
}
