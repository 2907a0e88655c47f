package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/respread/respread/e2e/internal/judge"
)

// Act is a write that is part of a move.
type Act string

// The acts, besides those that Writing names.
const (
	Taint   Act = "taint"
	Untaint Act = "untaint"
	Evict   Act = "evict"
	Release Act = "release"
	Undo    Act = "undo"
	// SwitchOn and SwitchOff write the Gate, and the other two a gated pod.
	SwitchOn  Act = "switch-on"
	SwitchOff Act = "switch-off"
	Nominate  Act = "nominate"
	Ungate    Act = "ungate"
	// WritingEnd is a write of a journal that has ended moves and none in flight.
	WritingEnd Act = "write-end"
)

// Writing is the write of a journal whose move in flight has reached a step.
func Writing(step string) Act { return Act("write-" + step) }

// Request is what a call asks for. Verb and Resource are as in RBAC, and Act is empty outside a move.
type Request struct {
	Verb, Resource string
	// Name is "" for a request that names no object.
	Name string
	Act  Act
	// Version is the resource version from which a watch starts.
	Version string
	// Everywhere is true if it names no namespace.
	Everywhere bool
}

func (r Request) String() string { return cmp.Or(string(r.Act), r.Verb+" "+r.Resource) }

var (
	// resourcePath captures the resource, name and subresource.
	resourcePath = regexp.MustCompile(`^/(?:api|apis/[^/]+)/[^/]+/(?:namespaces/[^/]+/)?([^/]+)(?:/([^/]+)(/[^/]+)?)?$`)
	verbs        = map[string]string{http.MethodPost: "create", http.MethodPut: "update"}
)

func describe(in *http.Request, body []byte) Request {
	r := Request{Verb: cmp.Or(verbs[in.Method], strings.ToLower(in.Method)), Version: in.URL.Query().Get("resourceVersion")}
	parts := resourcePath.FindStringSubmatch(in.URL.Path)
	if parts == nil {
		return r
	}
	r.Resource, r.Everywhere = parts[1]+parts[3], !strings.Contains(in.URL.Path, "/namespaces/")
	r.Name = parts[2]
	if in.URL.Query().Has("watch") {
		r.Verb = "watch"
	} else if r.Verb == "get" && parts[2] == "" {
		r.Verb = "list"
	}
	either := func(mark string, with, without Act) Act {
		if bytes.Contains(body, []byte(mark)) {
			return with
		}
		return without
	}
	switch r.String() {
	case "create pods/eviction":
		if !in.URL.Query().Has("dryRun") {
			r.Act = Evict
		}
	case "patch nodes":
		r.Act = either(judge.SteerTaint, Taint, Untaint)
	case "patch pods":
		r.Act = either("schedulingGates", Ungate, either(`"`+judge.ReleasedLabel+`":null`, Undo, either(judge.ReleasedLabel, Release, "")))
	case "patch pods/status":
		r.Act = Nominate
	case "patch gates":
		if !in.URL.Query().Has("dryRun") {
			r.Act = SwitchOn
		}
	case "delete gates":
		r.Act = SwitchOff
	case "create configmaps", "update configmaps":
		r.Act = journalAct(body)
	}
	return r
}

func journalAct(body []byte) Act {
	var configMap corev1.ConfigMap
	var journal struct {
		Move   struct{ Steps []struct{ Name string } }
		Recent []struct{}
	}
	_, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &configMap)
	switch {
	case err != nil || json.Unmarshal([]byte(configMap.Data["journal"]), &journal) != nil:
		return ""
	case len(journal.Move.Steps) > 0:
		return Writing(journal.Move.Steps[len(journal.Move.Steps)-1].Name)
	case len(journal.Recent) > 0:
		return WritingEnd
	}
	return ""
}

// Match selects requests. A Proxy calls one at a time.
type Match func(Request) bool

// All matches every request.
func All(Request) bool { return true }

// Acts matches every act of a move.
func Acts(r Request) bool { return r.Act != "" }

// Watches matches every watch.
func Watches(r Request) bool { return r.Verb == "watch" }

// Is matches these acts.
func Is(acts ...Act) Match { return func(r Request) bool { return slices.Contains(acts, r.Act) } }

// FirstOfEach matches, of the requests that match, the first of each act and of each other verb and resource.
func FirstOfEach(match Match) Match {
	met := map[string]bool{}
	return func(r Request) bool {
		if met[r.String()] || !match(r) {
			return false
		}
		met[r.String()] = true
		return true
	}
}

// First matches an act once.
func First(act Act) Match { return FirstOfEach(Is(act)) }
