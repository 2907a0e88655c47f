package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

// statement is a sentence of an audit's verdict. Its severity is empty where all is well.
type statement struct {
	text     string
	severity rebalance.Severity
}

// verdict says what is wrong now, what one failure would cost, and what respread can do. The worst comes first.
func (r *Report) verdict() []statement {
	statements := slices.Concat(r.nodesDown(), r.workloadsDown())
	if r.Workloads > 0 {
		statements = slices.Concat(statements, r.lossOf("node"), r.lossOf("zone"))
	}
	statements = slices.Concat(r.highFindingBeyond(statements), statements)
	if r.Partial {
		statements = append(statements, statement{"The dump is incomplete, so it cannot show that a failure would be survived.", rebalance.SeverityMedium})
	}
	if r.Workloads > 0 {
		statements = append(statements, r.whatRespreadCanDo()...)
	}
	return append(statements, statement{text: r.tally()})
}

func (r *Report) nodesDown() []statement {
	var down []string
	for _, node := range r.Nodes {
		if !node.Ready {
			down = append(down, node.Name)
		}
	}
	if len(down) == 0 {
		return nil
	}
	text := "Node " + down[0] + " is down"
	if len(down) > 1 {
		text = "Nodes " + firstFew(down, 3, "and") + " are down"
	}
	short := r.count(func(f rebalance.Finding) bool { return f.Code == rebalance.FindingNodeDown })
	if short == 0 {
		return []statement{{text + ".", rebalance.SeverityMedium}}
	}
	return []statement{{fmt.Sprintf("%s, which leaves %s short of replicas.", text, plural(short, "workload")), rebalance.SeverityHigh}}
}

func (r *Report) workloadsDown() []statement {
	if len(r.Down) == 0 {
		return nil
	}
	text := shortName(r.Down[0]) + " has no available replica now."
	if len(r.Down) > 1 {
		text = fmt.Sprintf("%d workloads have no available replica now, such as %s.", len(r.Down), shortName(r.Down[0]))
	}
	return []statement{{text, r.worstSeverityOf(r.Down)}}
}

// lossOf says what the failure of a node, or of a zone, would take out.
func (r *Report) lossOf(level string) []statement {
	var worst rebalance.Loss
	var exposed []state.Workload
	for _, loss := range r.Losses {
		if loss.Level != level {
			continue
		}
		exposed = append(exposed, loss.TakesOut...)
		if len(loss.TakesOut) > len(worst.TakesOut) {
			worst = loss
		}
	}
	if len(exposed) == 0 {
		if !r.survivesLossOf(level) {
			return nil
		}
		return []statement{{text: "No single " + level + " failure would take out a workload."}}
	}

	text := fmt.Sprintf("The failure of %s %s would take out %s.", level, worst.Name, plural(len(worst.TakesOut), "workload"))
	if len(exposed) > len(worst.TakesOut) {
		text = fmt.Sprintf("%s depend on a single %s, %d of them on %s.", plural(len(exposed), "workload"), level, len(worst.TakesOut), worst.Name)
	}
	severity := r.worstSeverityOf(exposed)
	if level == "zone" && severity == rebalance.SeverityHigh {
		severity = rebalance.SeverityMedium
	}
	return []statement{{text, severity}}
}

// survivesLossOf reports whether it would be true, and not misleading, to say that no failure at a level takes out a workload.
func (r *Report) survivesLossOf(level string) bool {
	if r.Partial || len(r.Down) > 0 || r.open(rebalance.SeverityHigh) > 0 {
		return false
	}
	// An accepted finding is still true. One that is high is about a node, and so about its zone too.
	losesMajority := func(f rebalance.Finding) bool {
		return f.Code == rebalance.FindingMajorityInOnePlace && (level == "zone" || f.Severity == rebalance.SeverityHigh)
	}
	if slices.ContainsFunc(r.Findings, losesMajority) {
		return false
	}
	return level == "node" || r.HasZones()
}

// worstSeverityOf returns that of the worst finding of some workloads that is not accepted, and at least low.
func (r *Report) worstSeverityOf(workloads []state.Workload) rebalance.Severity {
	among := map[state.Workload]bool{}
	for _, workload := range workloads {
		among[workload] = true
	}
	// The findings have the worst first.
	for _, f := range r.Findings {
		if among[f.Workload] && !f.Accepted {
			return f.Severity
		}
	}
	return rebalance.SeverityLow
}

// highFindingBeyond names the first high finding, unless one of the statements is already as bad.
func (r *Report) highFindingBeyond(statements []statement) []statement {
	if slices.ContainsFunc(statements, func(s statement) bool { return s.severity == rebalance.SeverityHigh }) {
		return nil
	}
	for _, f := range r.Findings {
		if f.Severity == rebalance.SeverityHigh && !f.Accepted {
			return []statement{{fmt.Sprintf("%s is at risk: %s (%s).", unitName(f.Workload, f.Group), f.Code, f.Brief), rebalance.SeverityHigh}}
		}
	}
	return nil
}

func (r *Report) whatRespreadCanDo() []statement {
	if r.Plan.Stopped != "" {
		return []statement{{stopped(r.Plan), rebalance.SeverityMedium}}
	}
	if len(r.Plan.Moves) == 0 {
		return nil
	}
	moving := map[state.Workload]bool{}
	for _, move := range r.Plan.Moves {
		moving[move.Workload] = true
	}
	return []statement{{text: fmt.Sprintf("respread can spread %s in %s.", plural(len(moving), "workload"), plural(len(r.Plan.Moves), "move"))}}
}

func (r *Report) count(counts func(rebalance.Finding) bool) int {
	n := 0
	for _, finding := range r.Findings {
		if counts(finding) {
			n++
		}
	}
	return n
}

// open counts the findings of a severity that are not accepted.
func (r *Report) open(severity rebalance.Severity) int {
	return r.count(func(f rebalance.Finding) bool { return f.Severity == severity && !f.Accepted })
}

func (r *Report) tally() string {
	var parts []string
	for _, severity := range rebalance.Severities() {
		if n := r.open(severity); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, severity))
		}
	}
	accepted := r.count(func(f rebalance.Finding) bool { return f.Accepted })
	if accepted > 0 {
		parts = append(parts, fmt.Sprintf("%d accepted", accepted))
	}
	audited := plural(r.Workloads, "critical workload")
	if len(parts) == 0 {
		return "No findings in " + audited + "."
	}
	return fmt.Sprintf("%s in %s: %s.", plural(len(r.Findings), "finding"), audited, strings.Join(parts, ", "))
}
