package drains_test

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/respread/respread/e2e/internal/cluster"
)

// outages follows every change of a pod, and so finds the shortest time in which an app has none that serves.
type outages struct {
	mu sync.Mutex
	// serving gives the app of each pod that serves.
	serving map[types.UID]string
	down    sets.Set[string]
}

func (d *drain) watchOutages() *outages {
	o := &outages{serving: map[types.UID]string{}, down: sets.New[string]()}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(d.Client().CoreV1().RESTClient(), "pods", metav1.NamespaceSystem, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { o.see(pod, true) },
			UpdateFunc: func(_, pod any) { o.see(pod, true) },
			DeleteFunc: func(pod any) { o.see(pod, false) },
		},
	})
	ctx, stop := context.WithCancel(d.Ctx)
	d.T.Cleanup(stop)
	go informer.RunWithContext(ctx)
	d.Eventually(func() error { return o.catchUpWith(d.pods) })
	return o
}

func (o *outages) see(object any, exists bool) {
	if missed, wasMissed := object.(cache.DeletedFinalStateUnknown); wasMissed {
		object = missed.Obj
	}
	pod := object.(*corev1.Pod)
	app := pod.Labels[cluster.AppLabel]
	o.mu.Lock()
	defer o.mu.Unlock()
	if exists && serves(pod) {
		o.serving[pod.UID] = app
		return
	}
	_, served := o.serving[pod.UID]
	delete(o.serving, pod.UID)
	if served && !belongsToJob(pod) && !o.isServed(app) {
		o.down.Insert(app)
	}
}

func (o *outages) isServed(app string) bool {
	for _, other := range o.serving {
		if other == app {
			return true
		}
	}
	return false
}

// catchUpWith returns nil once the watch shows the same pods serving as a list does.
func (o *outages) catchUpWith(pods []corev1.Pod) error {
	listed := sets.New[types.UID]()
	for _, pod := range pods {
		if serves(&pod) {
			listed.Insert(pod.UID)
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !listed.Equal(sets.KeySet(o.serving)) {
		return errors.New("the watch of pods is behind")
	}
	return nil
}

// wentDown returns the apps that have had an outage, sorted.
func (o *outages) wentDown() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return sets.List(o.down)
}
