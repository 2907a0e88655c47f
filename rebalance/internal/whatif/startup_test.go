package whatif

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	ct "github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/state"
)

// starting makes a pod young and Pending, with a container that waits for that reason.
func starting(pod *corev1.Pod, waiting string) {
	pod.CreationTimestamp = metav1.NewTime(ct.Now.Add(-5 * time.Second))
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{
		{Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: waiting}}},
	}}
}

// floorOfOne gives a workload minAvailable: 1, with the status for its pods as they now are.
func floorOfOne(c *ct.Cluster, w *ct.Workload) {
	budget := c.Budget(w.Ref.Name, w, 0)
	budget.Spec.MinAvailable = new(intstr.FromInt32(1))
	budget.Spec.MaxUnavailable = nil
	healthy := int32(0)
	for _, pod := range w.Pods {
		if len(pod.Status.Conditions) > 0 {
			healthy++
		}
	}
	budget.Status.CurrentHealthy = healthy
	budget.Status.DesiredHealthy = 1
	budget.Status.DisruptionsAllowed = max(0, healthy-1)
}

func TestPodsAreJudgedOnceTheyHaveStarted(t *testing.T) {
	firstStarts := func(c *ct.Cluster, nodes string) *ct.Workload {
		web := c.Deployment("web", nodes)
		starting(web.Pods[0], "ContainerCreating")
		return web
	}
	const said = "warning web-0 still-starting"
	run(t, Drain, []row{
		{name: "a-replica-that-is-starting", build: func(c *ct.Cluster) { floorOfOne(c, firstStarts(c, "n1")) }, want: []string{"blocked web-0 budget-exhausted", said}},
		{name: "with no budget", build: func(c *ct.Cluster) { firstStarts(c, "n1") }, want: []string{"down web no-replica for 0", said}},
		{
			name:  "running and not yet Ready",
			build: func(c *ct.Cluster) { firstStarts(c, "n1").Pods[0].Status = corev1.PodStatus{Phase: corev1.PodRunning} },
			want:  []string{"down web no-replica for 0", said},
		},
		{name: "on another node", build: func(c *ct.Cluster) { floorOfOne(c, firstStarts(c, "n2")) }},
		{name: "beside one that serves", build: func(c *ct.Cluster) { floorOfOne(c, firstStarts(c, "n1 n2")) }, want: []string{said}},
		{name: "a budget makes the drain wait for it", build: func(c *ct.Cluster) { floorOfOne(c, firstStarts(c, "n2 n1")) }, want: []string{said}},
		{name: "nothing makes the drain wait for it", build: func(c *ct.Cluster) { firstStarts(c, "n2 n1") }, want: []string{"down web no-replica for 0", said}},
		{name: "its image is missing", build: func(c *ct.Cluster) { starting(c.Deployment("web", "n1").Pods[0], "ImagePullBackOff") }},
		{name: "it has been Pending for a day", build: func(c *ct.Cluster) { firstStarts(c, "n1").Pods[0].CreationTimestamp = ct.LongAgo }},
		{name: "it has crashed", build: func(c *ct.Cluster) {
			crashed := corev1.ContainerStatus{LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Error"}}}
			firstStarts(c, "n1").Pods[0].Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{crashed}}
		}},
		{
			name: "a rolling update then removes the old pod",
			build: func(c *ct.Cluster) {
				web := firstStarts(c, "n1 n2")
				web.Deployment.Spec.Replicas = new(int32(1))
				web.Pods[1].OwnerReferences[0].Name = "web-old"
				web.Pods[1].Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "old"
				floorOfOne(c, web)
			},
			want: []string{"blocked web-0 budget-exhausted", said},
		},
	})
	run(t, Lose, []row{
		{name: "its node is lost", build: func(c *ct.Cluster) { firstStarts(c, "n1") }, want: []string{"down web no-replica for 350", said}},
	})
}

// surging adds a Deployment of one replica, web-1, whose old pod web-0 is released.
func surging(c *ct.Cluster, nodes string) *ct.Workload {
	web := c.Deployment("web", nodes)
	web.Deployment.Spec.Replicas = new(int32(1))
	old := web.Pods[0]
	delete(old.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	old.Labels[state.ReleasedLabel] = "true"
	old.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(web.Deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	starting(web.Pods[1], "ContainerCreating")
	return web
}

func TestAReleasedPodServesAndIsNotReplaced(t *testing.T) {
	const said = "warning web-1 still-starting"
	run(t, Drain, []row{
		{name: "a budget keeps it until the new pod is Ready", build: func(c *ct.Cluster) { floorOfOne(c, surging(c, "n1 n2")) }, want: []string{said}},
		{name: "with no budget", build: func(c *ct.Cluster) { surging(c, "n1 n2") }, want: []string{"down web no-replica for 0", said}},
		{
			name:  "the new pod cannot start",
			build: func(c *ct.Cluster) { starting(surging(c, "n1 n2").Pods[1], "ImagePullBackOff") },
			want:  []string{"down web no-replica for good"},
		},
		{name: "and that one is drained", build: func(c *ct.Cluster) { starting(surging(c, "n2 n1").Pods[1], "ImagePullBackOff") }},
		{name: "it is gone once the new pod is Ready", build: func(c *ct.Cluster) { surging(c, "n2 n1") }, want: []string{"down web no-replica for 0", said}},
	})
}
