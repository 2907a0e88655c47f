package eviction

import (
	"context"
	"errors"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/respread/respread/eviction/deletioncost"
)

// ErrPodChanged means that a deletion cost was not written, since the pod is no longer as its caller saw it.
var ErrPodChanged = errors.New("the pod has changed")

// CostChange is one write of a pod's deletion cost.
type CostChange struct {
	Namespace, Pod string
	UID            types.UID
	// From is the cost that the pod must still have. A removal asks only who set it, since the leader may have ranked the pod again.
	From deletioncost.Cost
	// To is the new cost. With 0, respread's cost and mark are removed, and anybody else's cost stays.
	To int32
	// SeenAt is a resource version at which the pod had From, and was neither terminating nor released. It may be "".
	SeenAt string
}

// CostRemoval returns the change that takes respread's annotations off a pod.
func CostRemoval(pod *corev1.Pod) CostChange {
	return CostChange{Namespace: pod.Namespace, Pod: pod.Name, UID: pod.UID, From: deletioncost.Read(pod.Annotations)}
}

// ChangeCost patches only a version of the pod that has been seen, so that it cannot overwrite a cost that somebody has just set.
func (m *Mover) ChangeCost(ctx context.Context, change CostChange) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		seen, err := m.podToChange(ctx, change)
		if err != nil {
			return err
		}
		// After a conflict, that version is out of date.
		change.SeenAt = ""
		if err := m.Recorder.Fence(); err != nil {
			return err
		}
		return m.patchPod(ctx, seen, forReal, "metadata", fields{"resourceVersion": seen.ResourceVersion, "annotations": change.annotations()})
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return ErrPodChanged
	}
	return err
}

// podToChange returns a version of the pod to which a change applies. It reads the pod unless the caller has seen one.
func (m *Mover) podToChange(ctx context.Context, change CostChange) (*corev1.Pod, error) {
	if change.SeenAt != "" {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: change.Namespace, Name: change.Pod, UID: change.UID, ResourceVersion: change.SeenAt,
		}}, nil
	}
	pod, err := readPodMetadata(ctx, m.Client, change.Namespace, change.Pod)
	if err == nil && !change.appliesTo(pod) {
		return nil, ErrPodChanged
	}
	return pod, err
}

// appliesTo judges the pod as it is now.
func (c CostChange) appliesTo(pod *corev1.Pod) bool {
	if pod.UID != c.UID || pod.DeletionTimestamp != nil {
		return false
	}
	current := deletioncost.Read(pod.Annotations)
	if c.To == 0 {
		return current.SetBy == c.From.SetBy
	}
	return current == c.From && !current.IsForeign() && !isReleased(pod)
}

func (c CostChange) annotations() fields {
	switch {
	case c.To != 0:
		text := strconv.Itoa(int(c.To))
		return fields{corev1.PodDeletionCost: text, deletioncost.MarkKey: text}
	case c.From.IsOwn():
		return fields{corev1.PodDeletionCost: nil, deletioncost.MarkKey: nil}
	default:
		return fields{deletioncost.MarkKey: nil}
	}
}

// costRemovalTime is the longest that an undo waits for the removal of costs. A process that is told to stop has little more.
const costRemovalTime = 2 * time.Second

// removeCosts comes before an undo, which leaves the ReplicaSet with one pod too many. If the replacement turns
// Ready just then, respread's costs must not be what picks the pod that goes. No failure here stops the undo.
func (f *Flight) removeCosts(ctx context.Context, v *view) {
	if v == nil || v.victim == nil || v.set == nil || !isReleased(v.victim) {
		return
	}
	removing, cancel := context.WithTimeout(ctx, costRemovalTime)
	defer cancel()
	// The victim is first. Once it has no cost, it and the replacement go before all others, and the controller's own order picks one.
	for _, pod := range append([]*corev1.Pod{v.victim}, f.situation(v).podsOfSet()...) {
		removal := CostRemoval(pod)
		if !removal.From.IsOwn() {
			continue
		}
		err := f.mover.ChangeCost(removing, removal)
		if err != nil && !errors.Is(err, ErrPodChanged) {
			f.warn(ctx, "could not remove the deletion costs before an undo", err)
			return
		}
	}
}
