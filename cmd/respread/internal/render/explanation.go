package render

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/rebalance/reason"
)

// Explanation writes one workload's next step, and why each node is or is not a target.
func (p *Printer) Explanation(e rebalance.Explanation, notes []string) {
	p.heading("%s", e.Workload)
	switch {
	case e.Move != nil:
		p.move(*e.Move)
	case e.Hold != nil:
		p.Styled(Yellow, "held (%s): %s", e.Hold.Reason, e.Hold.Message)
	case len(e.Nodes) == 0:
		p.Text("It has no replica on a node.")
	default:
		p.Text("Its replicas are spread: nothing to move.")
	}
	if !e.Critical {
		p.Text("It is not critical, so respread leaves it alone without --all or a respread.io/critical label.")
	}
	if len(e.Nodes) > 0 {
		p.heading("Nodes for a replacement of %s", e.Pod)
		p.verdicts(slices.Clone(e.Nodes))
	}
	p.notes(notes)
}

// verdicts puts the targets first. Of many nodes it shows a few for each reason, those with replicas first.
func (p *Printer) verdicts(verdicts []rebalance.Verdict) {
	const mostNodes, mostForReason = 40, 5
	rank := map[reason.Code]int{reason.Wanted: -2, reason.Source: -1}
	slices.SortStableFunc(verdicts, func(a, b rebalance.Verdict) int {
		return cmp.Or(rank[a.Reason]-rank[b.Reason], cmp.Compare(a.Reason, b.Reason), b.Replicas-a.Replicas)
	})
	var rows [][]Cell
	alike, hidden := 0, 0
	for i, v := range verdicts {
		verdict := Cell{Text: string(v.Reason)}
		if v.Reason == reason.Wanted {
			verdict.Style = Green
		} else if !v.Fits {
			verdict.Style = Yellow
		}
		alike++
		if len(verdicts) <= mostNodes || alike <= mostForReason {
			rows = append(rows, append(Row(v.Node, cmp.Or(v.Zone, "-"), strconv.Itoa(v.Replicas)), verdict, Cell{Text: v.Message}))
		} else {
			hidden++
		}
		lastOfItsReason := i+1 == len(verdicts) || verdicts[i+1].Reason != v.Reason
		if lastOfItsReason {
			if len(verdicts) > mostNodes && alike > mostForReason {
				rows = append(rows, append(Row(plural(alike-mostForReason, "more node"), "", ""), verdict, Cell{}))
			}
			alike = 0
		}
	}
	p.Table([]string{"NODE", "ZONE", "REPLICAS", "VERDICT", "WHY"}, rows)
	if hidden > 0 {
		p.Styled(Faint, "See every node with -o json.")
	}
}
