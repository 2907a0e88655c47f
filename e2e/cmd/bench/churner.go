package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/cmd/bench/internal/synthetic"
	"github.com/respread/respread/e2e/internal/kubelet"
)

const (
	changesPerSecond = 100
	// replacementsAtOnce makes each take five seconds.
	replacementsAtOnce = 80
)

// churner replaces random pods at a steady rate of changes. Every change alters respread's record of a pod.
type churner struct {
	cluster     synthetic.Cluster
	store       *synthetic.Store
	generations map[int]int
	random      *rand.Rand
	// underWay is taken in turn.
	underWay [replacementsAtOnce]replacement
	turn     int
}

// replacement is the changes that are still to come: states to store, and last the pod to delete.
type replacement struct {
	number int
	pods   []*corev1.Pod
}

func newChurner(cluster synthetic.Cluster, store *synthetic.Store) *churner {
	return &churner{cluster: cluster, store: store, generations: map[int]int{}, random: rand.New(rand.NewPCG(1, 1))}
}

// start makes changes until stop is called, which returns how many it made a second, and may be called again.
func (c *churner) start(ctx context.Context) (stop func() (float64, error)) {
	going, cancel := context.WithCancel(ctx)
	began, changes, failure := time.Now(), 0, make(chan error, 1)
	go func() {
		var err error
		for ; err == nil && going.Err() == nil; changes++ {
			err = c.change(ctx)
			time.Sleep(time.Until(began.Add(time.Duration(changes+1) * time.Second / changesPerSecond)))
		}
		failure <- err
	}()
	return sync.OnceValues(func() (float64, error) {
		cancel()
		err := <-failure
		return float64(changes) / time.Since(began).Seconds(), err
	})
}

func (c *churner) change(ctx context.Context) error {
	c.turn = (c.turn + 1) % len(c.underWay)
	r := &c.underWay[c.turn]
	if len(r.pods) == 0 {
		*r = c.newReplacement()
	}
	pod := r.pods[0]
	if r.pods = r.pods[1:]; len(r.pods) == 0 {
		return c.store.Delete(ctx, pod)
	}
	return c.store.Put(ctx, pod)
}

// podsOn returns the pods that are now on a node.
func (c *churner) podsOn(node int) []*corev1.Pod {
	var pods []*corev1.Pod
	for number := range c.cluster.Pods() {
		if app, replica := c.cluster.App(number); app.Hosts[replica] == node {
			pods = append(pods, app.Pod(replica, c.generations[number]))
		}
	}
	return pods
}

// newReplacement has six changes: a pod terminates, another is created, bound to the same node, started and Ready, and the first is gone.
func (c *churner) newReplacement() replacement {
	number := c.random.IntN(c.cluster.Pods())
	for slices.ContainsFunc(c.underWay[:], func(r replacement) bool { return r.number == number }) {
		number = c.random.IntN(c.cluster.Pods())
	}
	app, replica := c.cluster.App(number)
	old, ready := app.Pod(replica, c.generations[number]), app.Pod(replica, c.generations[number]+1)
	c.generations[number]++

	now := metav1.Now()
	old.DeletionTimestamp, old.DeletionGracePeriodSeconds = &now, old.Spec.TerminationGracePeriodSeconds
	ready.CreationTimestamp = now
	for i := range ready.Status.Conditions {
		ready.Status.Conditions[i].LastTransitionTime = now
	}
	bound := ready.DeepCopy()
	bound.Status = corev1.PodStatus{Phase: corev1.PodPending}
	pending := bound.DeepCopy()
	pending.Spec.NodeName = ""
	return replacement{number, []*corev1.Pod{old, pending, bound, kubelet.Running(ready, false, now.Time), ready, old}}
}
