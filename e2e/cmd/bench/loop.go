package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/respread/respread/e2e/cmd/bench/internal/synthetic"
	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/proc"
	"github.com/respread/respread/e2e/internal/respread"
)

const logTimeout = 15 * time.Minute

// loop is a running respread that has read the cluster, and holds a workload for want of a node.
type loop struct {
	*respread.Process
	site *site
	// held is all on node, the only one of its pool.
	held synthetic.App
	node int
	// Its webhook listens at webhookAddress, with certificate.
	webhookAddress string
	certificate    []byte
}

// startLoop adds the held workload to the site, and returns once respread has reported it.
func (b *bench) startLoop(ctx context.Context, s *site) (*loop, error) {
	l := &loop{site: s, node: s.cluster.Nodes - 1}
	l.held = l.pinned("waiting")
	if err := s.store.Put(ctx, synthetic.PoolNode(l.node, l.held.Pool)); err != nil {
		return nil, err
	}
	if err := s.store.Fill(ctx, synthetic.Objects(l.held)); err != nil {
		return nil, err
	}
	port, err := s.ReservePort()
	if err != nil {
		return nil, err
	}
	l.webhookAddress = fmt.Sprint("127.0.0.1:", port)
	l.certificate, err = played.WriteCertificate(b.dir)
	if err != nil {
		return nil, err
	}
	command := respread.Command{
		Kubeconfig: s.kubeconfig(), State: b.path("history.db"), Env: []string{"GOGC=", "GOMEMLIMIT=", "GOMAXPROCS="},
	}
	l.Process, err = command.Start(ctx, "run", "--all", "--settle=0s", "--log-level=info", "--webhook-listen="+l.webhookAddress, "--webhook-cert-dir="+b.dir)
	if err != nil {
		return nil, err
	}
	err = l.awaitHold(ctx, l.held)
	if err == nil {
		err = s.collectGarbage(ctx)
	}
	if err != nil {
		l.Kill()
		return nil, err
	}
	return l, nil
}

func (l *loop) pinned(name string) synthetic.App {
	neighbour, _ := l.site.cluster.App(0)
	return synthetic.App{Namespace: neighbour.Namespace, Name: name, Hosts: []int{l.node, l.node}, Pool: "reserved"}
}

func (l *loop) awaitHold(ctx context.Context, app synthetic.App) error {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	_, err := l.Await(ctx, "holding", func(r respread.Record) bool { return r.Workload == app.String() && r.Reason == "no-target" })
	return err
}

// stop ends respread, and removes what it and startLoop added, and more.
func (l *loop) stop(ctx context.Context, more ...cluster.Object) error {
	l.Kill()
	for _, object := range slices.AppendSeq(more, synthetic.Objects(l.held)) {
		if err := l.site.store.Delete(ctx, object); err != nil {
			return err
		}
	}
	if err := l.site.store.Put(ctx, synthetic.Node(l.node)); err != nil {
		return err
	}
	return cluster.Forget(ctx, l.site.Client, "kube-system")
}

// sample is the state of a running process.
type sample struct {
	at              time.Time
	cpu             time.Duration
	rssMiB, peakMiB float64
}

func sampleOf(process *proc.Process) (sample, error) {
	// Linux reports times in hundredths of a second, whatever its own tick.
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.PID()))
	if err != nil {
		return sample{}, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	if err != nil {
		return sample{}, err
	}
	times := strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])[11:13]
	_, rss, _ := strings.Cut(string(status), "VmRSS:")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var user, system int64
	var rssKiB, peakKiB float64
	for value, text := range map[*float64]string{&rssKiB: rss, &peakKiB: peak} {
		if _, err := fmt.Sscan(text, value); err != nil {
			return sample{}, fmt.Errorf("read a process's memory: %w", err)
		}
	}
	if _, err := fmt.Sscan(strings.Join(times, " "), &user, &system); err != nil {
		return sample{}, fmt.Errorf("read a process's CPU time: %w", err)
	}
	return sample{time.Now(), time.Duration(user+system) * tick, rssKiB / 1024, peakKiB / 1024}, nil
}

// coresSince returns the mean share of a core that was used after an earlier sample.
func (s sample) coresSince(earlier sample) float64 {
	return (s.cpu - earlier.cpu).Seconds() / s.at.Sub(earlier.at).Seconds()
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
