package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/respread/respread/e2e/cmd/bench/internal/synthetic"
)

// busyTime is long enough for the loop to fall into the pace that it keeps on a busy cluster.
const busyTime = 10 * time.Second

// reaction measures the time from the request that adds a usable node to the move's first write to a node or pod.
func (b *bench) reaction(ctx context.Context, nodes int, target time.Duration) error {
	s, err := b.busySite(ctx, nodes)
	if err != nil {
		return err
	}
	fmt.Printf("\nreaction: on %s, a tenth held, from a new node to the first write of a move\n", s.cluster)
	var slowest time.Duration
	for range b.runs {
		took, err := b.react(ctx, s)
		if err != nil {
			return err
		}
		slowest = max(slowest, took)
	}
	report("slowest", slowest.Seconds(), target.Seconds(), " s")
	return nil
}

func (b *bench) react(ctx context.Context, s *site) (time.Duration, error) {
	l, err := b.startLoop(ctx, s)
	if err != nil {
		return 0, err
	}
	defer l.Kill()
	readBefore, err := s.podsReadFromEtcd(ctx)
	if err != nil {
		return 0, err
	}
	if _, err := s.requests(ctx); err != nil {
		return 0, err
	}
	stop := s.churner.start(ctx)
	defer stop() //nolint:errcheck // checked below
	if err := sleep(ctx, busyTime); err != nil {
		return 0, err
	}
	node, began := synthetic.PoolNode(s.cluster.Nodes, l.held.Pool), time.Now()
	if _, err := s.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return 0, err
	}
	written, lists, err := l.awaitFirstWrite(ctx, began)
	if err != nil {
		return 0, err
	}
	l.Kill()
	rate, err := stop()
	if err != nil {
		return 0, err
	}
	if moves := l.Log().Records("moving"); len(moves) != 1 || moves[0].Workload != l.held.String() || moves[0].Strategy != "surge" {
		return 0, fmt.Errorf("respread began %+v, and not one surge of %s", moves, l.held)
	}
	read, err := s.podsReadFromEtcd(ctx)
	if err != nil {
		return 0, err
	}
	took := written.Sub(began)
	fmt.Printf("  %.2f s under %.0f pod changes a second, after %d lists; the API server read %.0f pods from etcd\n", took.Seconds(), rate, lists, read-readBefore)
	return took, l.stop(ctx, node)
}

// awaitFirstWrite returns when respread first patched a node or one of the held pods, and how many lists it made from a time until then.
func (l *loop) awaitFirstWrite(ctx context.Context, since time.Time) (at time.Time, lists int, err error) {
	// To read the audit log sooner would take processor time from what is measured.
	const period = 3 * time.Second
	err = wait.PollUntilContextTimeout(ctx, period, logTimeout, false, func(ctx context.Context) (bool, error) {
		requests, err := l.site.requests(ctx)
		for _, request := range requests {
			isOfMove := request.Resource() == "nodes" || strings.HasPrefix(request.Object.Name, l.held.Name)
			if request.Verb == "patch" && isOfMove && request.Succeeded() && !strings.Contains(request.URI, "dryRun") {
				at = request.Received
				return true, nil
			}
			if request.Verb == "list" && request.Received.After(since) {
				lists++
			}
		}
		return false, err
	})
	return at, lists, err
}

// podsReadFromEtcd returns how many the API server has fetched so far to answer lists.
func (s *site) podsReadFromEtcd(ctx context.Context) (float64, error) {
	metrics, err := s.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(metrics)) {
		if name, value, _ := strings.Cut(line, " "); strings.HasPrefix(name, "apiserver_storage_list_fetched_objects_total{") && strings.Contains(name, `resource="pods"`) {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, errors.New("the API server does not say how many pods it has read from etcd")
}
