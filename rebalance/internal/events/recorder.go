// Package events tells of moves and holds in Kubernetes Events.
package events

import (
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

const queueLength = 1000

// Recorder creates Events in the background. client-go's recorder cannot be flushed,
// and drops all but 25 Events about one object.
type Recorder struct {
	client kubernetes.Interface
	log    *slog.Logger
	queue  chan *corev1.Event
	done   chan struct{}
}

// New returns a Recorder that works until it is flushed.
func New(ctx context.Context, client kubernetes.Interface, log *slog.Logger) *Recorder {
	r := &Recorder{client: client, log: log, queue: make(chan *corev1.Event, queueLength), done: make(chan struct{})}
	go func() {
		defer close(r.done)
		for event := range r.queue {
			r.create(ctx, event)
		}
	}()
	return r
}

// Flush waits for the queued Events. None may be added afterwards.
func (r *Recorder) Flush(ctx context.Context) {
	close(r.queue)
	select {
	case <-r.done:
	case <-ctx.Done():
	}
}

func (r *Recorder) create(ctx context.Context, event *corev1.Event) {
	request, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	_, err := r.client.CoreV1().Events(event.Namespace).Create(request, event, metav1.CreateOptions{})
	if err != nil && ctx.Err() == nil {
		r.log.Warn("could not create an Event", "object", event.InvolvedObject.Name, "error", err)
	}
}

// notice is what an Event says, whichever object it is about.
type notice struct {
	eventType, reason, message string
	// record holds the move or the hold as annotations, for those who may read only the Events of one namespace.
	record map[string]string
}

// add queues one Event for each object.
func (r *Recorder) add(n notice, about ...corev1.ObjectReference) {
	now := metav1.Now()
	for _, object := range about {
		event := &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: object.Namespace, GenerateName: object.Name + "-", Annotations: n.record},
			InvolvedObject: object,
			Type:           n.eventType,
			Reason:         n.reason,
			Message:        n.message,
			Source:         corev1.EventSource{Component: state.Name},
			FirstTimestamp: now,
			LastTimestamp:  now,
			Count:          1,
		}
		select {
		case r.queue <- event:
		default:
			r.log.Warn("dropped an Event, since too many are waiting", "object", object.Name, "reason", n.reason)
		}
	}
}
