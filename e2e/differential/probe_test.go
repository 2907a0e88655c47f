package differential_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/respread"
)

// prediction is respread's choice of a victim, and its verdict on each node.
type prediction struct {
	Pod, From string
	Nodes     []struct {
		Node, Reason, Message string
		Fits                  bool
	}
}

func (l *lab) predict(t *testing.T, w workload) prediction {
	t.Helper()
	command := respread.Command{Kubeconfig: l.Kubeconfig(controlplane.Respread), State: filepath.Join(l.Dir, "history.db")}
	// replace deletes the pod. A surge would leave it running, which the rules of its replacement can see.
	result, err := command.Run(t.Context(), "plan", w.String(), "--strategy=evict", "-o", "json")
	must(t, err)
	if result.Exit != 0 {
		t.Fatalf("plan %s: exit %d\n%s", w, result.Exit, result.Log)
	}
	var p prediction
	must(t, json.Unmarshal([]byte(result.Stdout), &p))
	return p
}

// answer is what the scheduler made of a replacement.
type answer struct {
	pod     *corev1.Pod
	passed  []string
	message string
}

const bypassed = "the pod was created on its node"

// replace deletes the victim, and has the scheduler judge the pod that the controller then makes.
func (l *lab) replace(t *testing.T, w workload, victim string) answer {
	t.Helper()
	ctx, pods := t.Context(), l.Client.CoreV1().Pods(w.Namespace)
	before, err := l.podsOf(ctx, w)
	must(t, err)
	var options metav1.DeleteOptions
	if w.Kind == cluster.StatefulSet {
		options.GracePeriodSeconds = new(int64(0))
	}
	must(t, pods.Delete(ctx, victim, options))

	var a answer
	must(t, cluster.Eventually(ctx, func() error {
		now, err := l.podsOf(ctx, w)
		for _, pod := range now {
			if !slices.ContainsFunc(before, func(old corev1.Pod) bool { return old.UID == pod.UID }) {
				a.pod = &pod
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("%s has no replacement", victim))
	}))
	if a.pod.Spec.NodeName != "" {
		a.message = bypassed
		return a
	}

	l.awaitPodCache(t)
	must(t, l.ungate(ctx, a.pod))
	// The scheduler writes this after it has asked the extender, which it does not if no node passes.
	must(t, cluster.Eventually(ctx, func() error {
		pod, err := pods.Get(ctx, a.pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
				a.message = condition.Message
				return nil
			}
		}
		return fmt.Errorf("the scheduler has not refused %s: %v", pod.Name, pod.Status.Conditions)
	}))
	a.passed = l.extender.passedFor(a.pod)
	return a
}

// marker names a node outside every topology, its only label, and the pod on it.
const marker = "marker"

func markerPod() *corev1.Pod {
	pod := podOf(metav1.NamespaceDefault, marker, cluster.Template(marker, image))
	pod.Spec.NodeName = marker
	return pod
}

func markerObjects() []cluster.Object {
	node := cluster.Node(marker)
	node.Labels = map[string]string{marker: marker}
	return []cluster.Object{node, markerPod()}
}

// awaitPodCache returns once the scheduler has seen every change to a bound pod so far. It
// relabels the marker, and waits until a pod with an affinity to the new label passes the filters.
func (l *lab) awaitPodCache(t *testing.T) {
	t.Helper()
	l.barriers++
	ctx, label := t.Context(), fmt.Sprint("barrier-", l.barriers)
	must(t, l.patchPod(ctx, markerPod(), fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, cluster.AppLabel, label)))
	follower := podOf(metav1.NamespaceDefault, label, cluster.Template("follower", image, cluster.Near(cluster.Term(label, marker))))
	pods := l.Client.CoreV1().Pods(follower.Namespace)
	follower, err := pods.Create(ctx, follower, metav1.CreateOptions{})
	must(t, err)
	must(t, cluster.Eventually(ctx, func() error {
		if len(l.extender.passedFor(follower)) == 0 {
			return errors.New("the scheduler has not seen the marker")
		}
		return nil
	}))
	must(t, pods.Delete(ctx, follower.Name, metav1.DeleteOptions{}))
}
