package apitest

import (
	"encoding/json"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// collection is the objects of one kind. A stored object is replaced, and never changed.
type collection struct {
	kind      schema.GroupVersionKind
	resource  string
	newObject func() cluster.Object
	goType    reflect.Type
	objects   map[cluster.Key]cluster.Object
	// changes has every change so far, so that a watch can start from any version.
	changes []change
	// changed is closed and replaced to wake the watches.
	changed chan struct{}
}

type change struct {
	event   watch.EventType
	object  cluster.Object
	version int
}

// newCollections has one for each kind that respread reads or writes.
func newCollections() []*collection {
	var collections []*collection
	add := func(kind schema.GroupVersionKind, resource string, newObject func() cluster.Object) {
		collections = append(collections, &collection{
			kind:      kind,
			resource:  resource,
			newObject: newObject,
			goType:    reflect.TypeOf(newObject()),
			objects:   map[cluster.Key]cluster.Object{},
			changed:   make(chan struct{}),
		})
	}
	for _, kind := range cluster.AllKinds {
		add(kind.GroupVersion().WithKind(kind.Name), kind.Resource, kind.New)
	}
	add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), "configmaps", func() cluster.Object { return &corev1.ConfigMap{} })
	add(corev1.SchemeGroupVersion.WithKind("Event"), "events", func() cluster.Object { return &corev1.Event{} })
	return collections
}

func (c *collection) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: c.kind.Group, Resource: c.resource}
}

func (c *collection) announce(news change) {
	c.changes = append(c.changes, news)
	c.wakeWatches()
}

func (c *collection) wakeWatches() {
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *collection) decode(text []byte) (cluster.Object, error) {
	object := c.newObject()
	if err := json.Unmarshal(text, object); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return object, nil
}

// collectionAt returns nil if the server has no such resource.
func (s *Server) collectionAt(version schema.GroupVersion, resource string) *collection {
	for _, c := range s.collections {
		if c.kind.GroupVersion() == version && c.resource == resource {
			return c
		}
	}
	return nil
}

// collectionOf goes by the Go type alone, so the object may be a nil pointer.
func (s *Server) collectionOf(object cluster.Object) *collection {
	for _, c := range s.collections {
		if c.goType == reflect.TypeOf(object) {
			return c
		}
	}
	panic(fmt.Sprintf("the server has no objects of type %T", object))
}
