package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/respread/respread/state"
)

// serve makes a handler the cluster of an isolated test.
func serve(t *testing.T, handler http.Handler) *httptest.Server {
	t.Helper()
	isolate(t)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	kubeconfig := fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL)
	if err := os.WriteFile(os.Getenv("KUBECONFIG"), []byte(kubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	return server
}

// journalServer is a cluster with the ID blue that holds nothing but a journal.
type journalServer struct {
	*httptest.Server
	mux    *http.ServeMux
	stored atomic.Pointer[corev1.ConfigMap]
}

func serveJournal(t *testing.T) *journalServer {
	t.Helper()
	s := &journalServer{mux: http.NewServeMux()}
	s.Server = serve(t, s.mux)
	s.mux.HandleFunc("GET /api/v1/namespaces/kube-system", func(w http.ResponseWriter, r *http.Request) {
		reply(w, r, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: "blue"}})
	})
	s.mux.HandleFunc("POST /apis/authentication.k8s.io/v1/selfsubjectreviews", func(w http.ResponseWriter, r *http.Request) {
		review := &authenticationv1.SelfSubjectReview{}
		review.Status.UserInfo.Username = "ada"
		reply(w, r, review)
	})
	const configMaps = "/api/v1/namespaces/kube-system/configmaps"
	s.mux.HandleFunc("GET "+configMaps+"/respread", func(w http.ResponseWriter, r *http.Request) { reply(w, r, s.stored.Load()) })
	write := func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		next := &corev1.ConfigMap{}
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, next); err != nil {
			t.Error(err)
		}
		s.stored.Store(next)
		reply(w, r, next)
	}
	s.mux.HandleFunc("POST "+configMaps, write)
	s.mux.HandleFunc("PUT "+configMaps+"/respread", write)
	return s
}

func reply[T any](w http.ResponseWriter, r *http.Request, object *T) {
	if object == nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object) // the client reports a broken reply
}

func (s *journalServer) putText(text string) {
	meta := metav1.ObjectMeta{Namespace: "kube-system", Name: state.Name}
	s.stored.Store(&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"journal": text}})
}

func (s *journalServer) put(t *testing.T, journal state.Journal) {
	t.Helper()
	text, err := json.Marshal(struct {
		Format int `json:"format"`
		state.Journal
	}{1, journal})
	if err != nil {
		t.Fatal(err)
	}
	s.putText(string(text))
}

func (s *journalServer) journal(t *testing.T) state.Journal {
	t.Helper()
	journal, err := state.DecodeJournal(s.stored.Load())
	if err != nil {
		t.Fatal(err)
	}
	return journal
}
