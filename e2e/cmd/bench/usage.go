package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/respread/respread/e2e/internal/proc"
	"github.com/respread/respread/e2e/internal/respread"
)

const (
	runTimeout = 20 * time.Minute
	// meterMiB is the most that the meter may report for a program that does nothing.
	meterMiB = 8
)

// usage is what one run of a program cost.
type usage struct {
	peakMiB   float64
	cpu, wall time.Duration
	requests  int
}

func (u usage) print(name string) {
	fmt.Printf("  %-12s %7.1f MiB peak %7.2f s CPU %7.2f s wall %5d requests\n", name, u.peakMiB, u.cpu.Seconds(), u.wall.Seconds(), u.requests)
}

// typical returns the median of each figure.
func typical(runs []usage) usage {
	return usage{
		peakMiB:  median(runs, func(u usage) float64 { return u.peakMiB }),
		cpu:      median(runs, func(u usage) time.Duration { return u.cpu }),
		wall:     median(runs, func(u usage) time.Duration { return u.wall }),
		requests: median(runs, func(u usage) int { return u.requests }),
	}
}

func median[T any, F cmp.Ordered](items []T, figure func(T) F) F {
	var figures []F
	for _, item := range items {
		figures = append(figures, figure(item))
	}
	slices.Sort(figures)
	return figures[len(figures)/2]
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) buildHelper(ctx context.Context, name string) error {
	root, err := respread.Root()
	if err != nil {
		return err
	}
	build := exec.Command("go", "build", "-o", b.path(name), "./cmd/bench/"+name)
	build.Dir = filepath.Join(root, "e2e")
	_, err = proc.Output(ctx, build)
	return err
}

// output is what a program wrote.
type output struct {
	stdout []byte
	stderr string
}

// measure runs a program to its end, against the site unless that is nil.
func (b *bench) measure(ctx context.Context, s *site, command ...string) (usage, output, error) {
	nothing, _, err := b.meter(ctx, nil, "/bin/sh", "-c", ":")
	if err != nil {
		return usage{}, output{}, err
	}
	if nothing.peakMiB > meterMiB {
		return usage{}, output{}, fmt.Errorf("the meter is wrong: it finds %.0f MiB in an empty shell", nothing.peakMiB)
	}
	if s == nil {
		return b.meter(ctx, nil, command...)
	}
	if _, err := s.requests(ctx); err != nil {
		return usage{}, output{}, err
	}
	u, out, err := b.meter(ctx, []string{"KUBECONFIG=" + s.kubeconfig()}, command...)
	if err != nil {
		return u, out, err
	}
	requests, err := s.requests(ctx)
	u.requests = len(requests)
	return u, out, err
}

func (b *bench) meter(ctx context.Context, env []string, command ...string) (usage, output, error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	cmd := exec.Command(b.path("meter"), append([]string{b.path("figures")}, command...)...)
	// Nothing of the caller's, such as GOGC or a kubeconfig, reaches the program.
	cmd.Dir, cmd.Env = b.dir, slices.Concat(env, []string{"HOME=" + b.dir})
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	process, err := proc.Start(cmd)
	if err != nil {
		return usage{}, output{}, err
	}
	defer context.AfterFunc(ctx, process.Kill)()
	// what-if exits 1 when its answer is that something is not safe.
	state := process.State()
	saysUnsafe := state.ExitCode() == 1 && slices.Contains(command, "what-if")
	if !state.Success() && !saysUnsafe {
		return usage{}, output{}, fmt.Errorf("%s: %s\n%s", command[0], state, &stderr)
	}
	figures, err := os.ReadFile(b.path("figures"))
	if err != nil {
		return usage{}, output{}, err
	}
	var u usage
	var peakKiB float64
	_, err = fmt.Sscan(string(figures), &peakKiB, &u.cpu, &u.wall)
	u.peakMiB = peakKiB / 1024
	return u, output{stdout.Bytes(), stderr.String()}, err
}
