package drains_test

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/scenario"
)

// job is a Job whose pods run until they are stopped.
type job struct {
	cluster.Workload
	spec batchv1.JobSpec
}

func newJob(name, on string, backoffLimit int32) job {
	pods := int32(len(strings.Fields(on)))
	return job{
		Workload: cluster.Workload{Kind: "Job", Name: name, On: on},
		spec:     batchv1.JobSpec{Parallelism: &pods, Completions: &pods, BackoffLimit: &backoffLimit},
	}
}

func onDisruption(action batchv1.PodFailurePolicyAction) *batchv1.PodFailurePolicy {
	disrupted := batchv1.PodFailurePolicyOnPodConditionsPattern{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}
	return &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{
		{Action: action, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{disrupted}},
	}}
}

// place must be called while there are no nodes, or the scheduler would be quicker.
func (j job) place(w *scenario.World) {
	object := &batchv1.Job{ObjectMeta: j.Meta(), Spec: j.spec}
	object.Spec.Template = cluster.Template(j.Name, j.Name)
	object.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	w.Create(object)
	w.Must(cluster.Bind(w.Ctx, w.Cluster, j.Workload))
}

func belongsToJob(pod *corev1.Pod) bool { return pod.Labels[batchv1.JobNameLabel] != "" }

func (d *drain) hasFailed(j job) bool {
	object, err := d.Client().BatchV1().Jobs(j.Meta().Namespace).Get(d.Ctx, j.Name, metav1.GetOptions{})
	d.Must(err)
	return slices.ContainsFunc(object.Status.Conditions, func(c batchv1.JobCondition) bool {
		return (c.Type == batchv1.JobFailureTarget || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue
	})
}

// stopJobPods gives the terminating ones the last phase, as a real kubelet does. A Job with a podFailurePolicy waits for that.
func (d *drain) stopJobPods() {
	for _, pod := range d.pods {
		if !belongsToJob(&pod) || pod.DeletionTimestamp == nil || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		pod.Status.Phase = corev1.PodFailed
		_, err := d.Client().CoreV1().Pods(pod.Namespace).UpdateStatus(d.Ctx, &pod, metav1.UpdateOptions{})
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			d.Must(err)
		}
	}
}
