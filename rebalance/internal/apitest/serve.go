package apitest

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/version"

	"github.com/respread/respread/rebalance/internal/cluster"
)

const (
	evictions     = "pods/eviction"
	accessReviews = "selfsubjectaccessreviews"
)

var success = metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess}

// serve answers any request but a watch or an access review, in JSON.
func (s *Server) serve(r Request) ([]byte, error) {
	if r.api.Empty() {
		return json.Marshal(version.Info{GitVersion: "v1.35.0"})
	}
	if r.Resource == "" {
		return s.discover(r.api)
	}
	c, err := s.collectionFor(r)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Resource == evictions || r.Verb == "patch" {
		defer s.runControllers()
	}
	switch {
	case r.Resource == evictions:
		return s.evict(c, r)
	case r.Verb == "list":
		return s.list(c, r)
	case r.Verb == "create":
		return s.create(c, r)
	}
	stored, err := c.get(r.key())
	if err != nil {
		return nil, err
	}
	switch r.Verb {
	case "get":
		return json.Marshal(stored)
	case "update":
		return s.replace(c, r, stored, []byte(r.Body))
	case "patch":
		return s.patch(c, r, stored)
	default:
		return nil, apierrors.NewMethodNotSupported(c.groupResource(), r.Verb)
	}
}

func (s *Server) collectionFor(r Request) (*collection, error) {
	resource, _, _ := strings.Cut(r.Resource, "/")
	c := s.collectionAt(r.api, resource)
	if c == nil {
		return nil, apierrors.NewNotFound(r.api.WithResource(resource).GroupResource(), r.Name)
	}
	return c, nil
}

func (s *Server) discover(api schema.GroupVersion) ([]byte, error) {
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: api.String()}
	for _, c := range s.collections {
		if c.kind.GroupVersion() == api {
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: c.resource, Kind: c.kind.Kind})
		}
	}
	if len(list.APIResources) == 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: api.Group}, api.Version)
	}
	if api == corev1.SchemeGroupVersion {
		list.APIResources = append(list.APIResources, metav1.APIResource{Name: evictions, Group: policyv1.GroupName, Version: "v1", Kind: "Eviction"})
	}
	return json.Marshal(list)
}

// list gives one page, whatever the limit, as the API allows.
func (s *Server) list(c *collection, r Request) ([]byte, error) {
	var list struct {
		metav1.TypeMeta
		Metadata metav1.ListMeta  `json:"metadata"`
		Items    []cluster.Object `json:"items"`
	}
	list.SetGroupVersionKind(c.kind.GroupVersion().WithKind(c.kind.Kind + "List"))
	list.Metadata.ResourceVersion = strconv.Itoa(s.version)
	for _, object := range c.sorted() {
		if r.selects(object) {
			list.Items = append(list.Items, object)
		}
	}
	return json.Marshal(list)
}

func (s *Server) create(c *collection, r Request) ([]byte, error) {
	object, err := c.decode([]byte(r.Body))
	if err != nil {
		return nil, err
	}
	object.SetNamespace(r.Namespace)
	if c.objects[cluster.KeyOf(object)] != nil {
		return nil, apierrors.NewAlreadyExists(c.groupResource(), object.GetName())
	}
	return s.commit(r, object)
}

// patch takes every patch for a strategic one. For the fields of a node that respread patches, that is a merge patch too.
func (s *Server) patch(c *collection, r Request, stored cluster.Object) ([]byte, error) {
	before, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	after, err := strategicpatch.StrategicMergePatch(before, []byte(r.Body), stored)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return s.replace(c, r, stored, after)
}

func (s *Server) replace(c *collection, r Request, stored cluster.Object, text []byte) ([]byte, error) {
	object, err := c.decode(text)
	if err != nil {
		return nil, err
	}
	if object.GetResourceVersion() != stored.GetResourceVersion() || object.GetUID() != stored.GetUID() {
		return nil, apierrors.NewConflict(c.groupResource(), r.Name, errors.New("the object has been modified"))
	}
	return s.commit(r, object)
}

func (s *Server) commit(r Request, object cluster.Object) ([]byte, error) {
	if !r.DryRun {
		s.store(object)
	}
	return json.Marshal(object)
}

// evict asks no PodDisruptionBudget. A test that wants a refusal injects one.
func (s *Server) evict(pods *collection, r Request) ([]byte, error) {
	var eviction policyv1.Eviction
	if err := json.Unmarshal([]byte(r.Body), &eviction); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	pod, err := pods.get(r.key())
	if err != nil {
		return nil, err
	}
	if options := eviction.DeleteOptions; options != nil && options.Preconditions != nil {
		if uid := options.Preconditions.UID; uid != nil && *uid != pod.GetUID() {
			return nil, apierrors.NewConflict(pods.groupResource(), r.Name, errors.New("the pod has another UID"))
		}
	}
	if !r.DryRun {
		s.terminate(copyOf(pod).(*corev1.Pod))
	}
	return json.Marshal(success)
}

// reviewAccess allows whatever is not forbidden.
func reviewAccess(r Request, forbidden func(Request) bool) ([]byte, error) {
	var review authorizationv1.SelfSubjectAccessReview
	if err := json.Unmarshal([]byte(r.Body), &review); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	asked := review.Spec.ResourceAttributes
	resource := strings.TrimSuffix(asked.Resource+"/"+asked.Subresource, "/")
	review.Status.Allowed = !forbidden(Request{Verb: asked.Verb, Resource: resource, Namespace: asked.Namespace, Name: asked.Name})
	return json.Marshal(review)
}
