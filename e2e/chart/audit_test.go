package chart_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/respread"
)

func TestTheDefaultsPassTheAudit(t *testing.T) {
	out := render(t)
	for name, zones := range map[string][]string{"no zones": {"", ""}, "two zones": {"a", "b"}, "a node with no zone": {"a", ""}} {
		t.Run(name, func(t *testing.T) {
			controller := only[appsv1.Deployment](t, out, deployment)
			items := []any{controller, only[policyv1.PodDisruptionBudget](t, out, "PodDisruptionBudget")}
			for i, nodeName := range []string{"n1", "n2"} {
				items = append(items, nodeIn(nodeName, zones[i]), replicaOn(controller, nodeName))
			}
			dump, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
			must(t, err)
			file := filepath.Join(t.TempDir(), "dump.json")
			must(t, os.WriteFile(file, dump, 0o644))

			command := respread.Command{Kubeconfig: os.DevNull, State: filepath.Join(t.TempDir(), "history.db")}
			result, err := command.Run(t.Context(), "audit", "--fail-on=medium", "-o", "json", "-f", file)
			must(t, err)
			var report struct{ Workloads int }
			must(t, json.Unmarshal([]byte(result.Stdout), &report))
			if result.Exit != 0 || report.Workloads != 1 {
				t.Errorf("audit exited with %d:\n%s%s", result.Exit, result.Stdout, result.Log)
			}
		})
	}
}

func nodeIn(name, zone string) *corev1.Node {
	node := cluster.Node(name, cluster.InZone(zone))
	node.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}
	if zone == "" {
		delete(node.Labels, corev1.LabelTopologyZone)
	}
	return node
}

func replicaOn(controller appsv1.Deployment, node string) *corev1.Pod {
	const hash = "abc"
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       controller.Namespace,
			Name:            controller.Name + "-" + node,
			Labels:          maps.Clone(controller.Spec.Template.Labels),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: controller.Name + "-" + hash, Controller: new(true)}},
		},
		Spec: controller.Spec.Template.Spec,
		Status: corev1.PodStatus{
			Phase:      corev1.PodRunning,
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
	pod.Spec.NodeName = node
	return pod
}
