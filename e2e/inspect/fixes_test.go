package inspect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/scenario"
)

func (r report) codes(workload string) []string {
	var codes []string
	for _, f := range r.Findings {
		if f.Workload.Name == workload {
			codes = append(codes, f.Code)
		}
	}
	return codes
}

// fix returns the command for a finding, or "".
func (r report) fix(workload, code string) string {
	for _, f := range r.Findings {
		if f.Workload.Name == workload && f.Code == code {
			return f.Fix.Command
		}
	}
	return ""
}

// flaw is a workload with a finding, and its number of replicas once that is fixed.
type flaw struct {
	cluster.Workload
	code     string
	replicas int32
}

const eleven = "n1 n1 n1 n1 n1 n1 n1 n1 n1 n1 n1"

func TestEachFixIsAcceptedRollsOutAndClearsItsFinding(t *testing.T) {
	const host, misspelt = corev1.LabelHostname, "topology.kubernetes.io/hostname"
	electing := cluster.Spec(func(spec *corev1.PodSpec) { spec.Containers[0].Args = []string{"--leader-elect"} })
	wrongSelector := cluster.With(cluster.Spreads(host, corev1.DoNotSchedule),
		cluster.Spec(func(spec *corev1.PodSpec) {
			spec.TopologySpreadConstraints[0].LabelSelector = cluster.Selector("nobody")
		}))
	type workload = cluster.Workload
	flaws := []flaw{
		{workload{Name: "eleven", On: eleven}, "co-located", 11},
		{workload{Name: "ruleless", On: "n1 n3"}, "no-spread-rule", 2},
		{workload{Name: "selector", On: "n1 n3", Pod: wrongSelector}, "no-spread-rule", 2},
		{workload{Name: "single", On: "n1", Pod: electing}, "single-replica", 2},
		{workload{Name: "misspelt", On: eleven, Pod: cluster.AwayFrom(cluster.Term("misspelt", misspelt))}, "unknown-topology-key", 11},
		{workload{Name: "set", On: "n1 n1", Kind: cluster.StatefulSet, Pod: cluster.AwayFrom(cluster.Term("set", misspelt))}, "unknown-topology-key", 2},
		{workload{Name: "rack", On: "n1 n3", Pod: cluster.Spreads("example.com/rack", corev1.ScheduleAnyway)}, "unknown-topology-key", 2},
		{workload{Name: "slow", On: "n2", Pod: electing}, "slow-failover", 1},
		// With one replica on each of its nodes, the rollout has no room for another.
		{workload{Name: "never", On: "n1 n2 n3", Pod: cluster.With(
			cluster.Tolerates(corev1.TaintEffectNoExecute), cluster.OnlyOn("n1", "n2", "n3"), cluster.AwayFrom(cluster.Term("never", host)),
		)}, "never-fails-over", 3},
		{workload{Name: "unbudgeted", On: "n1 n3"}, "no-budget", 2},
		{workload{Name: "members", On: "n2 n2 n4", Kind: cluster.StatefulSet}, "no-budget", 3},
		{workload{Name: "numberless", On: "n2 n4", Budget: &policyv1.PodDisruptionBudgetSpec{}}, "budget-blocks-all", 2},
		{workload{Name: "blocked", On: "n1 n3", Budget: cluster.MinAvailable("100%")}, "budget-blocks-all", 2},
		{workload{Name: "twins", On: "n1 n3", Budget: cluster.MaxUnavailable("1")}, "overlapping-budgets", 2},
		{workload{Name: "inner", On: "n1 n3", Namespace: "shop", Budget: cluster.MaxUnavailable("1")}, "overlapping-budgets", 2},
		// The tainted node is an empty domain, which lets no other have two.
		{workload{Name: "stranded", On: "n1 n1 n2 n2 n3 n3 n4 n4", Pod: cluster.Spreads(host, corev1.DoNotSchedule)}, "cannot-reschedule", 8},
	}
	sound := workload{Name: "sound", On: "n1 n1", Pod: cluster.With(
		cluster.Spreads(host, corev1.ScheduleAnyway), cluster.Spreads(corev1.LabelTopologyZone, corev1.ScheduleAnyway),
	)}
	workloads := []workload{sound, {Name: "outer", On: "n1 n3", Namespace: "shop"}}
	for _, f := range flaws {
		workloads = append(workloads, f.Workload)
	}
	w := scenario.Begin(t, plane)
	inB := cluster.InZone("b")
	w.Build(cluster.Nodes(2, cluster.Node("n3", inB), cluster.Node("n4", inB),
		cluster.Node("n5", cluster.Tainted("dedicated", corev1.TaintEffectNoSchedule))), workloads...)
	w.Create(budget(metav1.NamespaceSystem, "twins-too", cluster.Selector("twins")), budget("shop", "everything", &metav1.LabelSelector{}))

	before := inspect[report](w, "audit", "--all")
	for _, f := range flaws {
		command := before.fix(f.Name, f.code)
		if command == "" {
			t.Fatalf("%s has the findings %v, want %s with a command", f.Name, before.codes(f.Name), f.code)
		}
		// The text output indents a command, and people paste what they see.
		paste(w, t.TempDir(), regexp.MustCompile(`(?m)^`).ReplaceAllString(command, "    "))
	}
	for _, f := range flaws {
		awaitRollout(w, f)
	}

	for _, f := range inspect[report](w, "audit", "--all").Findings {
		if f.Severity == "high" && f.Workload.Name != sound.Name {
			t.Errorf("after the rollouts, %s has the finding %s", f.Workload.Name, f.Code)
		}
	}

	// This is the whole fix for sound rules, and the second step where a soft rule's rollout ended uneven.
	if got := before.fix(sound.Name, "co-located"); got != "respread run --once Deployment/kube-system/sound" {
		t.Errorf("the fix for %s is %q", sound.Name, got)
	}
	w.Once(0, "--all")
	after := inspect[report](w, "audit", "--all")
	if codes := after.codes(sound.Name); slices.Contains(codes, "co-located") {
		t.Errorf("after a run, %s has the findings %v", sound.Name, codes)
	}
	for _, f := range flaws {
		for _, code := range after.codes(f.Name) {
			isNew := !slices.Contains(before.codes(f.Name), code)
			if code == f.code || isNew {
				t.Errorf("after its fix for %s, %s has the finding %s", f.code, f.Name, code)
			}
		}
	}
	if codes := after.codes("outer"); slices.Contains(codes, "no-budget") {
		t.Errorf("narrowing a budget left outer with %v", codes)
	}
}

func budget(namespace, name string, selector *metav1.LabelSelector) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1)), Selector: selector},
	}
}

// awaitRollout waits until the workload has only Ready pods of its newest template.
func awaitRollout(w *scenario.World, f flaw) {
	w.T.Helper()
	kind, _, _ := strings.Cut(f.String(), "/")
	paste(w, w.T.TempDir(), fmt.Sprintf("kubectl -n %s rollout status %s %s --timeout=%s", f.Meta().Namespace, kind, f.Name, cluster.Patience))
	w.AwaitReady(f.Workload, f.replicas)
}
