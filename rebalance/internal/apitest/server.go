// Package apitest is a Kubernetes API server for tests that run in a testing/synctest bubble, where hours
// of timers take a moment. It stores objects, serves lists and watches, and lets a test break any request.
//
// It plays just enough of a cluster for a move to run its course (workloads.go). It has no admission and no
// PodDisruptionBudget logic, and its scheduler is a stand-in: tests of those belong on the real control plane.
package apitest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/clustertest"
)

// Server is one cluster. Its methods are safe for concurrent use, and may be called from a hook.
type Server struct {
	// collections is never changed after New. mu guards all that is in them, and the fields below.
	collections []*collection

	mu      sync.Mutex
	version int
	// neverReady holds the values of the label app whose new pods do not become Ready.
	neverReady map[string]bool
	// forcedNode, unless empty, is where every new pod is bound.
	forcedNode string
}

// New returns a server that has a cluster's objects. Call it first in the bubble: it moves the clock on to clustertest.Now.
func New(c *clustertest.Cluster) *Server {
	time.Sleep(time.Until(clustertest.Now))
	s := &Server{collections: newCollections(), neverReady: map[string]bool{}}
	s.Put(
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "default"}},
	)
	s.Put(c.Objects...)
	return s
}

// Put creates or replaces objects, as somebody other than respread would.
func (s *Server) Put(objects ...cluster.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range objects {
		s.store(copyOf(object))
	}
	s.runControllers()
}

// Delete removes an object at once.
func (s *Server) Delete(object cluster.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(object)
	s.runControllers()
}

// List returns copies of all objects of a built-in kind, such as *corev1.Pod, sorted by namespace and name.
func List[T cluster.Object](s *Server) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return listLocked[T](s)
}

func listLocked[T cluster.Object](s *Server) []T {
	var none T
	var objects []T
	for _, object := range s.collectionOf(none).sorted() {
		objects = append(objects, copyOf(object).(T))
	}
	return objects
}

func copyOf(object cluster.Object) cluster.Object { return object.DeepCopyObject().(cluster.Object) }

// store takes an object over, gives it what the API server would, and tells the watches.
func (s *Server) store(object cluster.Object) {
	c := s.collectionOf(object)
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	object.GetObjectKind().SetGroupVersionKind(c.kind)
	if object.GetName() == "" {
		object.SetName(fmt.Sprintf("%s%05d", object.GetGenerateName(), s.version))
	}
	if object.GetUID() == "" {
		object.SetUID(types.UID(fmt.Sprint("uid-", s.version)))
	}
	if object.GetCreationTimestamp().Time.IsZero() {
		object.SetCreationTimestamp(metav1.Now())
	}

	key := cluster.KeyOf(object)
	event := watch.Modified
	if c.objects[key] == nil {
		event = watch.Added
	}
	c.objects[key] = object
	c.announce(change{event: event, object: object, version: s.version})
}

func (s *Server) remove(object cluster.Object) {
	c := s.collectionOf(object)
	stored := c.objects[cluster.KeyOf(object)]
	if stored == nil {
		return
	}
	delete(c.objects, cluster.KeyOf(object))
	s.version++
	last := copyOf(stored)
	last.SetResourceVersion(strconv.Itoa(s.version))
	c.announce(change{event: watch.Deleted, object: last, version: s.version})
}

func (c *collection) get(key cluster.Key) (cluster.Object, error) {
	object := c.objects[key]
	if object == nil {
		return nil, apierrors.NewNotFound(c.groupResource(), key.Name)
	}
	return object, nil
}

func (c *collection) sorted() []cluster.Object {
	var objects []cluster.Object
	for _, key := range slices.SortedFunc(maps.Keys(c.objects), cluster.Key.Compare) {
		objects = append(objects, c.objects[key])
	}
	return objects
}
