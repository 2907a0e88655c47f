package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/respread/respread/e2e/cmd/bench/internal/synthetic"
	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/proc"
	"github.com/respread/respread/e2e/internal/respread"
)

// periods is how many parts of the run get a figure for memory.
const periods = 10

// churn measures the loop while pods are replaced all over the cluster.
func (b *bench) churn(ctx context.Context, nodes int) error {
	cost, err := b.churnAt(ctx, nodes)
	if err != nil {
		return err
	}
	report("times the CPU of a bare watcher", cost.timesWatcher, 1.5, "")
	if nodes == b.largeNodes {
		report("peak memory", cost.peakMiB, 355, " MiB")
	}
	return nil
}

type churnCost struct{ timesWatcher, peakMiB float64 }

func (b *bench) churnAt(ctx context.Context, nodes int) (cost churnCost, err error) {
	if err := b.buildHelper(ctx, "watcher"); err != nil {
		return cost, err
	}
	s, err := b.busySite(ctx, nodes)
	if err != nil {
		return cost, err
	}
	l, err := b.startLoop(ctx, s)
	if err != nil {
		return cost, err
	}
	defer l.Kill()
	var said bytes.Buffer
	cmd := exec.Command(b.path("watcher"), s.Kubeconfig(controlplane.Admin))
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, &said, &said
	watcher, err := proc.Start(cmd)
	if err != nil {
		return cost, err
	}
	defer watcher.Kill()
	if err := sleep(ctx, startupTime); err != nil {
		return cost, err
	}

	if _, err := s.requests(ctx); err != nil {
		return cost, err
	}

	fmt.Printf("\nchurn: run --all on %s, a tenth held, for %s\n", s.cluster, b.churnTime)
	stop := s.churner.start(ctx)
	defer stop() //nolint:errcheck // checked below
	var ours, bare []sample
	for began := time.Now(); len(ours) <= int(b.churnTime/time.Second); {
		if err := sleep(ctx, time.Until(began.Add(time.Duration(len(ours))*time.Second))); err != nil {
			return cost, err
		}
		own, err := sampleOf(l.Process.Process)
		if err != nil {
			return cost, fmt.Errorf("%w\n%s", err, l.Log())
		}
		other, err := sampleOf(watcher)
		if err != nil {
			watcher.Kill()
			return cost, fmt.Errorf("%w\n%s", err, &said)
		}
		ours, bare = append(ours, own), append(bare, other)
	}
	rate, err := stop()
	if err != nil {
		return cost, err
	}
	costs, err := s.podPatches(ctx)
	if err != nil {
		return cost, err
	}
	if costs == 0 {
		return cost, errors.New("respread gave none of the new pods a deletion cost")
	}
	if err := l.checkAlert(ctx); err != nil {
		return cost, err
	}
	if err := watcher.Signal(syscall.SIGTERM); err != nil || !watcher.State().Success() {
		return cost, fmt.Errorf("the bare watcher failed: %s", &said)
	}

	var memory []float64
	for part := range slices.Chunk(ours[1:], (len(ours)-1)/periods) {
		memory = append(memory, median(part, func(s sample) float64 { return s.rssMiB }))
	}
	last := len(ours) - 1
	cores, bareCores := ours[last].coresSince(ours[0]), bare[last].coresSince(bare[0])
	fmt.Printf("  %.1f pod changes a second; the bare watcher %s", rate, &said)
	fmt.Printf("  respread wrote %d deletion costs, and took %.3f of a core; the bare watcher took %.3f\n", costs, cores, bareCores)
	fmt.Printf("  MiB at the start %.0f, in each tenth of the time %.0f, peak %.0f\n", ours[0].rssMiB, memory[:periods], ours[last].peakMiB)
	report("memory, last tenth over second", memory[periods-1]/memory[1], 1.1, "")
	return churnCost{cores / bareCores, ours[last].peakMiB}, l.stop(ctx, slices.Collect(synthetic.Objects(l.pinned("late")))...)
}

// checkAlert fails unless the loop holds what it should and still follows the cluster. One that did not would be cheap too.
func (l *loop) checkAlert(ctx context.Context) error {
	late := l.pinned("late")
	if err := l.site.store.Fill(ctx, synthetic.Objects(late)); err != nil {
		return err
	}
	if err := l.awaitHold(ctx, late); err != nil {
		return err
	}
	log := l.Log()
	if moves := log.Records("moving"); len(moves) > 0 {
		return fmt.Errorf("respread moved a pod that had no better node: %+v", moves[0])
	}
	if strings.Contains(string(log), respread.PlansDisagreed) {
		return errors.New("the plan that respread keeps differed from a full one")
	}
	holds := log.Holds()
	for _, app := range l.site.cluster.Stackable() {
		if _, held := holds[app.String()]; !held {
			return fmt.Errorf("respread does not hold %s", app)
		}
	}
	return nil
}
