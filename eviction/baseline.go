package eviction

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/state"
)

// takeBaseline notes in the move's record what is there before the move.
func (f *Flight) takeBaseline(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	if err := f.noteWorkload(ctx); err != nil {
		return err
	}
	v, err := f.look(ctx)
	if err != nil {
		return err
	}
	if v.victim == nil || v.workload == nil || metav1.GetControllerOfNoCopy(v.victim) == nil {
		return CalledOff(f.move.Workload.String() + " changed while its move was planned: pod " + f.move.Pod + " is no longer a replica")
	}
	if v.available(append(v.others, v.victim)) < v.workload.desired {
		return CalledOff(f.move.Workload.String() + " changed while its move was planned: not all replicas are available")
	}
	before := &f.move.Before
	if v.workload.kind.ViaReplicaSets {
		before.ReplicaSet = metav1.GetControllerOfNoCopy(v.victim).Name
	}
	before.GraceSeconds = ptr.Deref(v.victim.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	noteNewest(before, v.others)
	return nil
}

func (f *Flight) noteWorkload(ctx context.Context) error {
	if !isKnown(f.move.Workload) {
		return f.noteUnknownWorkload(ctx)
	}
	w, err := readWorkload(ctx, f.mover.Client, f.move.Workload)
	if err != nil {
		return err
	}
	if w == nil {
		return CalledOff(f.move.Workload.String() + " is gone")
	}
	before := &f.move.Before
	before.WorkloadUID, before.Generation, before.Selector = w.UID, w.Generation, w.selector
	before.Desired, before.MinReadySeconds = w.desired, w.minReadySeconds
	return nil
}

// noteUnknownWorkload learns from the victim who controls it, and how many pods that has.
func (f *Flight) noteUnknownWorkload(ctx context.Context) error {
	victim, err := readPod(ctx, f.mover.Client, f.move.Workload.Namespace, f.move.Pod)
	if err != nil {
		return err
	}
	if victim == nil || metav1.GetControllerOfNoCopy(victim) == nil {
		return CalledOff("pod " + f.move.Pod + " is gone, or has no controller")
	}
	f.move.Before.WorkloadUID = metav1.GetControllerOfNoCopy(victim).UID
	pods, _, err := unknownWorkload(f.move).replicas(ctx, f.mover.Client)
	f.move.Before.Replicas = len(pods)
	return err
}

// noteNewest records the youngest replicas, by which a later look tells a new pod from an old one.
func noteNewest(before *state.Baseline, replicas []*corev1.Pod) {
	for _, pod := range replicas {
		created := pod.CreationTimestamp.UTC()
		if created.After(before.Newest) {
			before.Newest, before.NewestUIDs = created, nil
		}
		if created.Equal(before.Newest) {
			before.NewestUIDs = append(before.NewestUIDs, pod.UID)
		}
	}
}
