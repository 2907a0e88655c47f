// Command bench measures respread as a whole process against a real API server on loopback.
// It prints each figure beside its target, and fails only if a program does or gives a wrong answer.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/respread/respread/e2e/cmd/bench/internal/synthetic"
	"github.com/respread/respread/e2e/internal/respread"
)

// bench is one run of the benchmark.
type bench struct {
	nodes, largeNodes, dumpNodes, runs int
	peer, etcd                         string
	idleTime, churnTime                time.Duration

	dir, binary string
	// current is the only cluster that is running, or nil.
	current *site
	// passes has respread's cost of a pass by the number of nodes.
	passes map[int]usage
}

type row struct {
	name    string
	measure func(*bench, context.Context) error
}

// In this order the first five share one cluster, which reaction and churn leave with other pods. So do the three large ones.
var rows = []row{
	{"pass", (*bench).pass},
	{"stacked", (*bench).stacked},
	{"what-if", (*bench).whatIf},
	{"reaction", func(b *bench, ctx context.Context) error { return b.reaction(ctx, b.nodes, time.Second) }},
	{"churn", func(b *bench, ctx context.Context) error { return b.churn(ctx, b.nodes) }},
	{"scale", (*bench).scale},
	{"idle", (*bench).idle},
	{"large", func(b *bench, ctx context.Context) error { return b.churn(ctx, b.largeNodes) }},
	{"large-reaction", func(b *bench, ctx context.Context) error { return b.reaction(ctx, b.largeNodes, 2*time.Second) }},
	{"large-webhook", func(b *bench, ctx context.Context) error { return b.webhook(ctx, b.largeNodes) }},
	{"dump", (*bench).dump},
	{"shapes", (*bench).shapes},
	{"drain", (*bench).drain},
}

func main() {
	log.SetFlags(0)
	b := &bench{passes: map[int]usage{}}
	var names []string
	for _, row := range rows {
		names = append(names, row.name)
	}
	chosen := flag.String("rows", "pass,stacked", "what to measure: all, or some of "+strings.Join(names, ","))
	flag.IntVar(&b.nodes, "nodes", 1000, "the number of nodes, each with 30 pods")
	flag.IntVar(&b.largeNodes, "large-nodes", 5000, "the number of nodes in the large rows")
	flag.IntVar(&b.dumpNodes, "dump-nodes", 5000, "the number of nodes in the dump")
	flag.IntVar(&b.runs, "runs", 3, "how often to measure what ends by itself; the median is shown")
	flag.StringVar(&b.peer, "peer", "", "the absolute path of a descheduler to measure in turn with respread")
	flag.StringVar(&b.etcd, "etcd", "", "the absolute path of an etcd to use in place of the embedded one")
	flag.DurationVar(&b.idleTime, "idle-time", time.Minute, "how long to watch the idle loop")
	flag.DurationVar(&b.churnTime, "churn-time", 10*time.Minute, "how long to keep changing pods")
	flag.Parse()

	if *chosen != "all" {
		for name := range strings.SplitSeq(*chosen, ",") {
			if !slices.Contains(names, name) {
				log.Fatalf("there is no row %q; choose all, or some of %s", name, strings.Join(names, ","))
			}
		}
		names = strings.Split(*chosen, ",")
	}
	if err := b.run(names); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) validate(names []string) error {
	switch {
	case runtime.GOOS != "linux":
		return errors.New("the benchmark reads /proc, so it runs only on Linux")
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case b.runs < 1 || b.idleTime < time.Second || b.churnTime < 10*time.Second:
		return errors.New("-runs must be at least 1, -idle-time 1s and -churn-time 10s")
	case min(b.nodes, b.largeNodes, b.dumpNodes) < synthetic.MinNodes:
		return fmt.Errorf("a cluster needs at least %d nodes", synthetic.MinNodes)
	case slices.Contains(names, "large-webhook") && b.largeNodes < fewestWebhookNodes:
		return fmt.Errorf("the row large-webhook needs at least %d nodes", fewestWebhookNodes)
	case slices.Contains(names, "scale") && b.nodes < 10*synthetic.MinNodes:
		return fmt.Errorf("the row scale needs at least %d nodes", 10*synthetic.MinNodes)
	}
	for _, program := range []string{b.peer, b.etcd} {
		if _, err := os.Stat(program); program != "" && err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) run(names []string) (err error) {
	if err := b.validate(names); err != nil {
		return err
	}
	// The API server inherits this. With 150,000 pods its garbage would otherwise fill a machine of 24 GiB.
	if err := os.Setenv("GOMEMLIMIT", cmp.Or(os.Getenv("GOMEMLIMIT"), "13GiB")); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "respread-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	defer b.leave()
	if b.binary, err = respread.Build(ctx); err != nil {
		return err
	}
	if err := b.buildHelper(ctx, "meter"); err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d cores\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, row := range rows {
		if slices.Contains(names, row.name) {
			if err := row.measure(b, ctx); err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
		}
	}
	return nil
}

// report prints a figure beside its target.
func report(what string, figure, target float64, unit string) {
	verdict := "met"
	if figure > target {
		verdict = "MISSED"
	}
	fmt.Printf("  %-34s %8.3f%s (target %g%s: %s)\n", what, figure, unit, target, unit, verdict)
}
