package apitest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// Faults for a hook to return. Any other error of the API is sent as the reply, and any other error at all breaks the connection.
var (
	ErrUnavailable = apierrors.NewServiceUnavailable("the server is shutting down")
	ErrForbidden   = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("it is not allowed"))
	// ErrEmptyReply gives the status 200 and no body, as from a watch that ends at once.
	ErrEmptyReply = errors.New("an empty reply")
)

// Connection is one process's way to the server. What a test breaks here, other connections do not notice.
type Connection struct {
	server *Server

	mu       sync.Mutex
	rules    []*rule
	requests []Request
}

// rule is what a test has arranged for some requests.
type rule struct {
	match Match
	// hook, unless nil, runs before the request is served. An error from it is the answer.
	hook func() error
	// forbids makes access reviews say no. silences makes a watch deliver nothing.
	forbids, silences bool
}

// Connect returns a new connection.
func (s *Server) Connect() *Connection { return &Connection{server: s} }

// Config is for a client that uses the connection. It opens no socket.
func (c *Connection) Config() *rest.Config {
	return &rest.Config{
		Host:          "http://apitest.invalid",
		Transport:     c,
		QPS:           -1,
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
	}
}

// Before runs a hook before each matching request is served, until lift is called. An error from the hook is the answer.
func (c *Connection) Before(match Match, hook func() error) (lift func()) {
	return c.add(&rule{match: match, hook: hook})
}

// BeforeFirst runs an action before the next matching request is served.
func (c *Connection) BeforeFirst(match Match, action func()) {
	once := sync.OnceFunc(action)
	c.Before(match, func() error {
		once()
		return nil
	})
}

// Fail answers each matching request with a fault, until lift is called.
func (c *Connection) Fail(match Match, fault error) (lift func()) {
	return c.Before(match, func() error { return fault })
}

// Forbid takes an RBAC permission away, until lift is called.
func (c *Connection) Forbid(match Match) (lift func()) {
	return c.add(&rule{match: match, forbids: true, hook: func() error { return ErrForbidden }})
}

// Silence makes matching watches stay open and deliver nothing. Once lift is called they catch up.
func (c *Connection) Silence(match Match) (lift func()) {
	remove := c.add(&rule{match: match, silences: true})
	return func() {
		remove()
		c.server.wakeWatches()
	}
}

// Requests returns the matching requests so far, whatever their answers were.
func (c *Connection) Requests(match Match) []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	var matching []Request
	for _, r := range c.requests {
		if match(r) {
			matching = append(matching, r)
		}
	}
	return matching
}

func (c *Connection) add(added *rule) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules = append(c.rules, added)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.rules = slices.DeleteFunc(c.rules, func(other *rule) bool { return other == added })
	}
}

// currentRules returns a copy, so that a hook can add or lift rules.
func (c *Connection) currentRules() []*rule {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.rules)
}

func (c *Connection) isForbidden(r Request) bool {
	return slices.ContainsFunc(c.currentRules(), func(rule *rule) bool { return rule.forbids && rule.match(r) })
}

func (c *Connection) isSilenced(r Request) bool {
	return slices.ContainsFunc(c.currentRules(), func(rule *rule) bool { return rule.silences && rule.match(r) })
}

// RoundTrip makes the connection an http.RoundTripper.
func (c *Connection) RoundTrip(raw *http.Request) (*http.Response, error) {
	body, err := c.answer(raw)
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: body}
	if errors.Is(err, ErrEmptyReply) {
		response.Body = http.NoBody
		return response, nil
	}
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := refusal.Status()
		status.TypeMeta = success.TypeMeta
		response.StatusCode = int(status.Code)
		response.Body, err = asBody(json.Marshal(status))
	}
	if err != nil {
		return nil, err
	}
	return response, nil
}

func (c *Connection) answer(raw *http.Request) (io.ReadCloser, error) {
	if err := raw.Context().Err(); err != nil {
		return nil, err
	}
	r, err := parseRequest(raw)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	c.mu.Lock()
	c.requests = append(c.requests, r)
	c.mu.Unlock()

	for _, rule := range c.currentRules() {
		if rule.hook == nil || !rule.match(r) {
			continue
		}
		if err := rule.hook(); err != nil {
			return nil, err
		}
	}
	switch {
	case r.Verb == "watch":
		return c.server.watch(raw.Context(), r, func() bool { return c.isSilenced(r) })
	case r.Resource == accessReviews:
		return asBody(reviewAccess(r, c.isForbidden))
	default:
		return asBody(c.server.serve(r))
	}
}

func asBody(text []byte, err error) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(text)), err
}
