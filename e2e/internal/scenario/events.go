package scenario

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/kubelet"
)

// Scale sets a workload's replicas.
func (w *World) Scale(workload cluster.Workload, replicas int) {
	w.T.Helper()
	w.Patch(workload.Object(), fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
}

// RollOut gives a workload's template the label version=2.
func (w *World) RollOut(workload cluster.Workload) {
	w.T.Helper()
	w.Patch(workload.Object(), `{"spec":{"template":{"metadata":{"labels":{"version":"2"}}}}}`)
}

// RollOutBroken starts a rollout of which no pod becomes Ready.
func (w *World) RollOutBroken(workload cluster.Workload) {
	w.T.Helper()
	w.Patch(workload.Object(), fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{%q:"true"}}}}}`, kubelet.NeverReady))
}

// Crash makes a pod unready for good. It does nothing to one that is gone.
func (w *World) Crash(pod *corev1.Pod) {
	w.T.Helper()
	pods := w.Client().CoreV1().Pods(pod.Namespace)
	w.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current, err := pods.Get(w.Ctx, pod.Name, metav1.GetOptions{})
		if err == nil {
			_, err = pods.UpdateStatus(w.Ctx, kubelet.Running(current, false, time.Now()), metav1.UpdateOptions{})
		}
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}))
}

// LoseNode does to a node and a workload's pods on it what the node lifecycle controller does when the node stops answering.
func (w *World) LoseNode(name string, workload cluster.Workload) {
	w.T.Helper()
	nodes := w.Client().CoreV1().Nodes()
	w.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(w.Ctx, w.NodeName(name), metav1.GetOptions{})
		if err != nil {
			return err
		}
		cluster.Dead(node)
		_, err = nodes.Update(w.Ctx, node, metav1.UpdateOptions{})
		return err
	}))
	_, err := nodes.PatchStatus(w.Ctx, w.NodeName(name), []byte(`{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`))
	w.Must(err)
	for _, pod := range w.Pods(workload) {
		if pod.Spec.NodeName == w.NodeName(name) {
			w.Crash(&pod)
		}
	}
}

// Released returns the workload's pod that a surge has released, or nil.
func (w *World) Released(workload cluster.Workload) *corev1.Pod {
	w.T.Helper()
	for _, pod := range w.Pods(workload) {
		if metav1.HasLabel(pod.ObjectMeta, judge.ReleasedLabel) {
			return &pod
		}
	}
	return nil
}

// AwaitPods waits until a workload has that many pods, Ready or not, and none is released.
func (w *World) AwaitPods(workload cluster.Workload, want int) {
	w.T.Helper()
	w.Eventually(func() error {
		if got := len(w.Pods(workload)); got != want || w.Released(workload) != nil {
			return fmt.Errorf("%s has %d pods, want %d and none released", workload, got, want)
		}
		return nil
	})
}
