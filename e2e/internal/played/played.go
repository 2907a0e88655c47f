// Package played is a cluster.Cluster made of a real control plane and played nodes.
package played

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/e2e/internal/audit"
	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/judge"
	"github.com/respread/respread/e2e/internal/kubelet"
	"github.com/respread/respread/e2e/internal/respread"
)

// Cluster runs respread as a process beside the control plane.
type Cluster struct {
	*controlplane.Plane
	// User is who respread acts as.
	User controlplane.User

	auditOffset int64
	requests    []audit.Request
}

var _ cluster.Cluster = (*Cluster)(nil)

// Start returns an empty cluster, which runs until Stop. respread may do anything in it.
func Start(ctx context.Context, options controlplane.Options) (*Cluster, error) {
	plane, err := controlplane.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	return &Cluster{Plane: plane, User: controlplane.Respread}, nil
}

// Client implements cluster.Cluster.
func (c *Cluster) Client() kubernetes.Interface { return c.Plane.Client }

// Image implements cluster.Cluster. Nothing pulls it.
func (c *Cluster) Image() string { return "played" }

// NodeName implements cluster.Cluster.
func (c *Cluster) NodeName(alias string) string { return alias }

// AddNodes implements cluster.Cluster.
func (c *Cluster) AddNodes(ctx context.Context, nodes ...*corev1.Node) error {
	for _, node := range nodes {
		if err := cluster.Create(ctx, c.Client(), node); err != nil {
			return err
		}
	}
	return nil
}

// Command returns a way to run respread with a fresh history.
func (c *Cluster) Command() respread.Command {
	command := respread.Command{Kubeconfig: c.Kubeconfig(c.User), State: filepath.Join(c.Dir, "history-"+rand.Text()+".db")}
	if c.Gates() {
		command.Env = []string{"RESPREAD_STEER_WITH=gate"}
	}
	return command
}

// RunOnce implements cluster.Cluster.
func (c *Cluster) RunOnce(ctx context.Context, flags ...string) (respread.Result, error) {
	return c.Command().Run(ctx, append([]string{"run", "--once"}, flags...)...)
}

// Requests implements cluster.Cluster.
func (c *Cluster) Requests(ctx context.Context) ([]audit.Request, error) {
	more, next, err := c.Audit(ctx, c.auditOffset)
	if err != nil {
		return nil, err
	}
	c.auditOffset, c.requests = next, append(c.requests, audit.By(more, string(c.User))...)
	return slices.Clone(c.requests), nil
}

// Reset implements cluster.Cluster.
func (c *Cluster) Reset(ctx context.Context) error {
	client := c.Client()
	c.Kubelet.Release()
	c.Kubelet.SetStartUp(0)
	c.Kubelet.SetShutdown(kubelet.DefaultShutdown)
	// Nodes go first, so that the scheduler has forgotten them when the next pods arrive.
	if err := client.CoreV1().Nodes().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		return err
	}
	if err := cluster.Clear(ctx, client); err != nil {
		return fmt.Errorf("clear the cluster: %w", err)
	}
	if err := c.dropNamespaces(ctx); err != nil {
		return fmt.Errorf("remove namespaces: %w", err)
	}
	if err := cluster.Forget(ctx, client, metav1.NamespaceSystem); err != nil {
		return err
	}
	if err := client.Discovery().RESTClient().Delete().AbsPath(judge.GatePath).Do(ctx).Error(); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	_, err := c.Requests(ctx)
	c.requests = nil
	return err
}

// dropNamespaces does not wait for the namespace controller, which takes five seconds over each. Clear has emptied them.
func (c *Cluster) dropNamespaces(ctx context.Context) error {
	namespaces := c.Client().CoreV1().Namespaces()
	return cluster.Eventually(ctx, func() error {
		list, err := namespaces.List(ctx, metav1.ListOptions{LabelSelector: cluster.AppLabel})
		if err != nil || len(list.Items) == 0 {
			return err
		}
		for _, namespace := range list.Items {
			if namespace.DeletionTimestamp == nil {
				if err := namespaces.Delete(ctx, namespace.Name, metav1.DeleteOptions{}); err != nil {
					return err
				}
			}
			namespace.ResourceVersion, namespace.Spec.Finalizers = "", nil
			if _, err := namespaces.Finalize(ctx, &namespace, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
		return fmt.Errorf("namespace %s is still there", list.Items[0].Name)
	})
}
