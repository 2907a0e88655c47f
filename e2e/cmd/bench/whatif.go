package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// whatIf measures a forecast for each node in turn against one plan. The cluster is spread, so each must be safe.
func (b *bench) whatIf(ctx context.Context) error {
	s, err := b.site(ctx, b.nodes)
	if err != nil {
		return err
	}
	fmt.Printf("\nwhat-if: --each node against plan --all on %s; median of %d\n", s.cluster, b.runs)
	commands := [][]string{{"plan", "--all"}, {"what-if", "lose", "--each=node"}, {"what-if", "drain", "--each=node"}}
	runs := make([][]usage, len(commands))
	for range b.runs {
		for i, command := range commands {
			u, out, err := b.measure(ctx, s, slices.Concat([]string{b.binary}, command, []string{"-o", "json"})...)
			if err != nil {
				return err
			}
			if i > 0 {
				if err := checkForecast(out.stdout, b.nodes, true); err != nil {
					return fmt.Errorf("%v: %w", command, err)
				}
			}
			runs[i] = append(runs[i], u)
		}
	}
	plan := typical(runs[0])
	plan.print("plan")
	for i, command := range commands[1:] {
		u := typical(runs[i+1])
		u.print(command[1])
		report("CPU of "+command[1]+" / that of plan", u.cpu.Seconds()/plan.cpu.Seconds(), 5, "")
	}
	return nil
}

// checkForecast takes the output of --each node.
func checkForecast(text []byte, nodes int, wantSafe bool) error {
	var forecast struct {
		Safe bool
		Each []struct{ Target string }
	}
	if err := json.Unmarshal(text, &forecast); err != nil {
		return fmt.Errorf("read the forecast: %w", err)
	}
	if len(forecast.Each) != nodes || forecast.Safe != wantSafe {
		return fmt.Errorf("it tried %d of %d nodes, and says that safe is %t", len(forecast.Each), nodes, forecast.Safe)
	}
	return nil
}
