// Package judge says what respread did, from the audit log and a watch on pods, never from its own output.
package judge

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	informers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/kubelet"
)

// The marks that respread puts on nodes and pods during a move.
const (
	SteerTaint    = "respread.io/steer"
	SteerGate     = "respread.io/steer"
	ReleasedLabel = "respread.io/released"
)

// CostMark is the annotation that goes with each deletion cost of respread's.
const CostMark = "respread.io/deletion-cost"

// GatePath is where the API server has the object that makes admission gate new pods.
const GatePath = "/apis/respread.io/v1/gates/respread"

// Gated reports whether a pod has respread's scheduling gate.
func Gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: SteerGate})
}

// Judge follows every pod that has cluster.AppLabel.
type Judge struct {
	client kubernetes.Interface
	nodes  map[string]corev1.Node
	stop   context.CancelFunc

	mu   sync.Mutex
	pods []*sighting // in order of creation
	byID map[types.UID]*sighting
	// ready counts each app's serving pods at the start. It is nil until the watch has caught up.
	ready                  map[app]int
	mostDown, mostReleased int
}

type app struct{ namespace, name string }

// sighting is the last that was seen of a pod.
type sighting struct {
	pod                           *corev1.Pod
	original, gone, unschedulable bool
}

func (s *sighting) leaving() bool { return s.gone || s.pod.DeletionTimestamp != nil }

// Start takes the cluster as it is now as the baseline, and watches until Stop.
func Start(ctx context.Context, client kubernetes.Interface) (*Judge, error) {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	j := &Judge{client: client, nodes: map[string]corev1.Node{}, byID: map[types.UID]*sighting{}}
	for _, node := range nodes.Items {
		j.nodes[node.Name] = node
	}
	informer := informers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil,
		func(options *metav1.ListOptions) { options.LabelSelector = cluster.AppLabel })
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { j.see(pod.(*corev1.Pod), false) },
		UpdateFunc: func(_, pod any) { j.see(pod.(*corev1.Pod), false) },
		DeleteFunc: func(pod any) {
			if missed, ok := pod.(cache.DeletedFinalStateUnknown); ok {
				pod = missed.Obj
			}
			j.see(pod.(*corev1.Pod), true)
		},
	}); err != nil {
		return nil, err
	}
	var life context.Context
	life, j.stop = context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	go informer.RunWithContext(life)
	if err := j.catchUp(ctx); err != nil {
		j.Stop()
		return nil, err
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	for _, s := range j.pods {
		s.original, s.unschedulable = !s.leaving(), false
	}
	j.ready, _ = j.count()
	return j, nil
}

// Stop ends the watch.
func (j *Judge) Stop() { j.stop() }

func (j *Judge) see(pod *corev1.Pod, gone bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.byID[pod.UID]
	if s == nil {
		s = &sighting{}
		j.byID[pod.UID], j.pods = s, append(j.pods, s)
	}
	s.pod, s.gone = pod, gone
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			s.unschedulable = true
		}
	}
	if j.ready == nil {
		return
	}
	ready, released := j.count()
	down := 0
	for app, before := range j.ready {
		down += max(0, before-ready[app])
	}
	j.mostDown, j.mostReleased = max(j.mostDown, down), max(j.mostReleased, released)
}

func (j *Judge) count() (ready map[app]int, released int) {
	ready = map[app]int{}
	for _, s := range j.pods {
		if s.leaving() {
			continue
		}
		if kubelet.Ready(s.pod) {
			ready[app{s.pod.Namespace, s.pod.Labels[cluster.AppLabel]}]++
		}
		if metav1.HasLabel(s.pod.ObjectMeta, ReleasedLabel) {
			released++
		}
	}
	return ready, released
}

// catchUp waits until the watch has shown all that a list shows now.
func (j *Judge) catchUp(ctx context.Context) error {
	list, err := j.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: cluster.AppLabel})
	if err != nil {
		return err
	}
	older := func(a, b string) bool {
		order, _ := resourceversion.CompareResourceVersion(a, b) // both come from the server
		return order < 0
	}
	return cluster.Eventually(ctx, func() error {
		j.mu.Lock()
		defer j.mu.Unlock()
		listed := map[types.UID]bool{}
		for _, pod := range list.Items {
			listed[pod.UID] = true
			if s := j.byID[pod.UID]; s == nil || !s.gone && older(s.pod.ResourceVersion, pod.ResourceVersion) {
				return fmt.Errorf("the watch lags on pod %s", pod.Name)
			}
		}
		for uid, s := range j.byID {
			if !listed[uid] && !s.gone && !older(list.ResourceVersion, s.pod.ResourceVersion) {
				return fmt.Errorf("the watch has not seen pod %s go", s.pod.Name)
			}
		}
		return nil
	})
}
