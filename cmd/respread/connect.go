package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	probeTimeout   = 8 * time.Second
	requestTimeout = 20 * time.Second
)

var errNoCluster = errors.New("no cluster is configured: give --kubeconfig, set KUBECONFIG, or choose a context with --context")

// Left alone, client-go would take whatever listens on localhost:8080 for the cluster.
func init() { clientcmd.ClusterDefaults.Server = "" }

// restConfig finds the cluster as kubectl does, without contacting it.
func (a *app) restConfig() (*rest.Config, error) {
	cluster, err := a.kube.ToRESTConfig()
	if errors.Is(err, genericclioptions.ErrEmptyConfig) {
		return nil, errNoCluster
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	if *a.kube.Impersonate != cluster.Impersonate.UserName && *a.kube.Impersonate != "" {
		return nil, errors.New("--as needs a kubeconfig; it does not work with the pod's service account")
	}
	cluster.UserAgent = "respread/" + currentBuild().Version
	return cluster, nil
}

// currentNamespace returns the one that kubectl would use.
func (a *app) currentNamespace() (string, error) {
	namespace, _, err := a.kube.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	return cmp.Or(namespace, metav1.NamespaceDefault), nil
}

// connect returns a cluster that answers and accepts the credentials.
func (a *app) connect(ctx context.Context) (*rest.Config, error) {
	cluster, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	if cluster.ExecProvider == nil {
		return cluster, probe(ctx, cluster)
	}
	cluster, guard, err := a.guardPlugin(ctx, cluster)
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	// The time may go on a login that the plugin asks for.
	err = probe(ctx, cluster)
	if errors.Is(err, context.DeadlineExceeded) {
		guard.abandoned.Wait()
		err = probe(ctx, cluster)
	}
	return cluster, err
}

func probe(ctx context.Context, cluster *rest.Config) error {
	client, err := corev1client.NewForConfig(cluster)
	if err != nil {
		return fmt.Errorf("read the kubeconfig: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(cluster.Timeout, probeTimeout))
	defer cancel()
	err = client.RESTClient().Get().AbsPath("/version").MaxRetries(2).Do(ctx).Error()
	var status apierrors.APIStatus
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s refused the credentials (Unauthorized); they may have expired", cluster.Host)
	case err != nil && !errors.As(err, &status):
		return fmt.Errorf("cannot reach the API server at %s: %w", cluster.Host, err)
	}
	// Any other answer is for the real requests to deal with.
	return nil
}

// connectBriefly is connect for a command that makes a few small requests, none of which may hang.
func (a *app) connectBriefly(ctx context.Context) (*rest.Config, kubernetes.Interface, error) {
	cluster, err := a.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	cluster.Timeout = cmp.Or(cluster.Timeout, requestTimeout)
	client, err := kubernetes.NewForConfig(cluster)
	return cluster, client, err
}
