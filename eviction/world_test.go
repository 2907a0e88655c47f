package eviction

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/state"
)

const (
	moveTimeout = 90 * time.Second
	never       = 1000 * time.Hour
)

// fault is what goes wrong at a write.
type fault string

const (
	killBefore  fault = "killed before"
	killAfter   fault = "killed after"
	stopAfter   fault = "stopped after"
	lostRequest fault = "lost request"
	lostReply   fault = "lost reply"
	refusedOnce fault = "refused once"
	refused     fault = "always refused"
	answered500 fault = "answered 500"
	slowOnce    fault = "slow once"
	slow        fault = "always slow"
)

var errLost, errRefused, errInternal = errors.New("connection lost"), errors.New("refused"), errors.New("internal")

// world plays one workload with two replicas on node n1, as far as a move can tell, on the clock of a
// synctest bubble. What the real scheduler, budgets and controllers do is tested in e2e.
type world struct {
	kind                     string
	startUp, shutDown, grace time.Duration
	// minReady keeps a Ready pod from being available.
	minReady     time.Duration
	ignoresTaint bool
	// gates steers with the gate, whose policy is missing if noPolicy is set.
	gates, noPolicy bool
	// blind fails each read of the workload for that long after the eviction.
	blind     time.Duration
	evictedAt time.Time

	// The fault strikes at the write of that name.
	at    string
	fault fault
	kill  context.CancelFunc
	// message is the text of a 500.
	message string

	pods           []*corev1.Pod
	made           int
	tainted, short bool
	gate           *gateSpec
	evictions      int
	journal        []byte
}

var (
	selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	toWeb    = metav1.OwnerReference{APIVersion: "apps/v1", Kind: deployment, Name: "web", UID: "web"}
)

func (w *world) controller() []metav1.OwnerReference {
	if w.kind == statefulSet {
		return []metav1.OwnerReference{{Kind: statefulSet, UID: "web", Controller: new(true)}}
	}
	return []metav1.OwnerReference{{Kind: replicaSet, UID: "set", Controller: new(true)}}
}

func (w *world) addPod(name, node string, created time.Time) {
	w.made++
	w.pods = append(w.pods, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, UID: types.UID(fmt.Sprint(w.made)), CreationTimestamp: metav1.NewTime(created),
			Labels: map[string]string{"app": "web", hashLabel: "abc"}, OwnerReferences: w.controller(),
		},
		Spec:   corev1.PodSpec{NodeName: node, TerminationGracePeriodSeconds: new(int64(w.grace.Seconds()))},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	})
}

// advance plays the controller, the scheduler and the kubelet.
func (w *world) advance() {
	w.pods = slices.DeleteFunc(w.pods, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) >= w.shutDown
	})
	owned, ready := 0, 0
	for _, pod := range w.pods {
		if pod.Spec.NodeName == "" && !isGated(pod) {
			pod.Spec.NodeName = cmp.Or(pod.Status.NominatedNodeName, "n1")
		}
		if at := pod.CreationTimestamp.Add(w.startUp); pod.Spec.NodeName != "" && pod.Status.Conditions == nil && !time.Now().Before(at) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(at)}}
		}
		if pod.DeletionTimestamp == nil {
			ready += len(pod.Status.Conditions)
		}
		if !isReleased(pod) && (pod.DeletionTimestamp == nil || w.kind == statefulSet) {
			owned++
		}
	}
	w.short = w.short || ready < 2
	name, node := fmt.Sprint("web-", w.made), "n1"
	if w.kind == statefulSet {
		name = "web-0"
	}
	if w.tainted && !w.ignoresTaint {
		node = "n2"
	}
	if owned < 2 {
		w.addPod(name, node, time.Now())
		if spec := &w.pods[len(w.pods)-1].Spec; w.gate != nil && w.gate.Owner == w.controller()[0].UID && time.Now().Before(w.gate.Expires.Time) {
			spec.NodeName, spec.SchedulingGates = "", []corev1.PodSchedulingGate{{Name: state.SteerGate}}
		}
	} else if owned > 2 {
		w.pods = w.pods[:len(w.pods)-1]
	}
}

// write does a write, unless the fault strikes at it.
func (w *world) write(ctx context.Context, name string, do func()) error {
	var fault fault
	if name == w.at {
		if fault = w.fault; fault != refused && fault != slow {
			w.at = ""
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case fault == killBefore:
		w.kill()
		return errLost
	case fault == lostRequest:
		return errLost
	case fault == refused, fault == refusedOnce:
		return errRefused
	case fault == answered500:
		return errInternal
	case fault == slow, fault == slowOnce:
		time.Sleep(2 * announceLag)
	}
	do()
	w.advance()
	if fault == killAfter || fault == stopAfter {
		w.kill()
	}
	if fault == killAfter || fault == lostReply {
		return errLost
	}
	return nil
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	w.advance()
	var object any
	var err error
	if r.URL.Path == gatePath {
		object, err = w.serveGate(r)
	} else {
		object, err = w.serve(r)
	}
	code := http.StatusOK
	switch {
	case errors.Is(err, errRefused):
		code, object = http.StatusForbidden, &metav1.Status{}
	case errors.Is(err, errInternal):
		code = http.StatusInternalServerError
		object = &metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(code), Message: w.message}
	case err != nil:
		return nil, err
	case object == nil:
		code, object = http.StatusNotFound, &metav1.Status{}
	}
	body, err := json.Marshal(object)
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body))}, err
}

