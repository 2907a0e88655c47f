package events

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// The reasons of Events.
const (
	reasonMoving      = "Moving"
	reasonMoved       = "Moved"
	reasonAbandoned   = "MoveAbandoned"
	reasonFailed      = "MoveFailed"
	reasonStartFailed = "StartFailed"
	reasonHeld        = "Held"
)

// Started tells of a new move.
func (r *Recorder) Started(move state.Move) {
	started := notice{
		eventType: corev1.EventTypeNormal,
		reason:    reasonMoving,
		message:   fmt.Sprintf("Moving pod %s from node %s to %s: %s", move.Pod, move.From, strings.Join(move.Targets, " or "), move.Why),
		record:    state.MoveAnnotations(move),
	}
	r.add(started, workloadRef(move.Workload, move.Before.WorkloadUID), podRef(move.Workload, move.Pod, move.PodUID))
}

// Ended tells of a move's outcome.
func (r *Recorder) Ended(move state.Move) {
	workload := workloadRef(move.Workload, move.Before.WorkloadUID)
	survivor := podRef(move.Workload, move.Pod, move.PodUID)
	if move.Evicted && move.Replacement != "" {
		survivor = podRef(move.Workload, move.Replacement, move.ReplacementUID)
	}
	r.add(outcomeNotice(move), workload, survivor)
	if move.Cause == state.NeverReady {
		r.add(failedStartNotice(move), workload)
	}
}

func outcomeNotice(move state.Move) notice {
	n := notice{
		eventType: corev1.EventTypeNormal,
		message:   fmt.Sprintf("%s: moving pod %s from node %s: %s", move.Outcome, move.Pod, move.From, move.Detail),
		record:    state.MoveAnnotations(move),
	}
	switch {
	case move.Outcome == state.Spread:
		n.reason = reasonMoved
	case move.Outcome == state.Abandoned && !touchedAPod(move):
		n.reason = reasonAbandoned
		n.message = fmt.Sprintf("Pod %s was not moved from node %s after all: %s", move.Pod, move.From, move.Detail)
	default:
		n.eventType = corev1.EventTypeWarning
		n.reason = reasonFailed
	}
	return n
}

// touchedAPod goes by what followed an eviction or a release. Their own steps prove nothing, since they are recorded first.
func touchedAPod(move state.Move) bool {
	_, handedBack := move.Reached(state.StepUndoing)
	surged := move.Strategy == state.Surge && (handedBack || move.Replacement != "")
	return move.Evicted || surged
}

func failedStartNotice(move state.Move) notice {
	return notice{
		eventType: corev1.EventTypeWarning,
		reason:    reasonStartFailed,
		message: fmt.Sprintf("A new pod did not become Ready: it was waiting for %s. Pod %s still serves, but a restart would find the same fault.",
			move.WaitingFor, move.Pod),
	}
}

// Held tells of a new hold.
func (r *Recorder) Held(snapshot *cluster.Snapshot, hold planner.Hold) {
	// A namespace that is being deleted takes no Events.
	if snapshot.Namespaces[hold.Workload.Namespace].Terminating {
		return
	}
	w := snapshot.Workload(hold.Workload)
	var about []corev1.ObjectReference
	// A member of a group may have no pod.
	if len(w.Replicas) > 0 {
		pod := snapshot.Pods.Get(cluster.Key{Namespace: w.Ref.Namespace, Name: hold.Pod})
		if pod == nil {
			pod = w.Replicas[0]
		}
		about = append(about, podRef(w.Ref, pod.Name, pod.UID))
	}
	if !w.Unknown {
		about = append(about, workloadRef(w.Ref, w.UID))
	}
	held := notice{
		eventType: corev1.EventTypeNormal,
		reason:    reasonHeld,
		message:   string(hold.Reason) + ": " + hold.Message,
		record:    state.HoldAnnotations(state.Hold{Workload: hold.Workload, Reason: string(hold.Reason), Message: hold.Message}),
	}
	r.add(held, about...)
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
