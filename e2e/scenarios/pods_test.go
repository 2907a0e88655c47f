package scenarios_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/scenario"
)

const movable = "respread.io/movable"

var consent = cluster.Annotated(movable, "true")

// stateful returns a StatefulSet of two on n1.
func stateful(name string, options ...cluster.PodOption) workload {
	set := twoOnN1(name, options...)
	set.Kind = cluster.StatefulSet
	return set
}

func onDelete(name string, options ...cluster.PodOption) workload {
	set := stateful(name, options...)
	set.Update = appsv1.OnDeleteStatefulSetStrategyType
	return set
}

func writesTo(path string) cluster.PodOption {
	return cluster.Mounts("disk", corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}})
}

func scheduledBy(name string) cluster.PodOption {
	return cluster.Spec(func(spec *corev1.PodSpec) { spec.SchedulerName = name })
}

func TestPodsThatMustNotRestart(t *testing.T) {
	consenting, inConsentingNamespace, budgeted := onDelete("consenting"), onDelete("lodger", cluster.SystemCritical), onDelete("budgeted", consent)
	consenting.Annotations = map[string]string{movable: "true"}
	inConsentingNamespace.Namespace = "shop"
	budgeted.Budget = cluster.MinAvailable("2")

	emptyDir := cluster.Mounts("scratch", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	withClaim := stateful("with-claim", emptyDir)
	withClaim.Volume = cluster.ReachableFrom(zone, "a")

	const lws = "leaderworkerset.sigs.k8s.io/"
	workers := cluster.With(cluster.Labelled(lws+"name", "model"), cluster.Labelled(lws+"group-index", "0"), cluster.Annotated(lws+"size", "3"))

	run(t, scenario.Scenario{
		Name:    "restarts-sealed",
		Objects: []cluster.Object{marked("shop", movable, "true")},
		Flags:   []string{"--movable-selector=made-by=operator"},
		Workloads: cases{
			holds(onDelete("sealed"), "on-delete", movable),
			moves(consenting, "n1", "n1 n[23]"),
			moves(inConsentingNamespace, "n1", "n1 n[23]"),
			moves(onDelete("selected", cluster.Labelled("made-by", "operator")), "n1", "n1 n[23]"),
			holds(budgeted, "budget-exhausted", ""),
			holds(onDelete("opted-out", consent, cluster.Annotated("karpenter.sh/do-not-disrupt", "true")), "opted-out", ""),
		},
	}, scenario.Scenario{
		Name: "stateful-set-with-an-empty-dir",
		Workloads: cases{
			holds(stateful("metrics", emptyDir), "empty-dir", movable),
			moves(withClaim, "n1", "n1 n[23]"),
			moves(stateful("cache", emptyDir, consent), "n1", "n1 n[23]"),
		},
	}, scenario.Scenario{
		Name: "csi-socket",
		Workloads: cases{
			moves(workload{Name: "attacher", On: "n1 n1 n1", Pod: writesTo("/var/lib/kubelet/plugins/" + cluster.Driver)}, "n1 n1", "n1 n2 n3"),
			holds(twoOnN1("store", writesTo("/var/lib/kubelet-store")), "host-path", movable),
		},
	}, scenario.Scenario{
		Name: "restarts-others",
		Workloads: cases{
			holds(stateful("model-0", workers), "restarts-others", ""),
			moves(stateful("plain"), "n1", "n1 n[23]"),
		},
	}, scenario.Scenario{
		Name: "renamed-scheduler",
		Workloads: cases{
			moves(twoOnN1("gke", scheduledBy(gkeScheduler)), "n1", "n1 n[23]"),
			holds(twoOnN1("batch", scheduledBy("volcano")), "unpredictable", "volcano"),
		},
	})
}

func TestWhichReplicaMoves(t *testing.T) {
	apart := func(name string) workload { return workload{Name: name, On: "n1 n2"} }
	first, second, lapsed := apart("led-from-n1"), apart("led-from-n2"), twoOnN1("lapsed")
	known, own := stateful("known"), stateful("own")
	cheapest := `{"metadata":{"annotations":{"` + corev1.PodDeletionCost + `":"-9"}}}`

	run(t, scenario.Scenario{
		Name:      "leader-and-standby",
		Nodes:     cluster.Nodes(2, cluster.Node("n3", cluster.InZone("b"))),
		Workloads: cases{moves(first, "n2", "n1 n3"), moves(second, "n1", "n2 n3"), moves(lapsed, "n1", "n1 n3")},
		Prepare: func(w *world) {
			lead(w, podOn(w, first, "n1"), time.Now())
			lead(w, podOn(w, second, "n2"), time.Now())
			former := podOn(w, lapsed, "n1")
			lead(w, former, time.Now().Add(-time.Hour))
			w.Patch(former, cheapest)
		},
		Then: func(w *world, _ verdict, _ respread.Log) {
			if stayed := podOn(w, lapsed, "n1"); stayed.Annotations[corev1.PodDeletionCost] != "" {
				w.T.Errorf("%s was spared for a Lease that had run out", stayed.Name)
			}
		},
	}, scenario.Scenario{
		Name:  "primary",
		Flags: []string{"--primary-selectors=db=writer"},
		Workloads: cases{
			moves(known, "n1", "n1 n[23]"),
			moves(own, "n1", "n1 n[23]"),
			holds(stateful("all-primaries", consent, cluster.Labelled("spilo-role", "master")), "primary", "spilo-role"),
		},
		Prepare: func(w *world) {
			for name, label := range map[string]string{"known-1": `"vault-active":"true"`, "own-1": `"db":"writer"`} {
				pod := &corev1.Pod{ObjectMeta: named(known.Meta().Namespace, name)}
				w.Patch(pod, cheapest)
				w.Patch(pod, `{"metadata":{"labels":{`+label+`}}}`)
			}
		},
		Then: func(w *world, v verdict, _ respread.Log) {
			for _, pod := range v.Evicted {
				if pod.Name != pod.App+"-0" {
					w.T.Errorf("the primary %s was evicted", pod.Name)
				}
			}
		},
	})
}
