//go:build kind

package kind_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/respread/respread/e2e/internal/cluster"
)

const serverPort = 8080

func twoZones() []*corev1.Node { return cluster.Nodes(2, cluster.Node("n3", cluster.InZone("b"))) }

// probed makes a pod Ready only once it answers.
var probed = cluster.Spec(func(spec *corev1.PodSpec) {
	spec.Containers[0].ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(serverPort)}},
		PeriodSeconds: 1, TimeoutSeconds: 5,
	}
})

// draining keeps a pod serving until every node has dropped it from its Service, as any server that loses no request must.
var draining = cluster.Spec(func(spec *corev1.PodSpec) {
	spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}}
})

// tally is how a client's calls went.
type tally struct {
	Answers  map[string]int
	Failures []string
	// LongestWait is the age of the oldest call that has not ended.
	LongestWait time.Duration
}

// startClient has a pod on the control plane keep calling the workload through a Service.
// The function that it returns gives the tally since it was last called.
func (w world) startClient(workload cluster.Workload) func() (tally, error) {
	w.T.Helper()
	w.Create(&corev1.Service{ObjectMeta: workload.Meta(), Spec: corev1.ServiceSpec{
		Selector: cluster.Selector(workload.Name).MatchLabels, Ports: []corev1.ServicePort{{Port: serverPort}},
	}})
	service, err := w.Client().CoreV1().Services(workload.Meta().Namespace).Get(w.Ctx, workload.Name, metav1.GetOptions{})
	w.Must(err)
	return w.startCalling(workload.Name+"-client", fmt.Sprintf("http://%s:%d", service.Spec.ClusterIP, serverPort))
}

// startCalling is startClient for any URL, or for dns:NAME.
func (w world) startCalling(podName, target string) func() (tally, error) {
	w.T.Helper()
	template := cluster.Template("client", w.Image(), cluster.Tolerates(corev1.TaintEffectNoSchedule))
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName = metav1.NamespaceDefault, podName, w.NodeName(controlPlane)
	pod.Spec.Containers[0].Args = []string{target}
	w.Create(pod)
	return func() (calls tally, err error) {
		body, err := w.get(pod, "/tally")
		if err != nil {
			return tally{}, err
		}
		err = json.Unmarshal(body, &calls)
		return calls, err
	}
}

func (w world) get(pod *corev1.Pod, path string) ([]byte, error) {
	return w.Client().CoreV1().Pods(pod.Namespace).ProxyGet("http", pod.Name, fmt.Sprint(serverPort), path, nil).DoRaw(w.Ctx)
}

// awaitAnswers waits for a stretch of calls in which each of the pods, and no other, answers, and none fails.
func (w world) awaitAnswers(calls func() (tally, error), pods []corev1.Pod) {
	w.T.Helper()
	const stretch = 50
	var want []string
	for _, pod := range pods {
		want = append(want, pod.Name)
	}
	answers, count := map[string]bool{}, 0
	w.Eventually(func() error {
		latest, err := calls()
		if err != nil || len(latest.Failures) > 0 {
			answers, count = map[string]bool{}, 0
			return errors.Join(err, fmt.Errorf("calls fail: %v", latest.Failures))
		}
		for pod, n := range latest.Answers {
			answers[pod], count = true, count+n
		}
		if got := slices.Sorted(maps.Keys(answers)); count < stretch || !slices.Equal(got, want) {
			return fmt.Errorf("%v answered %d calls, want %v", got, count, want)
		}
		// A call from before the Service had its rules hangs, and would fail in the middle of the test.
		if latest.LongestWait > 500*time.Millisecond {
			return fmt.Errorf("a call has hung for %s", latest.LongestWait)
		}
		return nil
	})
}

// stickMove stacks a StatefulSet whose pods cannot finish leaving, and waits until one is evicted.
// The move then stays in flight, with its taints on, until the function that it returns is called.
func (w world) stickMove(workload cluster.Workload) (unstick func()) {
	w.T.Helper()
	var pods []corev1.Pod
	setFinalizers := func(list string) {
		for _, pod := range pods {
			// Also called when the test has ended, and with it its context.
			err := cluster.MergePatch(context.Background(), w.Client(), &pod, `{"metadata": {"finalizers": `+list+`}}`)
			if !apierrors.IsNotFound(err) {
				w.Must(err)
			}
		}
	}
	unstick = func() { setFinalizers("null") }
	w.T.Cleanup(unstick)
	w.arrange(func() {
		w.Build(twoZones(), workload)
		pods = w.Pods(workload)
		setFinalizers(`["e2e.respread.io/stuck"]`)
	})
	w.Eventually(func() error {
		if len(w.Pods(workload)) == len(pods) {
			return errors.New("no pod was evicted")
		}
		return nil
	})
	if len(w.steered()) == 0 {
		w.T.Fatal("no node has the steering taint in mid-move")
	}
	return unstick
}
