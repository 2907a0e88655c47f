package eviction

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/respread/respread/state"
)

// maxDelayWhileGated is the most that is spent on anything else while a pod may be gated.
const maxDelayWhileGated = 2 * time.Second

// gate steers the replacement itself. It has admission put a scheduling gate on the new pod (see gateobject.go),
// nominates a node for it, and removes the gate. The scheduler tries a pod's nominated node first.
type gate struct {
	*Mover
	advisor Advisor
}

func isGated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: state.SteerGate})
}

func (g gate) apply(ctx context.Context, move state.Move, expiry time.Time) error {
	return g.switchOn(ctx, move, expiry)
}

func (g gate) clear(ctx context.Context, move state.Move) error {
	return errors.Join(g.switchOff(ctx), g.openUnseen(ctx, move))
}

// openUnseen is open for a process that has no view of the move, and has to list the gated pods itself.
func (g gate) openUnseen(ctx context.Context, move state.Move) error {
	pods, err := g.gated(ctx, move.Workload.Namespace)
	if err != nil {
		return err
	}
	if replacement := likelyReplacement(move, pods); replacement != nil {
		move.Replacement = replacement.Name
		move.ReplacementUID = replacement.UID
	}
	return g.open(ctx, move, pods)
}

// likelyReplacement is for a move that expects a replacement and has not recorded one, and is nil for any other.
// It is the workload's gated pod with the victim's name, or else the youngest.
func likelyReplacement(move state.Move, gated []*corev1.Pod) *corev1.Pod {
	if move.Replacement != "" || (situation{Move: move}).phase() == phasePreparing {
		return nil
	}
	selector, err := labels.Parse(move.Before.Selector)
	if err != nil {
		return nil
	}
	var youngest *corev1.Pod
	for _, pod := range gated {
		if !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		if pod.Name == move.Pod {
			return pod
		}
		if youngest == nil || !pod.CreationTimestamp.Before(&youngest.CreationTimestamp) {
			youngest = pod
		}
	}
	return youngest
}

// SweepGates is the part of Sweep that lets gated pods go. It reads no node.
func (m *Mover) SweepGates(ctx context.Context) error {
	g := gate{m, AnyOtherNode{}}
	return errors.Join(g.switchOffLeftover(ctx), g.openAll(ctx))
}

func (g gate) openAll(ctx context.Context) error {
	pods, err := g.gated(ctx, metav1.NamespaceAll)
	if err != nil || len(pods) == 0 {
		return err
	}
	if err := g.open(ctx, state.Move{}, pods); err != nil {
		return err
	}
	g.Log.Info("removed stale scheduling gates", "pods", len(pods))
	return nil
}

// gated lists the pods that have respread's scheduling gate.
func (g gate) gated(ctx context.Context, namespace string) ([]*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := g.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	var pods []*corev1.Pod
	for i := range list.Items {
		pod := &list.Items[i]
		if isGated(pod) {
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
				g.Log.Warn("could not nominate a node, so the scheduler will pick one",
					"workload", move.Workload.String(), "pod", pod.Name, "error", err)
			}
		}
		withoutGate := fields{"schedulingGates": []fields{{"$patch": "delete", "name": state.SteerGate}}}
		errs = append(errs, g.patchGated(ctx, pod, forReal, "spec", withoutGate))
	}
	return errors.Join(errs...)
}

func (g gate) nominate(ctx context.Context, move state.Move, pod *corev1.Pod) error {
	node := g.chooseNode(ctx, move)
	if node == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, maxDelayWhileGated)
	defer cancel()
	// One lost request should not waste an eviction.
	var lastErr error
	_ = wait.PollUntilContextCancel(ctx, minPoll, true, func(ctx context.Context) (bool, error) {
		lastErr = g.patchGated(ctx, pod, forReal, "status", fields{"nominatedNodeName": node})
		return lastErr == nil || isRefusal(lastErr), g.Recorder.Fence()
	})
	return lastErr
}

// chooseNode asks the advisor for the best target as things are now, and goes by the plan if it gets no answer in time.
func (g gate) chooseNode(ctx context.Context, move state.Move) string {
	asking, cancel := context.WithTimeout(ctx, maxDelayWhileGated)
	defer cancel()
	node, err := g.advisor.Nominate(asking, move)
	if err != nil {
		g.Log.Debug("could not check the targets again", "workload", move.Workload.String(), "error", err)
		node, _ = AnyOtherNode{}.Nominate(ctx, move) // It cannot fail.
	}
	return node
}

// patchGated is patchPod behind the fence. It is no error if the pod is gone.
func (g gate) patchGated(ctx context.Context, pod *corev1.Pod, mode mode, part string, change fields) error {
	if err := g.Recorder.Fence(); err != nil {
		return err
	}
	err := g.patchPod(ctx, pod, mode, part, change)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
