package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/state"
)

// eventRecord is what one namespace's Events tell of respread. It answers a user who may not read the journal.
type eventRecord struct {
	Namespace string `json:"namespace"`
	// Since is the time of the namespace's oldest Event, from any source. It is zero if there is none.
	Since time.Time `json:"since,omitzero"`

	// moves has the oldest first.
	moves []state.Move
	// holds has each workload's latest, unless the workload has moved since.
	holds []state.Hold
}

// readEvents reads the given namespace, or for "" the one that kubectl would use.
func (a *app) readEvents(ctx context.Context, client kubernetes.Interface, namespace string) (_ *eventRecord, err error) {
	if namespace == "" {
		namespace, err = a.currentNamespace()
		if err != nil {
			return nil, err
		}
	}
	list, err := client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the Events of namespace %s instead (choose yours with -n): %w", namespace, err)
	}
	return newEventRecord(namespace, list.Items), nil
}

func newEventRecord(namespace string, events []corev1.Event) *eventRecord {
	record := &eventRecord{Namespace: namespace}
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return lastSeen(a).Compare(lastSeen(b)) })
	if len(events) > 0 {
		record.Since = lastSeen(events[0]).UTC()
	}

	holds := map[state.Workload]state.Hold{}
	heldAt := map[state.Workload]time.Time{}
	for _, event := range events {
		if move, found := state.AnnotatedMove(event.Annotations); found {
			record.moves = withMove(record.moves, move)
		}
		if hold, found := state.AnnotatedHold(event.Annotations); found {
			holds[hold.Workload] = hold
			heldAt[hold.Workload] = lastSeen(event)
		}
	}
	for _, move := range record.moves {
		if move.Started.After(heldAt[move.Workload]) {
			delete(holds, move.Workload)
		}
	}
	record.holds = slices.SortedFunc(maps.Values(holds), func(a, b state.Hold) int {
		return strings.Compare(a.Workload.String(), b.Workload.String())
	})
	return record
}

// lastSeen is the time from which an Event's life is counted. Each of the two Event APIs has its own fields for it.
func lastSeen(event corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.CreationTimestamp.Time
}

// describe says where an answer comes from, and how far back it goes.
func (r *eventRecord) describe() string {
	reach := "it has none now"
	if !r.Since.IsZero() {
		reach = "the oldest is from " + timestamp(r.Since)
	}
	return fmt.Sprintf("You may not read respread's journal, so this is from the Events of namespace %s. "+
		"Kubernetes keeps Events for one hour by default, and %s. The chart's viewer ClusterRole gives the full answer.", r.Namespace, reach)
}
