package scenarios_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/scenario"
	"github.com/respread/respread/e2e/internal/tools"
)

// TestAddOns starts real add-ons on one node, or in one zone where their rules demand more nodes, and adds two zones.
// It checks that no eviction is wasted and prints what became of each workload, so that a reader can judge the holds.
func TestAddOns(t *testing.T) {
	for i, set := range addOnSets(t) {
		t.Run(fmt.Sprint(i+1), func(t *testing.T) {
			w := set.startInOneZone(t)
			set.dump(w, "one-zone")
			set.addNodes(w, "b1", "b2", "c1", "c2")
			set.dump(w, "three-zones")
			set.spread(w)
			set.dump(w, "spread")
		})
	}
}

// addOnSets skips the test if it is given no manifests.
func addOnSets(t *testing.T) []addOns {
	folder := os.Getenv("E2E_ADDONS")
	if folder == "" {
		t.Skip("E2E_ADDONS names no folder of manifests")
	}
	paths, err := filepath.Glob(filepath.Join(folder, "*.yaml"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no *.yaml in %s: %v", folder, err)
	}
	sets, err := readAddOns(paths)
	if err != nil {
		t.Fatal(err)
	}
	return sets
}

// startInOneZone has all pods on one node, but for those whose rules demand another.
func (a addOns) startInOneZone(t *testing.T) *world {
	w := scenario.Begin(t, take(t, played.Default))
	w.Allow(15 * time.Minute)
	a.install(w)
	a.addNodes(w, "a1")
	a.addNodes(w, "a2", "a3")
	return w
}

func (a addOns) install(w *world) {
	for _, object := range slices.Concat(a.first, a.rest) {
		if namespace := object.GetNamespace(); namespace != "" {
			w.Must(cluster.EnsureNamespace(w.Ctx, w.Client(), namespace))
		}
		// Two manifests of one add-on may both have its ServiceAccount.
		if err := cluster.Create(w.Ctx, w.Client(), object); !apierrors.IsAlreadyExists(err) {
			w.Must(err)
		}
	}
}

// addNodes adds large nodes, each in the zone that its name starts with, and waits until every pod that fits is available.
func (a addOns) addNodes(w *world, names ...string) {
	for _, name := range names {
		w.Must(w.AddNodes(w.Ctx, cluster.Node(name, cluster.InZone(name[:1]), cluster.NodeLabel(corev1.LabelArchStable, "amd64"),
			cluster.Offers(corev1.ResourceCPU, "32"), cluster.Offers(corev1.ResourceMemory, "128Gi"), cluster.Offers(corev1.ResourcePods, "250"))))
	}
	w.Eventually(func() error {
		sets, err := w.Client().AppsV1().DaemonSets(metav1.NamespaceAll).List(w.Ctx, metav1.ListOptions{})
		w.Must(err)
		nodes, err := w.Client().CoreV1().Nodes().List(w.Ctx, metav1.ListOptions{})
		w.Must(err)
		for _, set := range sets.Items {
			if int(set.Status.NumberReady) != len(nodes.Items) {
				return fmt.Errorf("DaemonSet %s is not on every node", set.Name)
			}
		}
		return nil
	})
	for _, next := range a.workloads {
		if len(names) > 1 {
			w.AwaitReady(next.workload, *next.replicas)
			continue
		}
		w.Eventually(func() error {
			pods := w.Pods(next.workload)
			if slices.ContainsFunc(pods, needsAnotherNode) || len(strings.Fields(w.Layout(next.workload))) == int(*next.replicas) {
				return nil
			}
			return fmt.Errorf("%s is still starting", next)
		})
	}
}

func needsAnotherNode(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return strings.Contains(c.Message, "anti-affinity") || strings.Contains(c.Message, "free ports")
	})
}

func (a addOns) spread(w *world) {
	before := map[string]string{}
	for _, next := range a.workloads {
		before[next.String()] = w.Layout(next.workload)
	}
	w.Watch()
	flags := []string{"--all", "--max-moves-per-hour=1000"}
	outcomes := w.Once(0, flags...).Outcomes()
	holds := w.Once(0, flags...).Holds()
	v := w.Verdict()
	w.ExpectKept(v, len(outcomes))
	if slices.ContainsFunc(outcomes, func(outcome string) bool { return outcome != "spread" }) {
		w.T.Errorf("moves ended as %v", outcomes)
	}

	var report strings.Builder
	for _, next := range a.workloads {
		evicted := slices.DeleteFunc(slices.Clone(v.Evicted), func(pod judge.Pod) bool { return pod.Namespace != next.Namespace || pod.App != next.Name })
		if slices.ContainsFunc(evicted, func(pod judge.Pod) bool { return !pod.Original }) {
			w.T.Errorf("%s lost a pod that was itself a replacement: %v", next, evicted)
		}
		after, hold := w.Layout(next.workload), holds[next.String()]
		if nodes := strings.Fields(after); hold.Reason == "" && len(slices.Compact(nodes)) < int(*next.replicas) {
			w.T.Errorf("%s is left on %s with no reason", next, after)
		}
		fmt.Fprintf(&report, "%s: %s -> %s, %d evicted", next, before[next.String()], after, len(evicted))
		if hold.Reason != "" {
			fmt.Fprintf(&report, "; %s: %s", hold.Reason, hold.Detail)
		}
		report.WriteString("\n")
	}
	w.T.Logf("%d evictions for %d workloads:\n%s", len(v.Evicted), len(a.workloads), &report)
}

// dump writes what kubectl sees to E2E_ADDON_DUMPS, if that is set, with the webhooks as the server would store them.
func (a addOns) dump(w *world, stage string) {
	folder := os.Getenv("E2E_ADDON_DUMPS")
	if folder == "" {
		return
	}
	text, err := plane(w).Run(w.Ctx, tools.Kubectl, nil, "get", "--all-namespaces", "--output=json",
		"nodes,pods,namespaces,services,serviceaccounts,leases,deployments,replicasets,statefulsets,daemonsets,poddisruptionbudgets,"+
			"persistentvolumeclaims,persistentvolumes,resourcequotas,priorityclasses")
	w.Must(err)
	if len(a.webhooks) > 0 {
		list, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": a.webhooks})
		w.Must(err)
		stored, err := plane(w).Run(w.Ctx, tools.Kubectl, list, "create", "--dry-run=server", "--validate=false", "--output=json", "--filename=-")
		w.Must(err)
		text = append(text, stored...)
	}
	w.Must(os.WriteFile(filepath.Join(folder, fmt.Sprintf("addons-%s-%s.json", filepath.Base(w.T.Name()), stage)), text, 0o644))
}
