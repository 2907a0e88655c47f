package whatif

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	ct "github.com/respread/respread/rebalance/internal/clustertest"
)

// addJob adds one named job, with a pod on each of the nodes.
func addJob(c *ct.Cluster, nodes string, backoffLimit int32, edits ...ct.Edit) *batchv1.Job {
	job := &batchv1.Job{ObjectMeta: ct.Meta("job"), Spec: batchv1.JobSpec{BackoffLimit: &backoffLimit}}
	pods := c.Bystander("job", nodes, edits...)
	ownedBy(pods, "batch/v1", "Job")
	for _, pod := range pods.Pods {
		pod.OwnerReferences[0].UID = job.UID
	}
	c.Add(job)
	return job
}

func onDisruption(action batchv1.PodFailurePolicyAction) batchv1.PodFailurePolicyRule {
	disrupted := batchv1.PodFailurePolicyOnPodConditionsPattern{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}
	return batchv1.PodFailurePolicyRule{Action: action, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{disrupted}}
}

func failOnExit(operator batchv1.PodFailurePolicyOnExitCodesOperator, codes ...int32) batchv1.PodFailurePolicyRule {
	return batchv1.PodFailurePolicyRule{
		Action:      batchv1.PodFailurePolicyActionFailJob,
		OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: operator, Values: codes},
	}
}

func withPolicy(backoffLimit int32, rules ...batchv1.PodFailurePolicyRule) func(*ct.Cluster) {
	return func(c *ct.Cluster) {
		addJob(c, "n1", backoffLimit).Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: rules}
	}
}

func TestAJobNeedsARetry(t *testing.T) {
	fails := []string{"lost job-0 job-fails"}
	goesOn := []string{"warning job-0 job-interrupted"}
	ignore := onDisruption(batchv1.PodFailurePolicyActionIgnore)
	perIndex := func(limit, failed int32) func(*ct.Cluster) {
		return func(c *ct.Cluster) {
			job := addJob(c, "n1", 100)
			job.Spec.BackoffLimitPerIndex = &limit
			job.Status.Failed = failed
		}
	}
	run(t, Drain, []row{
		{name: "a-job-with-no-retry", build: func(c *ct.Cluster) { addJob(c, "n1", 0) }, want: fails},
		{name: "one retry", build: func(c *ct.Cluster) { addJob(c, "n1", 1) }, want: goesOn},
		{name: "on another node", build: func(c *ct.Cluster) { addJob(c, "n2", 0) }},
		{name: "its retries are used up", build: func(c *ct.Cluster) { addJob(c, "n1", 2).Status.Failed = 2 }, want: fails},
		{name: "two pods for one retry", build: func(c *ct.Cluster) { addJob(c, "n1 n1", 1) }, want: []string{"lost job-0 job-fails", "lost job-1 job-fails"}},
		{name: "it ignores disruptions", build: withPolicy(0, ignore), want: goesOn},
		{name: "it fails on disruptions", build: withPolicy(6, onDisruption(batchv1.PodFailurePolicyActionFailJob)), want: fails},
		{name: "an earlier rule matches the signal", build: withPolicy(6, failOnExit(batchv1.PodFailurePolicyOnExitCodesOpNotIn, 1), ignore), want: fails},
		{name: "an earlier rule does not", build: withPolicy(0, failOnExit(batchv1.PodFailurePolicyOnExitCodesOpIn, 42), ignore), want: goesOn},
		{name: "no retry for an index", build: perIndex(0, 0), want: fails},
		{name: "one retry for an index", build: perIndex(1, 0), want: goesOn},
		{name: "which some index has used", build: perIndex(1, 1), want: []string{"unknown job-0 job-unknown", "warning job-0 job-interrupted"}},
		{
			name: "a budget keeps the pod",
			build: func(c *ct.Cluster) {
				addJob(c, "n1", 0)
				c.Budget("job", &ct.Workload{}, 0).Spec.Selector = ct.Selector("job")
			},
			want: []string{"blocked job-0 budget-exhausted"},
		},
		{
			name:  "the Job was not read",
			build: func(c *ct.Cluster) { ownedBy(c.Bystander("job", "n1"), "batch/v1", "Job") },
			want:  []string{"unknown job-0 job-unknown", "warning job-0 job-interrupted"},
		},
		{
			name: "and its pod is movable",
			build: func(c *ct.Cluster) {
				ownedBy(c.Bystander("job", "n1", marked(mark.MovableKey, "true")), "batch/v1", "Job")
			},
			want: goesOn,
		},
		{
			name:  "a Job of another API group",
			build: func(c *ct.Cluster) { ownedBy(c.Bystander("job", "n1"), "batch.volcano.sh/v1alpha1", "Job") },
			want:  []string{"unknown job-0 unknown-controller", "warning job-0 job-interrupted"},
		},
	})
	run(t, Lose, []row{
		{name: "no retry on a dead node", build: func(c *ct.Cluster) { addJob(c, "n1", 0) }, want: fails},
		{name: "a policy waits for the pod to stop", build: withPolicy(0, ignore), want: []string{"warning job-0 job-interrupted", "warning job-0 stuck"}},
	})
}

func TestEachDrainUsesUpARetry(t *testing.T) {
	c := ct.New("n1 n2")
	addJob(c, "n1", 1)
	check(t, ask(t, c, Question{Event: Drain, Each: node}), "node/n2 lost job-0 job-fails", "node/n1 warning job-0 job-interrupted")
}
