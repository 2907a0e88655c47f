package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

// Forecast writes the verdict, the worst trials if there were several, and what was found.
func (p *Printer) Forecast(f rebalance.Forecast, notes []string) {
	if len(f.Each) > 0 {
		p.trials(f)
	} else {
		p.forecastVerdict(f, fmt.Sprintf("to %s %s%s: %s.", f.Event, nodesPhrase(f.Nodes), drainerPhrase(f), f.Summary))
		if rows := problemRows(f, ""); len(rows) > 0 {
			p.paragraph()
			p.problemTable(rows)
		}
	}
	p.notes(slices.Concat(f.Assumptions, notes))
}

func nodesPhrase(nodes []string) string {
	const most = 3
	if len(nodes) == 1 {
		return "node " + nodes[0]
	}
	return "nodes " + firstFew(nodes, most, "and")
}

func drainerPhrase(f rebalance.Forecast) string {
	switch f.With {
	case rebalance.WithWebhook:
		return " through respread's webhook"
	case rebalance.WithRespread:
		return " with respread drain"
	default:
		return ""
	}
}

func (p *Printer) forecastVerdict(f rebalance.Forecast, rest string) {
	switch {
	case f.Safe:
		p.Styled(Green, "Safe %s", rest)
	case len(f.Down)+len(f.Pending)+len(f.Blocked)+len(f.Lost)+len(f.Webhooks) == 0:
		p.Styled(Yellow, "Perhaps not safe %s", rest)
	default:
		p.Styled(Red, "Not safe %s", rest)
	}
}

// trials lists those that are not safe, and the details of the worst.
func (p *Printer) trials(f rebalance.Forecast) {
	const most = 10
	var rows [][]Cell
	for _, trial := range f.Each {
		if !trial.Safe {
			rows = append(rows, Row(trial.Target, trial.Summary))
		}
	}
	worst := f.Each[0].Target
	kind, _, _ := strings.Cut(worst, "/")
	if f.Safe {
		p.forecastVerdict(f, fmt.Sprintf("to %s each %s in turn%s (%d tried): %s.", f.Event, kind, drainerPhrase(f), len(f.Each), f.Summary))
		if len(f.Warnings) > 0 {
			p.Text("There are warnings, such as for %s: %s.", f.Warnings[0].Target, f.Warnings[0].Message)
		}
		return
	}
	p.forecastVerdict(f, fmt.Sprintf("to %s %d of %s, each in turn%s.", f.Event, len(rows), plural(len(f.Each), kind), drainerPhrase(f)))
	p.paragraph()
	p.Table([]string{"TARGET", "RESULT"}, rows[:min(len(rows), most)])
	p.leftOut(len(rows)-most, kind)
	p.heading("The worst is %s", worst)
	p.problemTable(problemRows(f, worst))
}

func (p *Printer) problemTable(rows [][]Cell) {
	const most = 25
	p.Table([]string{"WHAT", "WORKLOAD", "WHY"}, rows[:min(len(rows), most)])
	p.leftOut(len(rows)-most, "row")
}

func (p *Printer) leftOut(n int, noun string) {
	if n > 0 {
		p.Styled(Faint, "Not shown: %s. See all with -o json.", plural(n, "more "+noun))
	}
}

// problemRows returns those of one trial.
func problemRows(f rebalance.Forecast, target string) [][]Cell {
	return slices.Concat(
		rowsOf(Cell{"down", Red}, problemsOf(f.Down), target),
		rowsOf(Cell{"blocked", Red}, f.Blocked, target),
		rowsOf(Cell{"webhook", Red}, problemsOf(f.Webhooks), target),
		rowsOf(Cell{"lost", Red}, f.Lost, target),
		rowsOf(Cell{"pending", Red}, f.Pending, target),
		rowsOf(Cell{"unknown", Yellow}, f.Unknown, target),
		rowsOf(Cell{"warning", Faint}, f.Warnings, target),
	)
}

func problemsOf(outages []rebalance.Outage) []rebalance.Problem {
	var problems []rebalance.Problem
	for _, outage := range outages {
		problems = append(problems, outage.Problem)
	}
	return problems
}

// rowsOf gives one row to the pods of a workload that have the same trouble.
func rowsOf(what Cell, problems []rebalance.Problem, target string) [][]Cell {
	var firsts []rebalance.Problem
	counts := map[rebalance.Problem]int{}
	for _, problem := range problems {
		if problem.Target != target {
			continue
		}
		trouble := troubleOf(problem)
		if counts[trouble] == 0 {
			firsts = append(firsts, problem)
		}
		counts[trouble]++
	}
	var rows [][]Cell
	for _, problem := range firsts {
		workload := ""
		if problem.Workload != (state.Workload{}) {
			workload = problem.Workload.String()
		}
		why := problem.Message
		if more := counts[troubleOf(problem)] - 1; more > 0 {
			why += "; likewise " + plural(more, "more pod")
		}
		rows = append(rows, []Cell{what, {Text: workload}, {Text: why}})
	}
	return rows
}

// troubleOf returns what a problem has in common with the same one of another pod.
func troubleOf(problem rebalance.Problem) rebalance.Problem {
	if problem.Pod != "" {
		problem.Pod = ""
		problem.Message = ""
	}
	return problem
}