func (w *world) serveGate(r *http.Request) (any, error) {
	var gate gateObject
	if r.Method == http.MethodDelete {
		return gate, w.write(r.Context(), "switch off", func() { w.gate = nil })
	}
	if err := json.NewDecoder(r.Body).Decode(&gate); err != nil {
		return nil, err
	}
	if !r.URL.Query().Has("dryRun") {
		return gate, w.write(r.Context(), "switch on", func() { w.gate = &gate.Spec })
	}
	if w.gate != nil && !w.noPolicy {
		gate.Spec.InForce = w.gate.Move
	}
	return gate, r.Context().Err()
}

func (w *world) serve(r *http.Request) (runtime.Object, error) {
	ctx, meta := r.Context(), metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "web", Generation: 1}
	if r.Body != nil {
		body, _ := io.ReadAll(r.Body)
		has, victim := func(text string) bool { return bytes.Contains(body, []byte(text)) }, w.pods[0]
		name, do := "release", func() {
			victim.Labels, victim.OwnerReferences = map[string]string{"app": "web", state.ReleasedLabel: "abc"}, []metav1.OwnerReference{toWeb}
		}
		switch {
		case path.Base(r.URL.Path) == "n1":
			name, do = map[bool]string{true: "taint", false: "untaint"}[has(state.SteerTaint)], func() { w.tainted = has(state.SteerTaint) }
		case path.Base(r.URL.Path) == "eviction":
			name, do = "evict", func() {
				w.evictions, w.evictedAt, victim.DeletionTimestamp = w.evictions+1, time.Now(), new(metav1.Now())
			}
		case has(`"spec":{}`):
			name = "try to ungate"
		case has("nominatedNodeName"):
			name, do = "nominate", func() { w.pods[len(w.pods)-1].Status.NominatedNodeName = "n2" }
		case has("schedulingGates"):
			name, do = "ungate", func() { w.pods[len(w.pods)-1].Spec.SchedulingGates = nil }
		case has(state.ReleasedLabel + `":null`):
			name, do = "undo", func() {
				victim.Labels, victim.OwnerReferences = map[string]string{"app": "web", hashLabel: "abc"}, w.controller()
			}
		}
		if has("dryRun") || r.URL.Query().Has("dryRun") {
			do = func() {}
		}
		return &corev1.Node{}, w.write(ctx, name, do)
	}
	switch last := path.Base(r.URL.Path); {
	case last == "n1" && w.tainted:
		return &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: state.SteerTaint}}}}, nil
	case last == "n1":
		return &corev1.Node{}, nil
	case last == "web" && time.Since(w.evictedAt) < w.blind:
		return nil, errLost
	case last == "web":
		// A StatefulSet has the same names for these fields.
		spec := appsv1.DeploymentSpec{Replicas: new(int32(2)), Selector: selector, MinReadySeconds: int32(w.minReady.Seconds())}
		return &appsv1.Deployment{ObjectMeta: meta, Spec: spec, Status: appsv1.DeploymentStatus{AvailableReplicas: 2}}, nil
	case last == "replicasets":
		meta.UID, meta.OwnerReferences = "set", []metav1.OwnerReference{{UID: "web", Controller: new(true)}}
		return &appsv1.ReplicaSetList{Items: []appsv1.ReplicaSet{{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(2)), Selector: selector}}}}, nil
	case last == "pods":
		list := &corev1.PodList{}
		for _, pod := range w.pods {
			list.Items = append(list.Items, *pod)
		}
		return list, nil
	case strings.HasPrefix(last, "web-"):
		if i := slices.IndexFunc(w.pods, func(pod *corev1.Pod) bool { return pod.Name == last }); i >= 0 {
			return w.pods[i], nil
		}
	}
	return nil, nil
}

func (w *world) Save(ctx context.Context, move state.Move) error {
	return w.write(ctx, string(move.Steps[len(move.Steps)-1].Name), func() { w.journal, _ = json.Marshal(move) })
}

func (w *world) Fence() error { return nil }

func begin(ctx context.Context, mover *Mover, move *state.Move) error {
	flight, err := mover.Begin(ctx, move, AnyOtherNode{})
	if err != nil {
		return err
	}
	return flight.Run(ctx)
}

// start fills the world, and returns its mover and a move that has not begun.
func (w *world) start(strategy state.Strategy) (*Mover, *state.Move) {
	w.addPod("web-0", "n1", time.Now().Add(-2*never))
	w.addPod("web-1", "n1", time.Now().Add(-2*never))
	mover := &Mover{
		Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: "http://world.invalid", Transport: w, QPS: -1}),
		Log:    slog.New(slog.DiscardHandler), Timeout: moveTimeout,
		Recorder: w,
	}
	move := &state.Move{
		ID: "1", Workload: state.Workload{Kind: w.kind, Namespace: "shop", Name: "web"}, Pod: "web-0", PodUID: "1", From: "n1",
		Strategy: strategy, Steered: []string{"n1"}, Started: time.Now(),
	}
	if w.gates {
		move.Steered, move.Gated, move.Targets = nil, true, []string{"n2"}
	}
	return mover, move
}

const deployment, statefulSet, replicaSet = "Deployment", "StatefulSet", "ReplicaSet"
