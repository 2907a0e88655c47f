package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/respread/respread/e2e/cmd/bench/internal/synthetic"
)

const (
	evictedAtOnce = 100
	// fewestWebhookNodes leaves room for podsToEvict.
	fewestWebhookNodes = 200
	// cordonLead is how long after its cordon kubectl drain begins to evict.
	cordonLead = 100 * time.Millisecond
)

// webhook measures the answers to many evictions at once, as the API server would wait for them.
func (b *bench) webhook(ctx context.Context, nodes int) error {
	s, err := b.busySite(ctx, nodes)
	if err != nil {
		return err
	}
	fmt.Printf("\nwebhook: %d evictions at once on %s, a tenth held, while pods change\n", evictedAtOnce, s.cluster)
	var all []time.Duration
	for range b.runs {
		times, err := b.evictAtOnce(ctx, s)
		if err != nil {
			return err
		}
		all = append(all, times...)
	}
	slices.Sort(all)
	report("99th percentile", all[len(all)*99/100-1].Seconds()*1000, 100, " ms")
	return nil
}

func (b *bench) evictAtOnce(ctx context.Context, s *site) ([]time.Duration, error) {
	nodes, pods := podsToEvict(s)
	l, err := b.startLoop(ctx, s)
	if err != nil {
		return nil, err
	}
	defer l.Kill()
	client := l.webhookClient()
	defer client.CloseIdleConnections()
	// The API server keeps its connection open.
	if _, err := l.isHeld(ctx, client, &corev1.Pod{}); err != nil {
		return nil, err
	}
	stop := s.churner.start(ctx)
	defer stop() //nolint:errcheck // checked below
	if err := sleep(ctx, busyTime); err != nil {
		return nil, err
	}
	for _, number := range nodes {
		node := synthetic.Node(number)
		node.Spec.Unschedulable = true
		if err := s.store.Put(ctx, node); err != nil {
			return nil, err
		}
	}
	if err := sleep(ctx, cordonLead); err != nil {
		return nil, err
	}

	times, held := make([]time.Duration, len(pods)), make([]bool, len(pods))
	var reviews errgroup.Group
	for i, pod := range pods {
		reviews.Go(func() (err error) {
			began := time.Now()
			held[i], err = l.isHeld(ctx, client, pod)
			times[i] = time.Since(began)
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return nil, err
	}
	l.Kill()
	if _, err := stop(); err != nil {
		return nil, err
	}

	admitted := len(slices.DeleteFunc(held, func(isHeld bool) bool { return isHeld }))
	fmt.Printf("  the median answer took %s and the slowest %s; %d were admitted\n",
		median(times, func(d time.Duration) time.Duration { return d }).Round(time.Millisecond), slices.Max(times).Round(time.Millisecond), admitted)
	// A pod whose sibling is just being replaced is admitted. To admit many would be quick, and wrong.
	if admitted > len(pods)/4 {
		return nil, fmt.Errorf("the webhook admitted %d of %d evictions:\n%s", admitted, len(pods), l.Log())
	}
	return times, l.undoDrain(ctx, nodes, pods)
}

// podsToEvict takes them from nodes that share no workload, and that have no held one.
func podsToEvict(s *site) (nodes []int, pods []*corev1.Pod) {
	const apart = 20
	for node := s.cluster.Nodes - apart; len(pods) < evictedAtOnce; node -= apart {
		nodes = append(nodes, node)
		pods = append(pods, s.churner.podsOn(node)...)
	}
	return nodes, pods[:evictedAtOnce]
}

// undoDrain uncordons the nodes, and puts back the pods that respread may have begun to move.
func (l *loop) undoDrain(ctx context.Context, nodes []int, pods []*corev1.Pod) error {
	for _, number := range nodes {
		if err := l.site.store.Put(ctx, synthetic.Node(number)); err != nil {
			return err
		}
	}
	for _, pod := range pods {
		if err := l.site.store.Put(ctx, pod); err != nil {
			return err
		}
	}
	return l.stop(ctx)
}

func (l *loop) webhookClient() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(l.certificate)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, ForceAttemptHTTP2: true}}
}

// isHeld sends the webhook the review of a pod's eviction.
func (l *loop) isHeld(ctx context.Context, client *http.Client, pod *corev1.Pod) (bool, error) {
	body, err := json.Marshal(admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		Resource: metav1.GroupVersionResource{Version: "v1", Resource: "pods"}, SubResource: "eviction",
		Namespace: pod.Namespace, Name: pod.Name, Object: runtime.RawExtension{Object: &policyv1.Eviction{}},
	}})
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+l.webhookAddress+"/evictions", bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	response, err := client.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(response.Body).Decode(&review); err != nil {
		return false, fmt.Errorf("read the webhook's answer (%s): %w", response.Status, err)
	}
	return !review.Response.Allowed, nil
}
