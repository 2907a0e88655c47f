package scenarios_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
)

// TestAddOnFixes audits real add-ons that are crowded into one zone of three, applies every command that the audit prints, and audits again.
func TestAddOnFixes(t *testing.T) {
	for i, set := range addOnSets(t) {
		t.Run(fmt.Sprint(i+1), func(t *testing.T) {
			w := set.startInOneZone(t)
			set.addNodes(w, "b1", "b2", "c1", "c2")

			before := auditAll(w)
			applied := applyFixes(w, before)
			if applied == 0 {
				t.Fatal("the audit printed no command")
			}
			after := auditAll(w)
			for _, finding := range after {
				if finding.Severity != "low" && !slices.ContainsFunc(before, finding.isNoWorseThan) {
					t.Errorf("%v has the new %s finding %s: %s", finding.Workload, finding.Severity, finding.Code, finding.Message)
				}
			}
			t.Logf("%d commands for %d workloads took the findings from %d to %d", applied, len(set.workloads), len(before), len(after))
		})
	}
}

type auditFinding struct {
	Code, Severity, Message string
	Workload                struct{ Kind, Namespace, Name string }
	Fix                     struct{ Command string }
}

func (f auditFinding) isNoWorseThan(earlier auditFinding) bool {
	same := f.Workload == earlier.Workload && f.Code == earlier.Code
	return same && (earlier.Severity == f.Severity || earlier.Severity == "high")
}

func auditAll(w *world) []auditFinding {
	result, err := plane(w).Command().Run(w.Ctx, "audit", "--all", "--settle=0s", "-o", "json")
	w.Must(err)
	if result.Exit != 0 {
		w.T.Fatalf("audit exited with %d:\n%s", result.Exit, result.Log)
	}
	var report struct{ Findings []auditFinding }
	w.Must(json.Unmarshal([]byte(result.Stdout), &report))
	return report.Findings
}

// applyFixes runs each command once, those of respread after the rollouts, and returns their number.
func applyFixes(w *world, findings []auditFinding) int {
	var commands []string
	for _, finding := range findings {
		if command := finding.Fix.Command; command != "" && !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	var toMove []string
	for _, command := range commands {
		workload, isRun := strings.CutPrefix(command, "respread run --once ")
		if isRun {
			toMove = append(toMove, workload)
		} else {
			w.Must(plane(w).Paste(w.Ctx, w.T.TempDir(), command))
		}
	}
	// The label has the budgets that the commands made cleared away before the next test.
	w.Must(plane(w).Paste(w.Ctx, w.T.TempDir(), "kubectl label poddisruptionbudgets --all-namespaces --selector='!"+cluster.AppLabel+"' "+cluster.AppLabel+"=fix"))
	awaitAllRollouts(w)
	for _, workload := range toMove {
		w.Once(0, "--all", "--max-moves-per-hour=1000", workload)
	}
	awaitAllRollouts(w)
	return len(commands)
}

func awaitAllRollouts(w *world) {
	w.Eventually(func() error {
		deployments, err := w.Client().AppsV1().Deployments(metav1.NamespaceAll).List(w.Ctx, metav1.ListOptions{})
		w.Must(err)
		for _, d := range deployments.Items {
			want, status := *d.Spec.Replicas, d.Status
			if status.ObservedGeneration != d.Generation || status.Replicas != want || status.UpdatedReplicas != want || status.ReadyReplicas != want {
				return fmt.Errorf("the rollout of Deployment %s has the status %+v", d.Name, status)
			}
		}
		sets, err := w.Client().AppsV1().StatefulSets(metav1.NamespaceAll).List(w.Ctx, metav1.ListOptions{})
		w.Must(err)
		for _, set := range sets.Items {
			want, status := *set.Spec.Replicas, set.Status
			if status.ObservedGeneration != set.Generation || status.UpdatedReplicas != want || status.ReadyReplicas != want {
				return fmt.Errorf("the rollout of StatefulSet %s has the status %+v", set.Name, status)
			}
		}
		return nil
	})
}
