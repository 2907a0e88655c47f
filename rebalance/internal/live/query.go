package live

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/rebalance/internal/cluster"
)

const (
	pageSize    = 500
	pageTimeout = time.Minute
)

// query is some of the objects of one kind. Its empty fields select everything.
type query struct {
	kind           *cluster.Kind
	namespace      string
	labels, fields string
	// notOlderThan, if set, is a resource version. The API server then answers from its own cache, and in one page.
	notOlderThan string
	// isLarge is true if it may select all objects of a large cluster.
	isLarge bool
}

// everything is all objects of a kind that respread looks at.
func everything(kind *cluster.Kind) query {
	if kind == cluster.Leases {
		// Each kubelet renews one every ten seconds.
		return query{kind: kind, fields: "metadata.namespace!=" + corev1.NamespaceNodeLease, isLarge: true}
	}
	return query{kind: kind, isLarge: true}
}

// request takes the URL path of the API that serves the kind.
func (q query) request(client rest.Interface, api string, options metav1.ListOptions) *rest.Request {
	options.LabelSelector = q.labels
	options.FieldSelector = q.fields
	return client.Get().UseProtobufAsDefault().AbsPath(api).NamespaceIfScoped(q.namespace, q.namespace != "").
		Resource(q.kind.Resource).VersionedParams(&options, scheme.ParameterCodec)
}

// list puts the objects into a store, and returns the list's resource version. It tells onPage, unless nil, the size of each page.
func (q query) list(ctx context.Context, client Client, store *cluster.Store, onPage func(objects int)) (string, error) {
	api, err := client.locate(ctx, q.kind)
	if err != nil {
		return "", fmt.Errorf("find %s: %w", q.kind.GroupResource(), err)
	}
	reader := &pageReader{kind: q.kind, store: store}
	options := metav1.ListOptions{Limit: pageSize}
	if q.notOlderThan != "" {
		options = metav1.ListOptions{ResourceVersion: q.notOlderThan, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
	}
	through := client.queries
	if q.isLarge {
		through = client.lists
	}
	for {
		page, err := fetchPage(ctx, q.request(through, api, options), reader)
		if err != nil {
			return "", fmt.Errorf("list %s: %w", q.kind.GroupResource(), err)
		}
		if onPage != nil {
			onPage(reader.objects)
		}
		if page.Continue == "" {
			return page.ResourceVersion, nil
		}
		options.Continue = page.Continue
	}
}

func fetchPage(ctx context.Context, request *rest.Request, reader *pageReader) (metav1.ListMeta, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	body, err := request.Stream(ctx)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer body.Close()
	return reader.read(body)
}
