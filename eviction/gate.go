package eviction

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/state"
)

const (
	gateGroup = "respread.io"
	gateAPI   = gateGroup + "/v1"
	gatePath  = "/apis/" + gateAPI + "/gates/" + state.Name

	// switchOnTime is how long the policy may take to follow a new Gate.
	switchOnTime = 10 * time.Second
	// maxDelayWhileGated is the most that is spent on anything else while a pod may be gated.
	maxDelayWhileGated = 2 * time.Second
)

// gate steers the replacement itself. While the object Gate exists, the chart's MutatingAdmissionPolicy
// puts a scheduling gate on the new pods of one owner. The scheduler tries a pod's nominated node first.
type gate struct {
	*Mover
	advisor Advisor
}

type gateSpec struct {
	Move         string      `json:"move"`
	PodNamespace string      `json:"podNamespace"`
	Owner        types.UID   `json:"owner"`
	Expires      metav1.Time `json:"expires"`
	// InForce is the Move of the Gate that the policy goes by. It adds that to a dry run.
	InForce string `json:"inForce,omitempty"`
}

type gateObject struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     gateSpec          `json:"spec"`
}

// CheckGateSupport returns an error unless the cluster has the custom resource that the gate needs.
func CheckGateSupport(ctx context.Context, client kubernetes.Interface) error {
	err := client.Discovery().RESTClient().Get().AbsPath("/apis", gateAPI).Do(ctx).Error()
	if err != nil {
		return fmt.Errorf("look for the custom resource gates.%s, which the chart adds with config.steer-with=gate: %w", gateGroup, err)
	}
	return nil
}

func isGated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: state.SteerGate})
}

// apply returns nil only once it has seen the policy go by this move's Gate.
func (g gate) apply(ctx context.Context, move state.Move, expiry time.Time) error {
	spec := gateSpec{Move: move.ID, PodNamespace: move.Workload.Namespace, Expires: metav1.NewTime(expiry)}
	var last error
	inForce := func(ctx context.Context) (bool, error) {
		if spec.Owner == "" {
			spec.Owner, last = g.switchOn(ctx, move, spec)
		}
		seen := ""
		if spec.Owner != "" {
			seen, last = g.put(ctx, spec, dryRun)
		}
		if isRefusal(last) || errors.As(last, new(CalledOff)) {
			return false, last
		}
		return seen == move.ID, g.Recorder.Fence()
	}
	err := wait.PollUntilContextTimeout(ctx, minPoll, switchOnTime, true, inForce)
	if wait.Interrupted(err) {
		err = errors.Join(fmt.Errorf("the chart's MutatingAdmissionPolicy did not take effect within %s", switchOnTime), last)
	}
	return err
}

// switchOn writes the Gate for the victim's controller, whatever its kind, and returns that one's UID.
func (g gate) switchOn(ctx context.Context, move state.Move, spec gateSpec) (types.UID, error) {
	victim, err := readPod(ctx, g.Client, move.Workload.Namespace, move.Pod)
	if err != nil {
		return "", err
	}
	if victim == nil || metav1.GetControllerOfNoCopy(victim) == nil {
		return "", CalledOff("pod " + move.Pod + " is no longer a replica")
	}
	spec.Owner = metav1.GetControllerOfNoCopy(victim).UID
	// A webhook that refuses or changes every update of a pod would keep the gate on for good.
	if err := g.patchGated(ctx, victim, dryRun, "spec", fields{}); err != nil {
		return "", fmt.Errorf("the gate could not be removed again: %w", err)
	}
	if err := g.Recorder.Fence(); err != nil {
		return "", err
	}
	if _, err := g.put(ctx, spec, forReal); err != nil {
		return "", err
	}
	return spec.Owner, nil
}

func (g gate) put(ctx context.Context, spec gateSpec, mode mode) (inForce string, err error) {
	body, err := json.Marshal(gateObject{metav1.TypeMeta{APIVersion: gateAPI, Kind: "Gate"}, metav1.ObjectMeta{Name: state.Name}, spec})
	if err != nil {
		return "", err
	}
	request := g.Client.Discovery().RESTClient().Patch(types.ApplyYAMLPatchType).AbsPath(gatePath).SetHeader("Accept", "application/json").
		Param("fieldManager", state.Name).Param("force", "true").Timeout(requestTimeout).Body(body)
	if mode == dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return "", fmt.Errorf("patch gates: %w", err)
	}
	var answer gateObject
	body, _ = result.Raw()
	err = json.Unmarshal(body, &answer)
	return answer.Spec.InForce, err
}

