// Package events tells of moves and holds in Kubernetes Events.
package events

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

// The reasons of Events.
const (
	eventMoving = "Moving"
	eventMoved  = "Moved"
	eventFailed = "MoveFailed"
	eventHeld   = "Held"
)

const eventQueue = 1000

// Recorder creates Events in the background. client-go's recorder cannot be flushed,
// and drops all but 25 Events about one object.
type Recorder struct {
	log   *slog.Logger
	queue chan *corev1.Event
	done  chan struct{}
}

// New returns a Recorder that works until it is flushed.
func New(ctx context.Context, client kubernetes.Interface, log *slog.Logger) *Recorder {
	e := &Recorder{log: log, queue: make(chan *corev1.Event, eventQueue), done: make(chan struct{})}
	go func() {
		defer close(e.done)
		for event := range e.queue {
			request, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
			if _, err := client.CoreV1().Events(event.Namespace).Create(request, event, metav1.CreateOptions{}); err != nil && ctx.Err() == nil {
				log.Warn("could not create an Event", "object", event.InvolvedObject.Name, "error", err)
			}
			cancel()
		}
	}()
	return e
}

// Flush waits for the queued Events. None may be added afterwards.
func (e *Recorder) Flush(ctx context.Context) {
	close(e.queue)
	select {
	case <-e.done:
	case <-ctx.Done():
	}
}

// Started tells of a new move.
func (e *Recorder) Started(move state.Move) {
	message := fmt.Sprintf("Moving pod %s from node %s to %s: %s", move.Pod, move.From, strings.Join(move.Targets, " or "), move.Why)
	e.add(corev1.EventTypeNormal, eventMoving, message, workloadRef(move.Workload, move.Before.WorkloadUID), podRef(move.Workload, move.Pod, move.PodUID))
}

// Ended tells of a move's outcome.
func (e *Recorder) Ended(move state.Move) {
	pod := podRef(move.Workload, move.Pod, move.PodUID)
	if move.Evicted && move.Replacement != "" {
		pod = podRef(move.Workload, move.Replacement, move.ReplacementUID)
	}
	severity, why := corev1.EventTypeWarning, eventFailed
	if move.Outcome == state.Spread {
		severity, why = corev1.EventTypeNormal, eventMoved
	}
	message := fmt.Sprintf("%s: moving pod %s from node %s: %s", move.Outcome, move.Pod, move.From, move.Detail)
	e.add(severity, why, message, workloadRef(move.Workload, move.Before.WorkloadUID), pod)
}

// Held tells of a new hold.
func (e *Recorder) Held(snapshot *cluster.Snapshot, hold planner.Hold) {
	// A namespace that is being deleted takes no Events.
	if snapshot.Namespaces[hold.Workload.Namespace].Terminating {
		return
	}
	w := snapshot.Workload(hold.Workload)
	var about []corev1.ObjectReference
	// A member of a group may have no pod.
	if len(w.Replicas) > 0 {
		pod := cmp.Or(snapshot.Pods[cluster.Key{Namespace: w.Ref.Namespace, Name: hold.Pod}], w.Replicas[0])
		about = append(about, podRef(w.Ref, pod.Name, pod.UID))
	}
	if !w.Unknown {
		about = append(about, workloadRef(w.Ref, w.UID))
	}
	e.add(corev1.EventTypeNormal, eventHeld, string(hold.Reason)+": "+hold.Message, about...)
}

func (e *Recorder) add(severity, why, message string, about ...corev1.ObjectReference) {
	now := metav1.NewTime(time.Now())
	for _, object := range about {
		event := &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: object.Namespace, GenerateName: object.Name + "-"},
			InvolvedObject: object, Type: severity, Reason: why, Message: message,
			Source: corev1.EventSource{Component: state.Name}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
		}
		select {
		case e.queue <- event:
		default:
			e.log.Warn("dropped an Event, since too many are waiting", "object", object.Name, "reason", why)
		}
	}
}

func workloadRef(w state.Workload, uid types.UID) corev1.ObjectReference {
	// Of a controller without an adapter, the version is not known.
	kind, group, _ := strings.Cut(w.Kind, ".")
	version := schema.GroupVersion{Group: group}
	if adapter := owner.Named(w.Kind); adapter != nil {
		version = schema.GroupVersion{Group: adapter.Group, Version: adapter.Versions[0]}
	}
	return corev1.ObjectReference{APIVersion: version.String(), Kind: kind, Namespace: w.Namespace, Name: w.Name, UID: uid}
}

func podRef(w state.Workload, name string, uid types.UID) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: cluster.Pods.Name, Namespace: w.Namespace, Name: name, UID: uid}
}
