package nodedrain

import (
	"context"
	"fmt"
	"strings"

	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// dryRun says what would become of each pod, and fails where the drain would not start. It changes nothing.
func (d *drain) dryRun(ctx context.Context) error {
	if err := d.check(ctx); err != nil {
		return err
	}
	if err := d.listPods(ctx); err != nil {
		return err
	}
	in, err := d.look(ctx)
	if err != nil {
		return err
	}
	plan := planner.NewDrain(in, d.Nodes, d.leader.movesInFlight())
	for _, pod := range d.departures {
		record := recordOf(pod, in.Cluster)
		if record == nil || record.Terminating {
			pod.enter(Planned, "it has finished or is stopping, and would only have to go")
			continue
		}
		step := plan.Plan(record)
		plan.Finish()
		pod.Workload = step.Workload
		pod.enter(Planned, describeStep(step))
	}

	if d.DryRun == DryRunServer {
		if err := d.cordon(ctx); err != nil {
			return err
		}
		atOnce(d.departures, func(pod *departure) { d.tryEviction(ctx, pod) })
	}
	return d.currentReport().failure()
}

// tryEviction takes a budget's refusal for no fault: the forecast has judged the budgets, and a surge changes their answer.
func (d *drain) tryEviction(ctx context.Context, pod *departure) {
	answer := d.moves.Mover.TryEvictPod(ctx, pod.listed)
	if answer != nil && !isWorthRetrying(answer) {
		pod.enter(Failed, fmt.Sprintf("its eviction would be refused: %v", answer))
	}
}

func describeStep(step planner.DrainStep) string {
	switch step.Action {
	case planner.DrainMove:
		where := "on node " + strings.Join(step.Order.Targets[:min(len(step.Order.Targets), 3)], " or ")
		if step.Order.Strategy == state.Surge {
			return "it would serve until its replacement is available " + where
		}
		return "it would be evicted first, and then replaced " + where + state.NoSurgeNote(step.Order.NoSurge)
	case planner.DrainAsKubectl:
		return "it would be evicted as kubectl would: " + step.Why.Message
	case planner.DrainWait:
		return "it would wait: " + step.Why.Message
	default:
		return "it could not be moved: " + step.Why.Message
	}
}
