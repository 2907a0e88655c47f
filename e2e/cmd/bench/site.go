package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/respread/respread/e2e/cmd/bench/internal/synthetic"
	"github.com/respread/respread/e2e/internal/audit"
	"github.com/respread/respread/e2e/internal/controlplane"
)

// site is an API server that holds a synthetic cluster.
type site struct {
	*controlplane.Plane
	cluster synthetic.Cluster
	store   *synthetic.Store
	audited int64
	// churner is nil until the site is made busy.
	churner *churner
}

// site returns a spread cluster of that size: the running one, if it will do.
func (b *bench) site(ctx context.Context, nodes int) (*site, error) {
	if b.current != nil && b.current.cluster == (synthetic.Cluster{Nodes: nodes}) {
		return b.current, nil
	}
	b.leave()
	began := time.Now()
	plane, err := controlplane.Start(ctx, controlplane.Options{
		Etcd: b.etcd, AuditReads: true, NoControllers: true, NoScheduler: true, NoKubelet: true,
	})
	if err != nil {
		return nil, err
	}
	store, err := synthetic.NewStore(plane)
	if err != nil {
		plane.Stop()
		return nil, err
	}
	s := &site{Plane: plane, cluster: synthetic.Cluster{Nodes: nodes}, store: store}
	b.current = s
	if err := store.Fill(ctx, s.cluster.Objects()); err != nil {
		return nil, err
	}
	about, err := s.describe(ctx)
	if err != nil {
		return nil, err
	}
	fmt.Printf("\nFilled %s in %.0f s: %s\n", s.cluster, time.Since(began).Seconds(), about)
	return s, nil
}

// busySite returns a cluster in which a tenth of the workloads are held, and whose pods can be churned.
func (b *bench) busySite(ctx context.Context, nodes int) (*site, error) {
	held := synthetic.Cluster{Nodes: nodes, Stacked: true, Pinned: true}
	if b.current != nil && b.current.cluster == held {
		return b.current, nil
	}
	s, err := b.site(ctx, nodes)
	if err != nil {
		return nil, err
	}
	s.cluster, s.churner = held, newChurner(held, s.store)
	return s, s.store.Fill(ctx, synthetic.Objects(held.Stackable()...))
}

func (b *bench) leave() {
	if b.current != nil {
		b.current.store.Close()
		b.current.Stop()
		b.current = nil
	}
}

func (s *site) describe(ctx context.Context) (string, error) {
	version, err := s.Client.Discovery().ServerVersion()
	if err != nil {
		return "", err
	}
	pods, err := s.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return "", err
	}
	if more := pods.RemainingItemCount; more == nil || int(*more)+1 != s.cluster.Pods() {
		return "", fmt.Errorf("the API server does not list %d pods", s.cluster.Pods())
	}
	streams := "cannot stream lists"
	if s.streamsLists(ctx) {
		streams = "streams lists"
	}
	return fmt.Sprintf("API server %s, which %s; a pod is %d bytes of protobuf", version, streams, pods.Items[0].Size()), nil
}

func (s *site) streamsLists(ctx context.Context) bool {
	watcher, err := s.Client.CoreV1().Namespaces().Watch(ctx, metav1.ListOptions{
		SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, AllowWatchBookmarks: true,
		TimeoutSeconds: new(int64(30)),
	})
	if err != nil {
		return false
	}
	defer watcher.Stop()
	return (<-watcher.ResultChan()).Type == watch.Added
}

// kubeconfig is for the program under measurement.
func (s *site) kubeconfig() string { return s.Kubeconfig(controlplane.Respread) }

// requests returns those made with kubeconfig since the last call.
func (s *site) requests(ctx context.Context) ([]audit.Request, error) {
	requests, next, err := s.Audit(ctx, s.audited)
	s.audited = next
	return audit.By(requests, string(controlplane.Respread)), err
}

// podPatches counts those that succeeded among the requests since the last call of it or of requests.
func (s *site) podPatches(ctx context.Context) (int, error) {
	requests, err := s.requests(ctx)
	count := 0
	for _, request := range requests {
		if request.Verb == "patch" && request.Resource() == "pods" && request.Succeeded() {
			count++
		}
	}
	return count, err
}

// collectGarbage has the API server get over the lists that it has served. With 150,000 pods
// it would otherwise do so during a measurement, and take every processor that respread shares with it.
func (s *site) collectGarbage(ctx context.Context) error {
	_, err := s.Client.CoreV1().RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").Timeout(logTimeout).DoRaw(ctx)
	return err
}
