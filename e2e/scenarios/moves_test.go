package scenarios_test

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/scenario"
)

func TestPortable(t *testing.T) { run(t, scenario.Portable()...) }

func TestMoves(t *testing.T) {
	critical := map[string]string{"respread.io/critical": "true"}
	run(t, scenario.Scenario{
		Name:  "misspelt-topology-key",
		Nodes: cluster.Nodes(3, cluster.Node("n4", cluster.InZone("b"))),
		Workloads: cases{moves(workload{
			Kind: cluster.StatefulSet, Name: "db", On: "n1 n1 n1", Volume: cluster.ReachableFrom(zone, "a"),
			Pod: cluster.AwayFrom(cluster.Term("db", "topology.kubernetes.io/hostname")),
		}, "n1 n1", "n1 n2 n3")},
	}, scenario.Scenario{
		Name:  "needs-its-agent",
		Nodes: cluster.Nodes(4),
		Workloads: cases{
			{Workload: workload{Namespace: "agents", Name: "agent", On: "n1 n2"}},
			moves(workload{Name: "web", On: "n1 n1 n1 n1", Pod: cluster.Near(cluster.Term("agent", host, "agents"))}, "n1 n1", "n1 n1 n2 n2"),
		},
	}, scenario.Scenario{
		Name:      "tolerates-everything",
		Nodes:     cluster.Nodes(3, cluster.Node("dead", cluster.Dead), cluster.Node("cordoned", cluster.Cordoned)),
		Workloads: cases{moves(workload{Name: "web", On: "n1 n1 n1", Pod: toleratesHardTaints}, "n1 n1", "n1 n2 n3")},
		Prepare:   func(w *world) { w.Fill(25, "n2", "n3") },
	}, scenario.Scenario{
		Name:      "replacement-never-ready",
		Nodes:     cluster.Nodes(4),
		Workloads: cases{moves(workload{Name: "web", On: "n1 n1 n1 n1"}, "n1", "n1 n1 n1")},
		Prepare:   holdNewPods,
		Flags:     []string{"--strategy=evict", "--move-timeout=3s"},
		Outcomes:  []string{"stalled"},
	}, scenario.Scenario{
		Name: "ownerless-controllers",
		Workloads: cases{
			moves(workload{Kind: cluster.ReplicaSet, Name: "set", On: "n1 n1"}, "n1", "n1 n[23]"),
			moves(workload{Kind: cluster.ReplicationController, Name: "old", On: "n1 n1"}, "n1", "n1 n[23]"),
		},
	}, scenario.Scenario{
		Name:      "one-move-mends-node-and-zone",
		Nodes:     cluster.Nodes(3, cluster.Node("n4", cluster.InZone("b"))),
		Workloads: cases{moves(pair, "n1", "n1 n4")},
		Prepare:   func(w *world) { w.Fill(70, "n4") },
		Steers:    "n1 n2 n3",
	}, scenario.Scenario{
		Name: "only-critical-workloads",
		Workloads: cases{
			{Workload: workload{Namespace: "shop", Name: "plain", On: "n1 n1"}},
			moves(workload{Namespace: "shop", Name: "marked", On: "n1 n1", Annotations: critical}, "n1", "n1 n[23]"),
			moves(workload{Namespace: "shop", Name: "urgent", On: "n1 n1", Pod: cluster.SystemCritical}, "n1", "n1 n[23]"),
		},
	}, scenario.Scenario{
		Name:  "most-endangered-first",
		Nodes: cluster.Nodes(2),
		Workloads: cases{
			moves(workload{Name: "a-lopsided", On: "n1 n1 n1 n2", Pod: cluster.SystemCritical}, "n1", "n1 n1 n2 n2"),
			moves(twoOnN1("b-stacked"), "n1", "n1 n2"),
			moves(twoOnN1("c-stacked-and-urgent", cluster.SystemCritical), "n1", "n1 n2"),
		},
		Then: func(w *world, v verdict, _ respread.Log) {
			if v.Evicted[0].App != "c-stacked-and-urgent" || v.Evicted[1].App != "b-stacked" {
				w.T.Errorf("evicted in the order %v", v.Evicted)
			}
		},
	})
}

func TestPackingScheduler(t *testing.T) {
	c := take(t, played.Default)
	restart := func(config string) {
		ctx, cancel := context.WithTimeout(context.Background(), cluster.Patience)
		defer cancel()
		if err := c.RestartScheduler(ctx, config); err != nil {
			t.Fatal(err)
		}
	}
	restart(controlplane.MostAllocated)
	defer restart(schedulerProfiles)
	scenario.Scenario{
		Workloads: cases{moves(pair, "n1", "n1 n[23]")},
		Prepare:   func(w *world) { w.Fill(65, "n1") },
		Then: func(w *world, _ verdict, _ respread.Log) {
			unsteered := workload{Name: "unsteered", On: "anywhere"}
			w.Create(unsteered.Objects(w.Image())...)
			w.AwaitReady(unsteered, 1)
			w.ExpectLayout(unsteered, "n1")
		},
	}.Run(t, c)
}

func TestVictimIsTheCheapestThatHoldsNoLease(t *testing.T) {
	w := begin(t, played.Default, cluster.Nodes(2), trio)
	pods := w.Pods(trio)
	cheap, leader := &pods[1], &pods[0]
	w.Patch(cheap, `{"metadata":{"annotations":{"`+corev1.PodDeletionCost+`":"-5"}}}`)
	w.Patch(leader, `{"metadata":{"annotations":{"`+corev1.PodDeletionCost+`":"-9"}}}`)
	lead(w, leader, time.Now())

	w.Once(0)
	v := w.Verdict()
	w.ExpectKept(v, 1)
	if !t.Failed() && v.Evicted[0].Name != cheap.Name {
		t.Errorf("evicted %s, want %s", v.Evicted[0].Name, cheap.Name)
	}
}
