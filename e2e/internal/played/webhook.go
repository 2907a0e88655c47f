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
	"k8s.io/client-go/util/cert"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/tools"
)

const loopback = "127.0.0.1"

// Webhook is the chart's webhook on evictions, with one process on loopback in place of its Service.
type Webhook struct {
	cluster *Cluster
	certDir string
	config  *registrationv1.ValidatingWebhookConfiguration
	path    string

	processes []*respread.Process
}

// Replica is a respread that serves the webhook.
type Replica struct {
	*respread.Process
	address string
}

// StartWebhook starts `respread run` with the webhook, and returns once it leads and reviews every eviction. Stop the Webhook afterwards.
func (c *Cluster) StartWebhook(ctx context.Context, flags ...string) (*Webhook, Replica, error) {
	w, err := c.newWebhook(ctx)
	if err != nil {
		return nil, Replica{}, err
	}
	leader, err := w.StartReplica(ctx, flags...)
	if err == nil {
		w.point(w.config, leader)
		err = cluster.Create(ctx, c.Client(), w.config)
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

func (c *Cluster) newWebhook(ctx context.Context) (*Webhook, error) {
	config, err := c.renderWebhook(ctx)
	if err != nil {
		return nil, err
	}
	certDir, err := os.MkdirTemp(c.Dir, "certificate")
	if err != nil {
		return nil, err
	}
	certificate, err := WriteCertificate(certDir)
	if err != nil {
		return nil, err
	}
	config.Webhooks[0].ClientConfig.CABundle = certificate
	return &Webhook{cluster: c, certDir: certDir, config: config, path: *config.Webhooks[0].ClientConfig.Service.Path}, nil
}

// WriteCertificate fills a --webhook-cert-dir for a webhook on loopback, and returns the certificate to trust.
func WriteCertificate(dir string) ([]byte, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey(loopback, nil, nil)
	if err != nil {
		return nil, err
	}
	return certificate, errors.Join(
		os.WriteFile(filepath.Join(dir, corev1.TLSCertKey), certificate, 0o600),
		os.WriteFile(filepath.Join(dir, corev1.TLSPrivateKeyKey), key, 0o600),
	)
}

func (c *Cluster) renderWebhook(ctx context.Context) (*registrationv1.ValidatingWebhookConfiguration, error) {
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
	for document := range bytes.SplitSeq(rendered, []byte("\n---\n")) {
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode(document, nil, nil)
		if err != nil {
			return nil, fmt.Errorf("decode the chart's webhook: %w", err)
		}
		if config, found := object.(*registrationv1.ValidatingWebhookConfiguration); found {
			return config, nil
		}
	}
	return nil, errors.New("the chart has no ValidatingWebhookConfiguration")
}

func (w *Webhook) point(config *registrationv1.ValidatingWebhookConfiguration, at Replica) {
	config.Webhooks[0].ClientConfig.Service = nil
	config.Webhooks[0].ClientConfig.URL = new("https://" + at.address + w.path)
}

// StartReplica starts one more `respread run`, which gets no reviews until RouteTo.
func (w *Webhook) StartReplica(ctx context.Context, flags ...string) (Replica, error) {
	port, err := w.cluster.ReservePort()
	if err != nil {
		return Replica{}, err
	}
	address := net.JoinHostPort(loopback, strconv.Itoa(port))
	args := []string{"run", "--webhook-listen=" + address, "--webhook-cert-dir=" + w.certDir}
	process, err := w.cluster.Command().Start(ctx, append(args, flags...)...)
	if err != nil {
		return Replica{}, err
	}
	w.processes = append(w.processes, process)
	replica := Replica{Process: process, address: address}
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
	w.point(config, replica)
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
	err := cluster.Delete(ctx, w.cluster.Client(), w.config)
	for _, process := range w.processes {
		process.Kill()
	}
	return err
}
