package eviction

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/state"
)

// The object Gate is the switch of the chart's MutatingAdmissionPolicy.
// While it exists, the policy puts a scheduling gate on the new pods of one owner.

const (
	gateGroup = "respread.io"
	gateAPI   = gateGroup + "/v1"
	gatePath  = "/apis/" + gateAPI + "/gates/" + state.Name

	// switchOnTime is how long the policy may take to follow a new Gate.
	switchOnTime = 10 * time.Second
)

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

// switchOn returns nil only once it has seen the policy go by this move's Gate.
func (g gate) switchOn(ctx context.Context, move state.Move, expiry time.Time) error {
	spec := gateSpec{Move: move.ID, PodNamespace: move.Workload.Namespace, Expires: metav1.NewTime(expiry)}
	var lastErr error
	isInForce := func(ctx context.Context) (bool, error) {
		// The owner is empty until the Gate is written.
		if spec.Owner == "" {
			spec.Owner, lastErr = g.createGate(ctx, move, spec)
		}
		moveInForce := ""
		if spec.Owner != "" {
			moveInForce, lastErr = g.putGate(ctx, spec, dryRun)
		}
		// Any other error may pass, and is tried again.
		if isRefusal(lastErr) || errors.As(lastErr, new(CalledOff)) {
			return false, lastErr
		}
		return moveInForce == move.ID, g.Recorder.Fence()
	}
	err := wait.PollUntilContextTimeout(ctx, minPoll, switchOnTime, true, isInForce)
	if wait.Interrupted(err) {
		return errors.Join(fmt.Errorf("the chart's MutatingAdmissionPolicy did not take effect within %s", switchOnTime), lastErr)
	}
	return err
}

// createGate writes the Gate for the victim's controller, whatever its kind, and returns that controller's UID.
func (g gate) createGate(ctx context.Context, move state.Move, spec gateSpec) (types.UID, error) {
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
	if _, err := g.putGate(ctx, spec, forReal); err != nil {
		return "", err
	}
	return spec.Owner, nil
}

// putGate creates or updates the Gate. For a dry run, it returns the move whose Gate the policy goes by.
func (g gate) putGate(ctx context.Context, spec gateSpec, mode mode) (moveInForce string, err error) {
	body, err := json.Marshal(gateObject{
		TypeMeta: metav1.TypeMeta{APIVersion: gateAPI, Kind: "Gate"},
		Metadata: metav1.ObjectMeta{Name: state.Name},
		Spec:     spec,
	})
	if err != nil {
		return "", err
	}
	request := g.Client.Discovery().RESTClient().Patch(types.ApplyYAMLPatchType).
		AbsPath(gatePath).
		SetHeader("Accept", "application/json").
		Param("fieldManager", state.Name).
		Param("force", "true").
		Timeout(requestTimeout).
		Body(body)
	if mode == dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return "", fmt.Errorf("patch gates: %w", err)
	}
	text, _ := result.Raw() // Its error is the one above, without the server's message.
	var answer gateObject
	if err := json.Unmarshal(text, &answer); err != nil {
		return "", err
	}
	return answer.Spec.InForce, nil
}

// switchOff deletes the Gate and waits until the policy has noticed, so that a list then shows the pods that it gated.
func (g gate) switchOff(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxDelayWhileGated)
	defer cancel()
	if err := g.Recorder.Fence(); err != nil {
		return err
	}
	err := g.Client.Discovery().RESTClient().Delete().AbsPath(gatePath).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("delete gates: %w", err)
	}
	// A pod that is gated later than this is found by a later step or sweep.
	_ = wait.PollUntilContextCancel(ctx, minPoll, true, func(ctx context.Context) (bool, error) {
		moveInForce, err := g.putGate(ctx, gateSpec{Expires: metav1.Now()}, dryRun)
		return moveInForce == "", err
	})
	return nil
}

// switchOffLeftover is switchOff for a sweep, which writes nothing unless there may be a Gate.
func (g gate) switchOffLeftover(ctx context.Context) error {
	getGate := &authorizationv1.ResourceAttributes{Verb: "get", Group: gateGroup, Resource: "gates", Name: state.Name}
	question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: getGate}}
	review, err := g.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	if !review.Status.Allowed {
		return nil // An account that steers with taints has no such permission, and a Gate expires by itself.
	}
	err = g.Client.Discovery().RESTClient().Get().AbsPath(gatePath).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return g.switchOff(ctx)
}

// DeleteGatePolicy deletes the MutatingAdmissionPolicy of that name and its binding, through whichever
// version of their API the cluster serves. It is no error if they are gone, or if it serves none.
func DeleteGatePolicy(ctx context.Context, client kubernetes.Interface, name string) error {
	admission := client.AdmissionregistrationV1()
	betaAdmission := client.AdmissionregistrationV1beta1()
	for _, deleteObject := range []func(context.Context, string, metav1.DeleteOptions) error{
		admission.MutatingAdmissionPolicyBindings().Delete,
		admission.MutatingAdmissionPolicies().Delete,
		betaAdmission.MutatingAdmissionPolicyBindings().Delete,
		betaAdmission.MutatingAdmissionPolicies().Delete,
	} {
		err := deleteObject(ctx, name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete the MutatingAdmissionPolicy %s and its binding: %w", name, err)
		}
	}
	return nil
}
