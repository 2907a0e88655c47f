package eviction

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/state"
)

// Moves are tested against the real control plane in e2e. This is about the one request.
func TestAnEvictionIsSentOnceForOnePodWithItsOwnGrace(t *testing.T) {
	for code, wantRefusal := range map[int]bool{http.StatusTooManyRequests: true, http.StatusServiceUnavailable: false, http.StatusRequestTimeout: false} {
		received := make(chan policyv1.Eviction, 20)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var eviction policyv1.Eviction
			if err := json.NewDecoder(r.Body).Decode(&eviction); err != nil || r.URL.Path != "/api/v1/namespaces/shop/pods/web-1/eviction" {
				t.Errorf("got %s, and error %v", r.URL, err)
			}
			received <- eviction
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(code)
		}))
		f := &Flight{mover: &Mover{Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}, move: &state.Move{PodUID: "uid-1"}}
		err := f.evict(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-1"}}, forReal)
		server.Close()
		if err == nil || isRefusal(err) != wantRefusal || len(received) != 1 {
			t.Fatalf("%d: sent %d requests, and took %v for a refusal: %t", code, len(received), err, isRefusal(err))
		}
		if options := (<-received).DeleteOptions; *options.Preconditions.UID != "uid-1" || options.GracePeriodSeconds != nil {
			t.Errorf("%d: sent %+v", code, options)
		}
	}
}
