// Package kubelet plays the kubelets of all nodes, without containers.
package kubelet

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	// NeverReady is an annotation: a pod that has it runs but does not become Ready.
	NeverReady = "e2e.respread.io/never-ready"
	// DefaultShutdown is how long a pod stays terminating.
	DefaultShutdown = 200 * time.Millisecond

	workers = 4
)

// Kubelet starts each bound pod once and finishes terminating ones, except on a node that is not Ready.
// It leaves a Running pod's status alone, so a test may change that. A node that does not exist yet counts as alive.
type Kubelet struct {
	client kubernetes.Interface
	pods   listers.PodLister
	nodes  listers.NodeLister
	queue  workqueue.TypedRateLimitingInterface[cache.ObjectName]
	stop   func()

	// syncing is shared by the workers. Whoever has it alone knows that no status is on its way.
	syncing sync.RWMutex

	mu          sync.Mutex
	holding     bool
	held        map[types.UID]bool
	startUp     time.Duration
	readyAt     map[types.UID]time.Time
	shutdown    time.Duration
	terminating map[types.UID]time.Time
}

// Start returns a Kubelet that works until Stop. ctx bounds only the start.
func Start(ctx context.Context, client kubernetes.Interface) (*Kubelet, error) {
	factory := informers.NewSharedInformerFactory(client, 0)
	pods, nodes := factory.Core().V1().Pods(), factory.Core().V1().Nodes()
	k := &Kubelet{
		client: client, pods: pods.Lister(), nodes: nodes.Lister(),
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](10*time.Millisecond, time.Second)),
		held: map[types.UID]bool{}, readyAt: map[types.UID]time.Time{}, terminating: map[types.UID]time.Time{}, shutdown: DefaultShutdown,
	}
	enqueue := func(pod any) { k.queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod))) }
	if _, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, UpdateFunc: func(_, pod any) { enqueue(pod) },
	}); err != nil {
		return nil, err
	}

	life, cancel := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	var working sync.WaitGroup
	k.stop = func() {
		cancel()
		k.queue.ShutDown()
		working.Wait()
		factory.Shutdown()
	}
	factory.StartWithContext(life)
	if !cache.WaitForCacheSync(ctx.Done(), pods.Informer().HasSynced, nodes.Informer().HasSynced) {
		k.stop()
		return nil, fmt.Errorf("start the played kubelet: %w", ctx.Err())
	}
	for range workers {
		working.Go(func() { k.work(life) })
	}
	return k, nil
}

// Stop ends the Kubelet's work.
func (k *Kubelet) Stop() { k.stop() }

// Hold keeps the pods that start from now on Running but not Ready, until Release.
func (k *Kubelet) Hold() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.holding = true
}

// Release ends a Hold, and makes the held pods Ready.
func (k *Kubelet) Release() {
	k.mu.Lock()
	k.holding = false
	k.mu.Unlock()
	k.revisit()
}

// SetStartUp sets how long the pods that start from now on are Running before they are Ready.
func (k *Kubelet) SetStartUp(d time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.startUp = d
}

// StallStartUps keeps the pods that are starting from ever being Ready, and with them those that start before the next SetStartUp.
func (k *Kubelet) StallStartUps() {
	const forever = 24 * time.Hour
	k.syncing.Lock()
	defer k.syncing.Unlock()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.startUp = forever
	for pod := range k.readyAt {
		k.readyAt[pod] = time.Now().Add(forever)
	}
}

// SetShutdown sets how long pods stay terminating, those that already are included.
func (k *Kubelet) SetShutdown(d time.Duration) {
	k.mu.Lock()
	k.shutdown = d
	k.mu.Unlock()
	k.revisit()
}

func (k *Kubelet) revisit() {
	pods, _ := k.pods.List(labels.Everything()) // a lister cannot fail
	for _, pod := range pods {
		k.queue.Add(cache.MetaObjectToName(pod))
	}
}

func (k *Kubelet) work(ctx context.Context) {
	for {
		name, closed := k.queue.Get()
		if closed {
			return
		}
		if err := k.sync(ctx, name); err != nil && !apierrors.IsNotFound(err) {
			k.queue.AddRateLimited(name)
		} else {
			k.queue.Forget(name)
		}
		k.queue.Done(name)
	}
}

func (k *Kubelet) sync(ctx context.Context, name cache.ObjectName) error {
	k.syncing.RLock()
	defer k.syncing.RUnlock()
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
	if err != nil || pod.Spec.NodeName == "" {
		return err
	}
	if node, err := k.nodes.Get(pod.Spec.NodeName); err == nil && !alive(node) {
		k.queue.AddAfter(name, time.Second)
		return nil
	}
	pods := k.client.CoreV1().Pods(pod.Namespace)
	if pod.DeletionTimestamp != nil {
		if left := k.shutdownLeft(pod.UID); left > 0 {
			k.queue.AddAfter(name, left)
			return nil
		}
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64), Preconditions: &metav1.Preconditions{UID: &pod.UID},
		})
	}
	if left := k.startUpLeft(pod); left > 0 {
		k.queue.AddAfter(name, left)
	}
	if ready, due := k.statusDue(pod); due {
		_, err = pods.UpdateStatus(ctx, Running(pod, ready, time.Now()), metav1.UpdateOptions{})
	}
	return err
}

// startUpLeft begins the start-up of a pod that is Pending, unless it has begun.
func (k *Kubelet) startUpLeft(pod *corev1.Pod) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, begun := k.readyAt[pod.UID]; !begun && pod.Status.Phase == corev1.PodPending {
		k.readyAt[pod.UID] = time.Now().Add(k.startUp)
	}
	return time.Until(k.readyAt[pod.UID])
}

func (k *Kubelet) shutdownLeft(pod types.UID) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, seen := k.terminating[pod]; !seen {
		k.terminating[pod] = time.Now()
	}
	return k.shutdown - time.Since(k.terminating[pod])
}

// statusDue reports whether the pod needs a new status, and whether that is Ready.
func (k *Kubelet) statusDue(pod *corev1.Pod) (ready, due bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	pending := pod.Status.Phase == corev1.PodPending
	mustWait := k.holding || time.Now().Before(k.readyAt[pod.UID])
	switch {
	case metav1.HasAnnotation(pod.ObjectMeta, NeverReady):
		return false, pending
	case Ready(pod):
		delete(k.held, pod.UID)
		delete(k.readyAt, pod.UID)
		return true, false
	case pending && mustWait:
		k.held[pod.UID] = true
		return false, true
	default:
		return true, pending || k.held[pod.UID] && !mustWait
	}
}

func alive(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}
