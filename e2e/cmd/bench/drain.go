package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/kubelet"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/tools"
)

const (
	drainedPods, drainedDeployments = 60, 40
	drainedPodStartUp               = 5 * time.Second
)

// drainedWorkloads have one or two replicas each, all on n1.
func drainedWorkloads() []cluster.Workload {
	var workloads []cluster.Workload
	for i := range drainedDeployments {
		w := cluster.Workload{Namespace: "shop", Name: fmt.Sprint("app-", i), On: "n1", Pod: cluster.Requests(corev1.ResourceCPU, "50m")}
		if i < drainedPods-drainedDeployments {
			w.On = "n1 n1"
		}
		workloads = append(workloads, w)
	}
	return workloads
}

// drainFigures are those of one drain.
type drainFigures struct {
	// took is until the command has ended, and every Deployment has all its replicas available.
	took time.Duration
	// mostDown is how many replicas were missing at one time.
	mostDown     int
	steeredNodes int
}

func (f drainFigures) String() string {
	return fmt.Sprintf("%.1f s, with up to %d replicas missing", f.took.Seconds(), f.mostDown)
}

// drain compares `respread drain` with kubectl drain, on a control plane with played nodes.
func (b *bench) drain(ctx context.Context) error {
	b.leave()
	kubectl, err := tools.Find(ctx, tools.Kubectl)
	if err != nil {
		return err
	}
	c, err := played.Start(ctx, controlplane.Options{Etcd: b.etcd})
	if err != nil {
		return err
	}
	defer c.Stop()
	kubeconfig := "--kubeconfig=" + c.Kubeconfig(c.User)
	plain := []string{kubectl, "drain", "n1", kubeconfig, "--cache-dir=" + filepath.Join(b.dir, "kubectl")}
	surging := []string{b.binary, "drain", "n1", kubeconfig, "--parallel=40", "--state=" + filepath.Join(b.dir, "drain.db")}

	fmt.Printf("\nA drain of %d pods in %d Deployments, which take %s to start\n", drainedPods, drainedDeployments, drainedPodStartUp)
	var kubectlTimes, respreadTimes []time.Duration
	for range b.runs {
		theirs, err := timeDrain(ctx, c, plain)
		if err != nil {
			return err
		}
		ours, err := timeDrain(ctx, c, surging)
		if err != nil {
			return err
		}
		fmt.Printf("  kubectl: %s; respread: %s, and %d nodes steered away from\n", theirs, ours, ours.steeredNodes)
		if ours.mostDown > 0 {
			return errors.New("respread drain left a workload short")
		}
		kubectlTimes = append(kubectlTimes, theirs.took)
		respreadTimes = append(respreadTimes, ours.took)
	}
	ratio := median(respreadTimes, time.Duration.Seconds) / median(kubectlTimes, time.Duration.Seconds)
	report("time, as a multiple of kubectl's", ratio, 1.5, "x")
	return nil
}

// timeDrain builds the cluster anew, and runs a command that drains n1.
func timeDrain(ctx context.Context, c *played.Cluster, command []string) (drainFigures, error) {
	if err := placeAll(ctx, c, drainedWorkloads()); err != nil {
		return drainFigures{}, err
	}
	c.Kubelet.SetStartUp(drainedPodStartUp)
	watcher, err := judge.Start(ctx, c.Client())
	if err != nil {
		return drainFigures{}, err
	}
	defer watcher.Stop()

	began := time.Now()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "RESPREAD_") })
	if output, err := cmd.CombinedOutput(); err != nil {
		return drainFigures{}, fmt.Errorf("%s: %w\n%s", command[0], err, output)
	}
	if err := cluster.Eventually(ctx, func() error { return checkAllAvailable(ctx, c) }); err != nil {
		return drainFigures{}, err
	}
	took := time.Since(began)
	requests, err := c.Requests(ctx)
	if err != nil {
		return drainFigures{}, err
	}
	verdict, err := watcher.Verdict(ctx, requests)
	return drainFigures{took: took, mostDown: verdict.MostDown, steeredNodes: len(verdict.Steered)}, err
}

func placeAll(ctx context.Context, c *played.Cluster, workloads []cluster.Workload) error {
	if err := c.Reset(ctx); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(5)
	for _, w := range workloads {
		group.Go(func() error { return cluster.Place(ctx, c, w) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.AddNodes(ctx, cluster.Nodes(4)...)
}

// checkAllAvailable reads the pods, since a Deployment's status can still be that from before the drain.
func checkAllAvailable(ctx context.Context, c *played.Cluster) error {
	pods, err := c.Client().CoreV1().Pods("shop").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!=n1"})
	if err != nil {
		return err
	}
	ready := 0
	for i := range pods.Items {
		if kubelet.Ready(&pods.Items[i]) {
			ready++
		}
	}
	if ready < drainedPods {
		return fmt.Errorf("%d of %d pods are Ready on other nodes", ready, drainedPods)
	}
	return nil
}
