package eviction

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/respread/respread/state"
)

const moveTimeout = 90 * time.Second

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

var (
	errLost     = errors.New("connection lost")
	errNotFound = apierrors.NewNotFound(corev1.Resource("objects"), "web")
	errRefused  = apierrors.NewForbidden(corev1.Resource("objects"), "web", errors.New("refused"))
)

// world is a cluster as one move sees it: through an API server and a journal, at which things can go wrong.
type world struct {
	cluster
	// gates steers with the gate, whose policy is missing if noPolicy is set.
	gates, noPolicy bool
	// mayEvict is for the move's record.
	mayEvict bool
	// stripsLabels answers an eviction as pod-graceful-drain does.
	stripsLabels, ignoresDryRun bool
	// Once the pod has been evicted or released, each read of a path that ends in blindTo fails for the time blind.
	blindTo string
	blind   time.Duration
	takenAt time.Time

	// The fault strikes at the write of that name.
	at    string
	fault fault
	kill  context.CancelFunc
	// message is the text of a 500.
	message string
	// beforeRequest, unless nil, is called before each request is served.
	beforeRequest func()

	evictions int
	journal   []byte
}

// start fills the world, and returns its mover and a move that has not begun.
func (w *world) start(strategy state.Strategy) (*Mover, *state.Move) {
	w.fill()
	mover := &Mover{
		Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: "http://world.invalid", Transport: w, QPS: -1}),
		Log:    slog.New(slog.DiscardHandler), Timeout: moveTimeout, Recorder: w,
	}
	move := &state.Move{
		ID: "1", Workload: state.Workload{Kind: w.kind, Namespace: "shop", Name: "web"}, Pod: "web-0", PodUID: "1", From: "n1",
		Strategy: strategy, MayEvict: w.mayEvict, Steered: []string{"n1"}, Started: time.Now(),
	}
	if w.gates {
		move.Steered, move.Gated, move.Targets = nil, true, []string{"n2"}
	}
	if w.minAvailable > 0 {
		move.Before.Budget = "budget"
	}
	return mover, move
}

func begin(ctx context.Context, mover *Mover, move *state.Move) error {
	flight, err := mover.Begin(ctx, move, AnyOtherNode{})
	if err != nil {
		return err
	}
	return flight.Run(ctx)
}

func (w *world) Save(ctx context.Context, move state.Move) error {
	return w.write(ctx, string(move.Steps[len(move.Steps)-1].Name), func() (err error) {
		w.journal, err = json.Marshal(move)
		return err
	})
}

func (w *world) Fence() error { return nil }

// write does a write, unless the fault strikes at it.
func (w *world) write(ctx context.Context, name string, do func() error) error {
	var fault fault
	if name == w.at {
		fault = w.fault
		if fault != refused && fault != slow {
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
		return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: w.message}}
	case fault == slow, fault == slowOnce:
		time.Sleep(2 * announceLag)
	}
	err := do()
	w.advance()
	if fault == killAfter || fault == stopAfter {
		w.kill()
	}
	if fault == killAfter || fault == lostReply {
		return errLost
	}
	return err
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	if w.beforeRequest != nil {
		w.beforeRequest()
	}
	w.advance()
	body, err := w.serve(r)
	code := http.StatusOK
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := refusal.Status()
		status.APIVersion, status.Kind, code = "v1", "Status", int(status.Code)
		body, err = json.Marshal(status)
	}
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

func (w *world) serve(r *http.Request) ([]byte, error) {
	if r.URL.Path == gatePath {
		return w.serveGate(r)
	}
	if r.Body != nil {
		return []byte("{}"), w.serveWrite(r)
	}
	object, err := w.read(r.URL.Path)
	if err != nil {
		return nil, err
	}
	return json.Marshal(object)
}

