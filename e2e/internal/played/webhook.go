package played

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/tools"
)

const loopback = "127.0.0.1"

// Webhook is the chart's webhook on evictions, with the chart's certificate. Its Service leads to one process on loopback.
type Webhook struct {
	cluster *Cluster
	certDir string
	config  *registrationv1.ValidatingWebhookConfiguration
	service *corev1.Service

	processes []*respread.Process
}

// Replica is a respread that serves the webhook.
type Replica struct {
	*respread.Process
	port int32
}

// StartWebhook starts `respread run` with the webhook, and returns once it leads and reviews every eviction. Stop the Webhook afterwards.
func (c *Cluster) StartWebhook(ctx context.Context, flags ...string) (*Webhook, Replica, error) {
	w, err := c.renderWebhook(ctx)
	if err != nil {
		return nil, Replica{}, err
	}
	leader, err := w.StartReplica(ctx, flags...)
	if err == nil {
		w.config.Webhooks[0].ClientConfig.Service.Port = &leader.port
		err = cluster.Create(ctx, c.Client(), w.service, w.config)
	}
	if err == nil {
		err = w.RouteTo(ctx, leader)
	}
	if err == nil {
		err = w.awaitLeader(ctx)
	}
	if err != nil {
		return nil, Replica{}, errors.Join(err, w.Stop(ctx))
	}
	return w, leader, nil
}

func (c *Cluster) renderWebhook(ctx context.Context) (*Webhook, error) {
	root, err := respread.Root()
	if err != nil {
		return nil, err
	}
	rendered, err := c.Run(ctx, tools.Helm, nil, "template", string(Default), filepath.Join(root, "charts", "respread"),
		"--namespace="+releaseNamespace, "--kube-version="+tools.ServerVersion(), "--show-only=templates/webhook.yaml",
		"--set=image.repository=localhost/respread,webhook.enabled=true,rbac.allowSurge=true")
	if err != nil {
		return nil, err
	}
	w := &Webhook{cluster: c}
	var secret *corev1.Secret
	for document := range bytes.SplitSeq(rendered, []byte("\n---\n")) {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode(document, nil, nil)
		if err != nil {
			return nil, fmt.Errorf("decode the chart's webhook: %w", err)
		}
		switch object := object.(type) {
		case *corev1.Secret:
			secret = object
		case *corev1.Service:
			w.service = object
			w.service.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: loopback}
		case *registrationv1.ValidatingWebhookConfiguration:
			w.config = object
		}
	}
	w.certDir, err = os.MkdirTemp(c.Dir, "certificate")
	if err != nil {
		return nil, err
	}
	for name, content := range secret.Data {
		if err := os.WriteFile(filepath.Join(w.certDir, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// StartReplica starts one more `respread run`, which gets no reviews until RouteTo.
func (w *Webhook) StartReplica(ctx context.Context, flags ...string) (Replica, error) {
	port, err := w.cluster.ReservePort()
	if err != nil {
		return Replica{}, err
	}
	args := []string{"run", "--webhook-listen=" + net.JoinHostPort(loopback, strconv.Itoa(port)), "--webhook-cert-dir=" + w.certDir}
	process, err := w.cluster.Command().Start(ctx, append(args, flags...)...)
	if err != nil {
		return Replica{}, err
	}
	w.processes = append(w.processes, process)
	replica := Replica{Process: process, port: int32(port)}
	_, err = process.Await(ctx, "the webhook follows the cluster", nil)
	return replica, err
}

// RouteTo returns once the API server sends its reviews to a replica.
func (w *Webhook) RouteTo(ctx context.Context, replica Replica) error {
	configs := w.cluster.Client().AdmissionregistrationV1().ValidatingWebhookConfigurations()
	config, err := configs.Get(ctx, w.config.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	config.Webhooks[0].ClientConfig.Service.Port = &replica.port
	if _, err := configs.Update(ctx, config, metav1.UpdateOptions{}); err != nil {
		return err
	}
	probe := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "probe"}}
	return cluster.Eventually(ctx, func() error {
		// Admission comes before the API server finds that there is no such pod.
		answer := w.cluster.Client().PolicyV1().Evictions(probe.Namespace).Evict(ctx, probe)
		if len(replica.Log().Records("reviewed an eviction")) == 0 {
			return fmt.Errorf("the webhook was not asked, and the answer was: %w\n%s", answer, replica.Log())
		}
		return nil
	})
}

// awaitLeader waits until the journal names a leader that takes held evictions.
func (w *Webhook) awaitLeader(ctx context.Context) error {
	return cluster.Eventually(ctx, func() error {
		journal, err := w.cluster.Client().CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "respread", metav1.GetOptions{})
		if err == nil && !strings.Contains(journal.Data["journal"], `"webhookLeader"`) {
			return errors.New("the journal names no leader with a webhook")
		}
		return err
	})
}

// Stop removes the webhook, and kills its processes.
func (w *Webhook) Stop(ctx context.Context) error {
	client := w.cluster.Client()
	err := errors.Join(cluster.Delete(ctx, client, w.config), cluster.Delete(ctx, client, w.service))
	for _, process := range w.processes {
		process.Kill()
	}
	return err
}
