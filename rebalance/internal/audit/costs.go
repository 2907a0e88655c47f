package audit

import (
	"fmt"

	"github.com/respread/respread/eviction/deletioncost"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/scaledown"
)

// A tool that sets the cost of every pod must not fill the report.
const mostCostNotes = 5

// foreignCostNotes tells of the workloads whose scale-down respread would order, had somebody else not set a deletion cost.
func foreignCostNotes(in planner.Input, workloads []*cluster.Workload) []string {
	var notes []string
	for _, w := range workloads {
		pod := scaledown.PodWithForeignCost(w)
		if pod == nil || !w.Kind.ReadsDeletionCosts || !scaledown.IsTurnedOn(in, w) {
			continue
		}
		did := "set"
		if pod.DeletionCost.SetBy == deletioncost.Overwriter {
			did = "overwrote"
		}
		notes = append(notes, fmt.Sprintf("respread does not order the scale-down of %s: somebody else %s the deletion cost of pod %s.", w.Ref, did, pod.Name))
	}
	if more := len(notes) - mostCostNotes; more > 1 {
		notes = append(notes[:mostCostNotes], fmt.Sprintf("%d more workloads have such deletion costs. Audit a namespace or a workload to see them.", more))
	}
	return notes
}