func (w *world) serveGate(r *http.Request) ([]byte, error) {
	var gate gateObject
	if r.Method == http.MethodDelete {
		return []byte("{}"), w.write(r.Context(), "switch off", func() error {
			w.gate = nil
			return nil
		})
	}
	if err := json.NewDecoder(r.Body).Decode(&gate); err != nil {
		return nil, err
	}
	err := r.Context().Err()
	if !r.URL.Query().Has("dryRun") {
		err = w.write(r.Context(), "switch on", func() error {
			w.gate = &gate.Spec
			return nil
		})
	} else if w.gate != nil && !w.noPolicy {
		gate.Spec.InForce = w.gate.Move
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(gate)
}

func (w *world) serveWrite(r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	name := nameOfWrite(r.URL.Path, string(body))
	isDryRun := r.URL.Query().Has("dryRun") && !w.ignoresDryRun
	// While a pod is released, a fault of evictions holds for their dry runs too.
	if name == "evict" && r.URL.Query().Has("dryRun") && !w.hasReleasedPod() {
		name = "try eviction"
	}
	evicts := name == "evict" || name == "try eviction"
	return w.write(r.Context(), name, func() error {
		if name == "taint" || name == "untaint" {
			w.tainted = name == "taint"
			return nil
		}
		_, rest, _ := strings.Cut(r.URL.Path, "/pods/")
		podName, _, _ := strings.Cut(rest, "/")
		pod := w.pod(podName)
		switch {
		case pod == nil:
			return errNotFound
		case evicts && !w.budgetAllows(pod):
			return apierrors.NewTooManyRequests("the budget allows no disruption", 0)
		case isDryRun:
			return nil
		case evicts:
			w.evict(pod)
			return nil
		case name == "release":
			w.takenAt = time.Now()
		}
		return applyPatch(pod, body)
	})
}

func nameOfWrite(url, body string) string {
	switch {
	case path.Base(url) == "n1" && strings.Contains(body, state.SteerTaint):
		return "taint"
	case path.Base(url) == "n1":
		return "untaint"
	case path.Base(url) == "eviction":
		return "evict"
	case strings.Contains(body, `"spec":{}`):
		return "try to ungate"
	case strings.Contains(body, "nominatedNodeName"):
		return "nominate"
	case strings.Contains(body, "schedulingGates"):
		return "ungate"
	case strings.Contains(body, state.ReleasedLabel+`":null`):
		return "undo"
	default:
		return "release"
	}
}

func (w *world) evict(pod *corev1.Pod) {
	w.evictions++
	if !isReleased(pod) {
		w.takenAt = time.Now()
	}
	if w.stripsLabels {
		pod.Labels, pod.OwnerReferences = nil, nil
	} else {
		terminate(pod)
	}
}

func applyPatch(pod *corev1.Pod, patch []byte) error {
	before, err := json.Marshal(pod)
	if err != nil {
		return err
	}
	after, err := strategicpatch.StrategicMergePatch(before, patch, pod)
	if err != nil {
		return err
	}
	// JSON has whole seconds only.
	created, deleted := pod.CreationTimestamp, pod.DeletionTimestamp
	*pod = corev1.Pod{}
	err = json.Unmarshal(after, pod)
	pod.CreationTimestamp, pod.DeletionTimestamp = created, deleted
	return err
}

func (w *world) read(url string) (runtime.Object, error) {
	name := path.Base(url)
	switch {
	case name == w.blindTo && time.Since(w.takenAt) < w.blind:
		return nil, apierrors.NewInternalError(errors.New("conversion failed"))
	case name == "n1" && w.tainted:
		return &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: state.SteerTaint}}}}, nil
	case name == "n1":
		return &corev1.Node{}, nil
	case name == "budget":
		return &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: w.budgetStatus()}, nil
	case name == "web" && !w.deleted:
		// A StatefulSet has the same names for these fields.
		return &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "web"},
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(w.replicas)), Selector: selector, MinReadySeconds: int32(w.minReady.Seconds())},
			Status:     appsv1.DeploymentStatus{AvailableReplicas: int32(ready(w.pods))},
		}, nil
	case name == "replicasets":
		list := &appsv1.ReplicaSetList{}
		for _, set := range w.sets {
			list.Items = append(list.Items, *set)
		}
		return list, nil
	case path.Base(path.Dir(url)) == "replicasets" && name == w.sets[0].Name:
		return w.sets[0], nil
	case name == "pods":
		list := &corev1.PodList{}
		for _, pod := range w.pods {
			list.Items = append(list.Items, *pod)
		}
		return list, nil
	case w.pod(name) != nil:
		return w.pod(name), nil
	default:
		return nil, errNotFound
	}
}
