package drains_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/operator"
)

func TestKnownDrains(t *testing.T) {
	web := cluster.Workload{Name: "web", On: "n1 n1 n2", Budget: cluster.MaxUnavailable("1")}
	sized := func(name, on, cpu string) cluster.Workload {
		return cluster.Workload{Name: name, On: on, Pod: cluster.Requests(corev1.ResourceCPU, cpu)}
	}
	ignoresDisruptions := newJob("job", "n1", 0)
	ignoresDisruptions.spec.PodFailurePolicy = onDisruption(batchv1.PodFailurePolicyActionIgnore)
	for _, c := range []struct {
		name      string
		nodes     []*corev1.Node
		workloads []cluster.Workload
		jobs      []job
		budgets   []cluster.Object
		want      outcome
		// anyOf is true where the order of evictions decides which workload it is.
		anyOf bool
	}{
		{name: "room-everywhere", nodes: cluster.Nodes(3), workloads: []cluster.Workload{web}},
		{
			name:      "hard-zone-rule",
			nodes:     cluster.Nodes(1, cluster.Node("n2", cluster.InZone("b")), cluster.Node("n3", cluster.InZone("c"))),
			workloads: []cluster.Workload{{Name: "web", On: "n1 n2 n3", Pod: cluster.Spreads(corev1.LabelTopologyZone, corev1.DoNotSchedule)}},
			want:      outcome{Pending: []string{"web"}},
		},
		{
			name: "room-for-two-of-three", nodes: cluster.Nodes(2),
			workloads: []cluster.Workload{sized("a", "n1 n2", "800m"), sized("b", "n1 n2", "800m"), sized("c", "n1 n2", "800m")},
			want:      outcome{Pending: []string{"c"}}, anyOf: true,
		},
		{
			name: "a-pending-pod-uses-up-the-budget", nodes: cluster.Nodes(2),
			workloads: []cluster.Workload{web, sized("filler", "n2", "3900m")},
			want:      outcome{Pending: []string{"web"}, Blocked: []string{"web"}},
		},
		{name: "a-job-with-no-retry", nodes: cluster.Nodes(2), jobs: []job{newJob("job", "n1", 0)}, want: outcome{FailedJobs: []string{"job"}}},
		{name: "a-job-that-ignores-disruptions", nodes: cluster.Nodes(2), jobs: []job{ignoresDisruptions}},
		{
			name: "a-preview-does-not-serve", nodes: cluster.Nodes(3),
			workloads: []cluster.Workload{{Name: "web", On: "n1 n2", Kind: operator.Rollout, Annotations: map[string]string{operator.BlueGreen: ""}}},
			want:      outcome{Down: []string{"web"}},
		},
		{
			name: "a-budget-with-no-number", nodes: cluster.Nodes(3),
			workloads: []cluster.Workload{{Name: "web", On: "n1 n2"}},
			budgets:   []cluster.Object{budget("web", "web", &policyv1.PodDisruptionBudgetSpec{})},
			want:      outcome{Blocked: []string{"web"}},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			predicted, actual := compare(t, setup{nodes: c.nodes, workloads: c.workloads, jobs: c.jobs, budgets: c.budgets, drained: []string{"n1"}, with: withKubectl})
			same := []cmp.Option{cmpopts.EquateEmpty(), cmp.Comparer(func(a, b string) bool { return a == b || c.anyOf })}
			if diff := cmp.Diff(c.want, actual, same...); diff != "" {
				t.Errorf("the real drain (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(actual, predicted.outcome, same...); diff != "" || predicted.safe != actual.harmless() {
				t.Errorf("the forecast (-real +forecast):\n%s\n%s", diff, predicted.text)
			}
		})
	}
}
