//go:build unix

package faults_test

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/kubelet"
)

// watchReplicas checks at each change to a pod what the judge cannot, where strategies are mixed: that a
// surge never overlaps an eviction, and that a workload that surges is never short. The first breach ends it.
func (w world) watchReplicas(workloads []cluster.Workload) (stop func()) {
	w.T.Helper()
	client := w.Client().CoreV1().Pods(metav1.NamespaceSystem)
	list, err := client.List(w.Ctx, metav1.ListOptions{})
	w.Must(err)
	pods := map[types.UID]*corev1.Pod{}
	for _, pod := range list.Items {
		pods[pod.UID] = &pod
	}
	ctx, cancel := context.WithCancel(w.Ctx)
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: client.Watch})
	w.Must(err)

	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for event := range watcher.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				w.T.Errorf("the watch on pods failed: %v", event.Object)
				return
			}
			if pods[pod.UID] = pod; event.Type == watch.Deleted {
				delete(pods, pod.UID)
			}
			if moving, short := inMotion(workloads, pods); len(moving) > 1 || len(short) > 0 {
				w.T.Errorf("after a change to pod %s, %v are moving and %v have too few replicas", pod.Name, moving, short)
				return
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// inMotion names the workloads that miss a replica or have a released pod, and those that miss more than their strategy may take.
func inMotion(workloads []cluster.Workload, pods map[types.UID]*corev1.Pod) (moving, short []string) {
	ready := map[string]int{}
	var released []string
	for _, pod := range pods {
		app := pod.Labels[cluster.AppLabel]
		if pod.DeletionTimestamp == nil && kubelet.Ready(pod) {
			ready[app]++
		}
		if pod.DeletionTimestamp == nil && metav1.HasLabel(pod.ObjectMeta, judge.ReleasedLabel) {
			released = append(released, app)
		}
	}
	for _, workload := range workloads {
		missing := replicas(workload) - ready[workload.Name]
		if missing > 0 || slices.Contains(released, workload.Name) {
			moving = append(moving, workload.Name)
		}
		surges := workload.Kind != cluster.StatefulSet && workload.Annotations[strategyKey] != "evict"
		if missing > 1 || missing > 0 && surges {
			short = append(short, workload.Name)
		}
	}
	return moving, short
}
