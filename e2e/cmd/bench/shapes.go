package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/respread/respread/e2e/cmd/bench/internal/shapes"
)

// shapeNodes are the sizes that each shape is measured at.
var shapeNodes = [2]int{300, 3000}

// shapeCommand is a command, with the check of its output for a shape of some size.
type shapeCommand struct {
	name  string
	args  []string
	check func(output []byte, shape shapes.Shape, nodes int) error
}

var shapeCommands = []shapeCommand{
	{"plan", []string{"plan"}, checkShapePlan},
	{"audit", []string{"audit"}, checkShapeAudit},
	{"lose", []string{"what-if", "lose", "--each=node"}, checkShapeLoss},
	{"drain", []string{"what-if", "drain", "--each=node"}, checkShapeDrain},
}

// shapes measures how plan, audit and what-if grow with the cluster. It needs no control plane.
func (b *bench) shapes(ctx context.Context) error {
	b.leave()
	for _, shape := range shapes.All {
		fmt.Printf("\nshapes: %s; %d and %d co-located workloads; median of %d\n",
			shape.Name, shapeNodes[0]*shapes.WorkloadsPerNode, shapeNodes[1]*shapes.WorkloadsPerNode, b.runs)
		for _, nodes := range shapeNodes {
			file, err := os.Create(b.shapeDump(nodes))
			if err != nil {
				return err
			}
			if err := errors.Join(shape.WriteDump(file, nodes), file.Close()); err != nil {
				return err
			}
		}
		for _, command := range shapeCommands {
			if err := b.growth(ctx, shape, command); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) shapeDump(nodes int) string { return b.path(fmt.Sprintf("shape-%d.json", nodes)) }

// growth takes the sizes in turn, so that other work on the machine weighs on both.
func (b *bench) growth(ctx context.Context, shape shapes.Shape, command shapeCommand) error {
	var runs [len(shapeNodes)][]usage
	steering := "--steer-with=taints"
	if shape.Gated {
		steering = "--steer-with=gate"
	}
	for range b.runs {
		for i, nodes := range shapeNodes {
			args := slices.Concat([]string{b.binary}, command.args, []string{"--all", steering, "-o", "json", "-f", b.shapeDump(nodes)})
			u, out, err := b.measure(ctx, nil, args...)
			if err == nil {
				err = command.check(out.stdout, shape, nodes)
			}
			if err != nil {
				return fmt.Errorf("%s, %s on %d nodes: %w", shape.Name, command.name, nodes, err)
			}
			runs[i] = append(runs[i], u)
		}
	}
	small, large := typical(runs[0]), typical(runs[1])
	small.print(command.name + " x1")
	large.print(command.name + " x10")
	report(command.name+": CPU grows by", large.cpu.Seconds()/small.cpu.Seconds(), 12, "")
	report(command.name+": memory grows by", large.peakMiB/small.peakMiB, 12, "")
	return nil
}

func checkShapePlan(text []byte, shape shapes.Shape, nodes int) error {
	type hold struct{ Reason, Message string }
	type placement struct{ After int }
	var plan struct {
		Moves   []struct{}
		Holds   []hold
		Layouts []struct{ Nodes []placement }
	}
	if err := json.Unmarshal(text, &plan); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	if i := slices.IndexFunc(plan.Holds, func(h hold) bool { return h.Reason != shape.Hold }); i >= 0 {
		return fmt.Errorf("a workload is held for %s: %s", plan.Holds[i].Reason, plan.Holds[i].Message)
	}
	workloads, spread := nodes*shapes.WorkloadsPerNode, 0
	for _, layout := range plan.Layouts {
		if !slices.ContainsFunc(layout.Nodes, func(node placement) bool { return node.After > 1 }) {
			spread++
		}
	}
	var right bool
	switch {
	case shape.Partly:
		right = len(plan.Holds) > 0 && spread+len(plan.Holds) >= workloads
	case shape.Hold != "":
		right = len(plan.Holds) == workloads && len(plan.Moves) == 0
	default:
		// Two of a workload's three replicas have to move.
		right = spread == workloads && len(plan.Moves) == 2*workloads
	}
	if !right {
		return fmt.Errorf("of %d workloads the plan spreads %d in %d moves, and holds %d", workloads, spread, len(plan.Moves), len(plan.Holds))
	}
	return nil
}

func checkShapeAudit(text []byte, shape shapes.Shape, nodes int) error {
	var audit struct {
		Findings []struct{ Code, Message string }
	}
	if err := json.Unmarshal(text, &audit); err != nil {
		return fmt.Errorf("read the audit: %w", err)
	}
	const fixable = "respread can fix it"
	outlook, found := fixable, 0
	if shape.Hold != "" {
		outlook = "respread cannot fix it now (" + shape.Hold + ")"
	}
	for _, finding := range audit.Findings {
		if finding.Code == "co-located" && (strings.Contains(finding.Message, outlook) || shape.Partly && strings.Contains(finding.Message, fixable)) {
			found++
		}
	}
	if found != shape.Units(nodes) {
		return fmt.Errorf("%d findings say %q, and %d should", found, outlook, shape.Units(nodes))
	}
	return nil
}

// checkShapeLoss knows that every node has all the replicas of some workloads.
func checkShapeLoss(text []byte, _ shapes.Shape, nodes int) error {
	return checkForecast(text, nodes, false)
}

func checkShapeDrain(text []byte, shape shapes.Shape, nodes int) error {
	return checkForecast(text, nodes, shape.DrainsSafely())
}
