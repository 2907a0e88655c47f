package apitest

import (
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// Request is a request to the server, in the terms of RBAC.
type Request struct {
	// Verb is get, list, watch, create, update, patch or delete.
	Verb string
	// Resource includes any subresource, as in pods/eviction. It is empty for discovery.
	Resource        string
	Namespace, Name string
	DryRun          bool
	Body            string
	Options         metav1.ListOptions

	// api is empty for a request about the server itself.
	api    schema.GroupVersion
	labels labels.Selector
	fields fields.Selector
}

// Match picks requests.
type Match func(Request) bool

// Any matches every request.
func Any(Request) bool { return true }

// Is matches one verb on one resource.
func Is(verb, resource string) Match {
	return func(r Request) bool { return r.Verb == verb && r.Resource == resource }
}

// About matches every request for a resource.
func About(resource string) Match { return func(r Request) bool { return r.Resource == resource } }

// With narrows a Match to the requests whose body contains a text.
func (m Match) With(text string) Match {
	return func(r Request) bool { return m(r) && strings.Contains(r.Body, text) }
}

// The requests of a move. AsksToEvict includes dry runs.
var (
	AsksToEvict  = Is("create", "pods/eviction")
	PatchesPods  = Is("patch", "pods")
	PatchesNodes = Is("patch", "nodes")
)

// Evicts matches the evictions that are no dry run.
func Evicts(r Request) bool { return AsksToEvict(r) && !r.DryRun }

// Writes matches the requests that would change an object.
func Writes(r Request) bool {
	reads := r.Verb == "get" || r.Verb == "list" || r.Verb == "watch" || r.Resource == accessReviews
	return !reads && !r.DryRun
}

func parseRequest(raw *http.Request) (Request, error) {
	var r Request
	r.parsePath(raw.URL.Path)
	if raw.Body != nil {
		body, err := io.ReadAll(raw.Body)
		if err != nil {
			return r, err
		}
		r.Body = string(body)
	}
	// An eviction has its options in the body.
	r.DryRun = raw.URL.Query().Has("dryRun") || r.Resource == evictions && strings.Contains(r.Body, `"dryRun"`)

	err := scheme.ParameterCodec.DecodeParameters(raw.URL.Query(), corev1.SchemeGroupVersion, &r.Options)
	if err != nil {
		return r, err
	}
	r.Verb = r.verbOf(raw.Method)
	r.labels, err = labels.Parse(r.Options.LabelSelector)
	if err != nil {
		return r, err
	}
	r.fields, err = fields.ParseSelector(r.Options.FieldSelector)
	return r, err
}

// parsePath reads /api/VERSION or /apis/GROUP/VERSION, and then [/namespaces/NAMESPACE]/RESOURCE[/NAME[/SUBRESOURCE]].
func (r *Request) parsePath(path string) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) >= 2:
		r.api = schema.GroupVersion{Version: parts[1]}
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) >= 3:
		r.api = schema.GroupVersion{Group: parts[1], Version: parts[2]}
		parts = parts[3:]
	default:
		return
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		r.Namespace = parts[1]
		parts = parts[2:]
	}
	if len(parts) > 0 {
		r.Resource = parts[0]
	}
	if len(parts) > 1 {
		r.Name = parts[1]
	}
	if len(parts) > 2 {
		r.Resource += "/" + parts[2]
	}
}

func (r *Request) verbOf(method string) string {
	switch {
	case method == http.MethodPost:
		return "create"
	case method == http.MethodPut:
		return "update"
	case method == http.MethodGet && r.Options.Watch:
		return "watch"
	case method == http.MethodGet && r.Resource != "" && r.Name == "":
		return "list"
	default:
		return strings.ToLower(method)
	}
}

func (r *Request) key() cluster.Key { return cluster.Key{Namespace: r.Namespace, Name: r.Name} }

// selects reports whether a list or a watch includes an object.
func (r *Request) selects(object cluster.Object) bool {
	values := fields.Set{"metadata.name": object.GetName(), "metadata.namespace": object.GetNamespace()}
	if pod, isPod := object.(*corev1.Pod); isPod {
		values["spec.nodeName"] = pod.Spec.NodeName
	}
	inNamespace := r.Namespace == "" || r.Namespace == object.GetNamespace()
	return inNamespace && r.labels.Matches(labels.Set(object.GetLabels())) && r.fields.Matches(values)
}
