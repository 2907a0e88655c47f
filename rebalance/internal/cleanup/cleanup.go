// Package cleanup removes what moves left in a cluster. It needs no Lease and no journal.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/respread/respread/eviction"
	"github.com/respread/respread/rebalance/internal/journal"
	"github.com/respread/respread/rebalance/internal/lease"
	"github.com/respread/respread/rebalance/internal/retry"
	"github.com/respread/respread/state"
)

const (
	// leaderPatience is how long a live leader is given to end its move.
	leaderPatience = 45 * time.Second
	// settleTimeout is how long a released pod's budget is given to allow its eviction.
	settleTimeout = 15 * time.Second
	cleanupTime   = 5 * time.Minute
)

type cleaner struct {
	journal.Store
	mover *eviction.Mover
}

// unrecorded is the Recorder of a cleanup, which holds no Lease and so may write no move in flight.
type unrecorded struct{}

func (unrecorded) Save(context.Context, state.Move) error { return nil }
func (unrecorded) Fence() error                           { return nil }

// Run removes all steering, settles every released pod, and removes respread's deletion costs.
// It does as much as it can before it returns an error.
func Run(ctx context.Context, journals journal.Store) error {
	ctx, cancel := context.WithTimeout(ctx, cleanupTime)
	defer cancel()
	c := cleaner{journals, &eviction.Mover{Client: journals.Client, Log: journals.Log, Timeout: settleTimeout, Recorder: unrecorded{}}}
	_ = wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, leaderPatience, true, func(context.Context) (bool, error) { return !c.leaderIsMoving(ctx), nil })
	// With the record at hand, a gated replacement still goes to its target. The sweep reports what fails here.
	if j, _ := c.Read(ctx); j.Move != nil && j.Move.Gated && j.Move.Strategy == state.Evict {
		_ = c.mover.TakeOver(j.Move, eviction.AnyOtherNode{}).Interrupt(ctx)
	}
	// This comes last, since a leader would start on the released pods as soon as an annotation is gone.
	defer c.removeDrainAnnotations(ctx)
	return errors.Join(
		retry.Briefly(ctx, func() error { return c.mover.Sweep(ctx) }),
		retry.Briefly(ctx, func() error { return c.settleAll(ctx) }),
		retry.Briefly(ctx, func() error { return c.removeCosts(ctx) }),
	)
}

// leaderIsMoving reports whether a live leader has a move in flight. Taking its steering off
// would waste an eviction, and an uninstall would take its permissions before it recorded the end.
func (c cleaner) leaderIsMoving(ctx context.Context) bool {
	j, err := c.Read(ctx)
	if err != nil || len(j.MovesInFlight()) == 0 {
		return false
	}
	held, err := c.Client.CoordinationV1().Leases(c.Namespace).Get(ctx, state.Name, metav1.GetOptions{})
	return err == nil && lease.InForce(resourcelock.LeaseSpecToLeaderElectionRecord(&held.Spec))
}

func (c cleaner) settleAll(ctx context.Context) error {
	pods, err := c.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: state.ReleasedLabel})
	if err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	var errs []error
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp != nil {
			continue
		}
		if err := c.settle(ctx, &pod); errors.As(err, new(eviction.CalledOff)) {
			c.Log.Warn("leaving a pod alone", "namespace", pod.Namespace, "pod", pod.Name, "detail", err)
		} else {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// settle undoes a pod's surge if that is free, else finishes it, and else undoes it at any cost.
func (c cleaner) settle(ctx context.Context, pod *corev1.Pod) error {
	move := journal.NewMove("cleanup")
	// Left in flight, the surge's own record would claim the eviction a second time.
	j, _ := c.Read(ctx)
	inFlight := j.MovesInFlight()
	recorded := slices.IndexFunc(inFlight, func(m state.Move) bool { return m.PodUID == pod.UID && m.Strategy == state.Surge })
	if recorded >= 0 {
		move = &inFlight[recorded]
	} else if err := c.mover.Recover(ctx, move, pod.Namespace, pod.Name); err != nil {
		return err
	}
	flight := c.mover.TakeOver(move, eviction.AnyOtherNode{})
	err := flight.Settle(ctx)
	if err == nil && move.Outcome == state.Stalled && !move.Evicted {
		c.Log.Warn("handing a released pod back, so that its ReplicaSet will delete one of its pods", "pod", pod.Name, "detail", move.Detail)
		move.Outcome = ""
		err = flight.HandBack(ctx)
	}
	if err != nil {
		return err
	}
	c.Log.Info("settled a released pod", "workload", move.Workload.String(), "pod", pod.Name, "evicted", move.Evicted, "detail", move.Detail)
	if move.Evicted {
		// The next leader copies it from the journal into its history.
		_, err = c.Change(ctx, func(j *state.Journal) { j.End(*move, 0) })
	}
	return err
}