// switchOff waits until the policy has noticed, so that a list then shows the pods that it gated.
func (g gate) switchOff(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxDelayWhileGated)
	defer cancel()
	if err := g.Recorder.Fence(); err != nil {
		return err
	}
	err := g.Client.Discovery().RESTClient().Delete().AbsPath(gatePath).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("delete gates: %w", err)
	}
	// A pod that is gated later than this is found by a later step or sweep.
	_ = wait.PollUntilContextCancel(ctx, minPoll, true, func(ctx context.Context) (bool, error) {
		seen, err := g.put(ctx, gateSpec{Expires: metav1.Now()}, dryRun)
		return seen == "", err
	})
	return nil
}

func (g gate) clear(ctx context.Context, move state.Move) error {
	return errors.Join(g.switchOff(ctx), g.openUnseen(ctx, move))
}

// openUnseen is open for a process that has no view of the move. If it has not seen the
// replacement yet, that is the workload's gated pod with the victim's name, or else the youngest.
func (g gate) openUnseen(ctx context.Context, move state.Move) error {
	pods, err := g.gated(ctx, move.Workload.Namespace)
	selector, unreadable := labels.Parse(move.Before.Selector)
	if err != nil || unreadable != nil || move.Replacement != "" || (situation{Move: move}).phase() == phasePreparing {
		return cmp.Or(err, g.open(ctx, move, pods))
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, pod := range pods {
		if selector.Matches(labels.Set(pod.Labels)) && move.Replacement != move.Pod {
			move.Replacement, move.ReplacementUID = pod.Name, pod.UID
		}
	}
	return g.open(ctx, move, pods)
}

// SweepGates is the part of Sweep that lets gated pods go. It reads no node.
func (m *Mover) SweepGates(ctx context.Context) error {
	g := gate{m, AnyOtherNode{}}
	// An account that steers with taints has no such right, and a Gate ends by itself.
	review, off := g.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Group: gateGroup, Resource: "gates", Name: state.Name},
		},
	}, metav1.CreateOptions{})
	if off == nil && review.Status.Allowed && !apierrors.IsNotFound(g.Client.Discovery().RESTClient().Get().AbsPath(gatePath).Do(ctx).Error()) {
		off = g.switchOff(ctx)
	}
	pods, err := g.gated(ctx, metav1.NamespaceAll)
	if err = cmp.Or(err, g.open(ctx, state.Move{}, pods)); err == nil && len(pods) > 0 {
		g.Log.Info("removed stale scheduling gates", "pods", len(pods))
	}
	return errors.Join(off, err)
}

func (g gate) gated(ctx context.Context, namespace string) ([]*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := g.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	var pods []*corev1.Pod
	for i := range list.Items {
		if pod := &list.Items[i]; isGated(pod) {
			pods = append(pods, pod)
		}
	}
	return pods, nil
}

// open takes respread's gate off those of the pods that have it, and tries each, whichever fail.
// It nominates a node for the move's replacement first, but that failing keeps no gate on.
func (g gate) open(ctx context.Context, move state.Move, pods []*corev1.Pod) error {
	var errs []error
	for _, pod := range pods {
		if !isGated(pod) {
			continue
		}
		// A nomination stands: the pod's own claim to that node's room would mislead a second check.
		if pod.UID == move.ReplacementUID && pod.Status.NominatedNodeName == "" {
			if err := g.nominate(ctx, move, pod); err != nil && ctx.Err() == nil {
				g.Log.Warn("could not nominate a node, so the scheduler will pick one", "workload", move.Workload.String(), "pod", pod.Name, "error", err)
			}
		}
		errs = append(errs, g.patchGated(ctx, pod, forReal, "spec", fields{"schedulingGates": []fields{{"$patch": "delete", "name": state.SteerGate}}}))
	}
	return errors.Join(errs...)
}

func (g gate) nominate(ctx context.Context, move state.Move, pod *corev1.Pod) error {
	asking, cancel := context.WithTimeout(ctx, maxDelayWhileGated)
	node, err := g.advisor.Nominate(asking, move)
	cancel()
	if err != nil {
		g.Log.Debug("could not check the targets again", "workload", move.Workload.String(), "error", err)
		node, _ = AnyOtherNode{}.Nominate(ctx, move)
	}
	if node == "" {
		return nil
	}
	ctx, cancel = context.WithTimeout(ctx, maxDelayWhileGated)
	defer cancel()
	// One lost request should not waste an eviction.
	_ = wait.PollUntilContextCancel(ctx, minPoll, true, func(ctx context.Context) (bool, error) {
		err = g.patchGated(ctx, pod, forReal, "status", fields{"nominatedNodeName": node})
		return err == nil || isRefusal(err), g.Recorder.Fence()
	})
	return err
}

// patchGated is patchPod behind the fence. It is no error if the pod is gone.
func (g gate) patchGated(ctx context.Context, pod *corev1.Pod, mode mode, part string, change fields) error {
	if err := g.Recorder.Fence(); err != nil {
		return err
	}
	if err := g.patchPod(ctx, pod, mode, part, change); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
