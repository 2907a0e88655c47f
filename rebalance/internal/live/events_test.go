package live

import (
	"bufio"
	"bytes"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	restwatch "k8s.io/client-go/rest/watch"

	"github.com/respread/respread/rebalance/internal/cluster"
)

func TestEventsAreReadInEitherEncoding(t *testing.T) {
	changes := []watch.Event{
		{Type: watch.Added, Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-1", ResourceVersion: "7"}}},
		{Type: watch.Bookmark, Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "8"}}},
		{Type: watch.Deleted, Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-2", ResourceVersion: "9"}}},
	}
	expired := watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus}
	for _, mediaType := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
		var stream bytes.Buffer
		encoder := restwatch.NewEncoder(
			streaming.NewEncoder(info.StreamSerializer.NewFrameWriter(&stream), info.StreamSerializer.Serializer),
			scheme.Codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion))
		for _, event := range append(changes, expired, changes[0]) {
			if err := encoder.Encode(&event); err != nil {
				t.Fatal(err)
			}
		}
		stream.Truncate(stream.Len() - 9)
		events := &eventReader{kind: cluster.Pods, body: bufio.NewReader(&stream)}
		for _, want := range changes {
			change, got, err := events.next()
			if pod := want.Object.(*corev1.Pod); err != nil || change != want.Type || cluster.KeyOf(got) != cluster.KeyOf(pod) || got.GetResourceVersion() != pod.ResourceVersion {
				t.Fatalf("%s: got %s %v and error %v, want %v", mediaType, change, got, err, want)
			}
		}
		if _, _, err := events.next(); !apierrors.IsResourceExpired(err) {
			t.Errorf("%s: the server's error became %v", mediaType, err)
		}
		if _, _, err := events.next(); !errors.Is(err, errWatchEnded) {
			t.Errorf("%s: an event that was cut short gave error %v", mediaType, err)
		}
	}
}
