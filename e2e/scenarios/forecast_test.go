package scenarios_test

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/scenario"
)

// The chart's own account may not list Jobs.
func TestAForecastWithoutThePermissionForJobs(t *testing.T) {
	w := scenario.Begin(t, take(t, played.Default))
	job := workload{Name: "job", On: "n1"}
	object := &batchv1.Job{ObjectMeta: job.Meta(), Spec: batchv1.JobSpec{Template: cluster.Template(job.Name, w.Image())}}
	object.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	w.Create(object)
	w.Must(cluster.Bind(w.Ctx, w.Cluster, job))
	w.Must(w.AddNodes(w.Ctx, cluster.Nodes(2)...))

	expect := func(user controlplane.User, node string, exit int, text string) {
		t.Helper()
		command := plane(w).Command()
		command.Kubeconfig = plane(w).Kubeconfig(user)
		result, err := command.Run(w.Ctx, "what-if", "drain", node, "-o", "json")
		w.Must(err)
		if result.Exit != exit || !strings.Contains(result.Stdout, text) {
			t.Errorf("%s as %s: want exit %d and %s, got %d:\n%s%s", node, user, exit, text, result.Exit, result.Stdout, result.Log)
		}
	}
	expect(plane(w).User, "node/n1", 1, `"job-unknown"`)
	expect(plane(w).User, "node/n2", 0, `"safe": true`)
	expect(controlplane.Admin, "node/n1", 0, `"job-interrupted"`)
}
