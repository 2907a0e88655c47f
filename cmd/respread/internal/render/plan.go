package render

import (
	"strconv"

	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Plan writes the moves, the holds, and a picture of each workload that is co-located.
func (p *Printer) Plan(plan rebalance.Plan, notes []string) {
	var held []rebalance.Hold
	var singles []state.Workload
	pictured := movingWorkloads(plan.Moves)
	for _, hold := range plan.Holds {
		if hold.Reason == reason.SingleReplica {
			singles = append(singles, hold.Workload)
			continue
		}
		held = append(held, hold)
		if hold.Reason != reason.AlreadyEven {
			pictured[hold.Workload] = true
		}
	}

	if plan.Stopped != "" {
		p.Styled(Yellow, "%s", stopped(plan))
	}
	p.moves(plan.Moves)
	p.holds(held, singles)
	later := laterMoves(plan)
	p.movesUnder("Moves once no suspension or window is in the way", later)
	p.pictures(plan.Layouts, pictured)
	p.notes(notes)

	p.paragraph()
	p.Styled(Bold, "%s", planSummary(plan, later))
	p.passedOver(plan.NotCritical)
}

func movingWorkloads(moves []rebalance.Move) map[state.Workload]bool {
	moving := map[state.Workload]bool{}
	for _, move := range moves {
		moving[move.Workload] = true
	}
	return moving
}

// laterMoves returns those of the workloads that can move only after a suspension, or in their window.
func laterMoves(plan rebalance.Plan) []rebalance.Move {
	if plan.Afterwards == nil {
		return nil
	}
	movesNow := movingWorkloads(plan.Moves)
	var later []rebalance.Move
	for _, move := range plan.Afterwards.Moves {
		if !movesNow[move.Workload] {
			later = append(later, move)
		}
	}
	return later
}

func planSummary(plan rebalance.Plan, later []rebalance.Move) string {
	count := func(moves []rebalance.Move) string {
		return plural(len(moves), "move") + " for " + plural(len(movingWorkloads(moves)), "workload")
	}
	switch {
	case len(plan.Moves) > 0:
		return count(plan.Moves) + ". Next: respread run --once, with the same settings."
	case len(later) > 0:
		return "Nothing can move now. Afterwards: " + count(later) + "."
	case plan.Stopped != "":
		return "Nothing can move now."
	}
	return "Nothing to move."
}

func stopped(plan rebalance.Plan) string {
	return "Stopped: " + plan.Stopped + "."
}

func (p *Printer) moves(moves []rebalance.Move) { p.movesUnder("Moves, in order", moves) }

// movesUnder writes a row for each move, with as many columns as fit on its line.
func (p *Printer) movesUnder(heading string, moves []rebalance.Move) {
	const most, essential = 100, 4
	if len(moves) == 0 {
		return
	}
	p.heading("%s", heading)
	header := []string{"#", "WORKLOAD", "FROM", "TO", "HOW", "POD", "WHY"}
	widths := make([]int, len(header))
	rows := [][]Cell{Row(header...)}
	for i, move := range moves[:min(len(moves), most)] {
		rows = append(rows, Row(moveNumber(i, move), shortName(move.Workload), move.From, move.Targets[0], string(move.Strategy), move.Pod, move.Why))
	}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], cells.StringWidth(p.clean(cell.Text)))
		}
	}
	columns := len(header)
	for columns > essential && span(widths[:columns]) > p.room() {
		columns--
	}
	for i := range rows {
		rows[i] = rows[i][:columns]
	}
	p.Table(header[:columns], rows[1:])
	p.omitted(len(moves)-most, "move")
	explained := map[string]bool{}
	for i, move := range moves[:min(len(moves), most)] {
		// The reason says what makes the workload a member.
		if group := unitName(move.Workload, move.Group); move.Group != "" && columns < len(header) && !explained[group] {
			explained[group] = true
			p.Styled(Faint, "%d: %s", i+1, move.Why)
		}
	}
	if moves[len(moves)-1].Deferred {
		p.Styled(Yellow, "* waits for a later hour (--max-moves-per-hour).")
	}
	p.Styled(Faint, "TO is the likeliest target. For each node's verdict: respread plan KIND/NAME")
}

func moveNumber(i int, move rebalance.Move) string {
	if move.Deferred {
		return strconv.Itoa(i+1) + "*"
	}
	return strconv.Itoa(i + 1)
}

func (p *Printer) move(move rebalance.Move) {
	const mostTargets = 3
	targets := firstFew(move.Targets, mostTargets, "or")
	if len(move.Targets) > mostTargets { // The plan itself lists only some.
		targets = firstFew(move.Targets[:mostTargets], mostTargets, "") + " or one as good"
	}
	p.Styled(Green, "%s %s: from %s to %s", move.Strategy, move.Pod, move.From, targets)
	p.Styled(Faint, "%s", move.Why)
}

func (p *Printer) holds(held []rebalance.Hold, singles []state.Workload) {
	if len(held)+len(singles) == 0 {
		return
	}
	p.heading("Held")
	var rows [][]Cell
	for _, hold := range held {
		style := Yellow
		if hold.Reason == reason.AlreadyEven {
			style = Plain
		}
		rows = append(rows, []Cell{{Text: hold.Workload.String()}, {string(hold.Reason), style}, {Text: hold.Message}})
	}
	if len(singles) > 0 {
		rows = append(rows, Row(plural(len(singles), "workload"), string(reason.SingleReplica), "a move would only take down "+shortNames(singles)))
	}
	p.Table([]string{"WORKLOAD", "REASON", "WHY"}, rows)
}
