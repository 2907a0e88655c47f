package live

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// nodeServer serves one node a page, and leaves off the last bytes of each.
func nodeServer(t *testing.T, mediaType string, cut int) Client {
	t.Helper()
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page := &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"}, Items: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "n1"}}}}
		if r.URL.Query().Get("continue") == "more" {
			page.Continue, page.Items[0].Name = "", "n2"
		}
		body := runtime.EncodeOrDie(scheme.Codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), page)
		w.Header().Set("Content-Type", mediaType)
		_, _ = w.Write([]byte(body[:len(body)-cut]))
	}))
	t.Cleanup(server.Close)
	client, err := Connect(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestListReadsEveryPageInEitherEncoding(t *testing.T) {
	for _, mediaType := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		store := &cluster.Store{}
		version, err := everything(cluster.Nodes).list(t.Context(), nodeServer(t, mediaType, 0), store, nil)
		if s := store.Snapshot(); err != nil || version != "7" || s.Host("n1") == nil || s.Host("n2") == nil {
			t.Errorf("%s: got %d nodes at version %q, and error %v", mediaType, len(s.Hosts), version, err)
		}
		if _, err := everything(cluster.Nodes).list(t.Context(), nodeServer(t, mediaType, 9), store, nil); err == nil || !strings.Contains(err.Error(), "list nodes") {
			t.Errorf("%s: a page that was cut short gave error %v", mediaType, err)
		}
	}
}

func TestAKindThatIsNotFoundFailsTheList(t *testing.T) {
	for name, test := range map[string]struct {
		missing []string
		want    string
	}{
		"nothing":                        {},
		"Deployments":                    {[]string{"/apis/apps/v1/deployments"}, "list deployments.apps"},
		"StatefulSets":                   {[]string{"/apis/apps/v1/statefulsets", "/apis/apps/v1"}, "list statefulsets.apps"},
		"a lesser kind that is served":   {[]string{"/apis/node.k8s.io/v1/runtimeclasses"}, "list runtimeclasses"},
		"a lesser kind whose API is off": {missing: []string{"/apis/node.k8s.io/v1/runtimeclasses", "/apis/node.k8s.io/v1"}},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if slices.Contains(test.missing, r.URL.Path) {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", runtime.ContentTypeJSON)
			for _, kind := range cluster.Kinds {
				if path.Base(r.URL.Path) == kind.Resource {
					_, _ = fmt.Fprintf(w, `{"apiVersion":%q,"kind":"%sList"}`, kind.GroupVersion(), kind.Name)
				}
			}
		}))
		client, err := Connect(&rest.Config{Host: server.URL})
		if err == nil {
			_, err = List(t.Context(), client, nil)
		}
		server.Close()
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("without %s: got error %v, want %q", name, err, test.want)
		}
	}
}
