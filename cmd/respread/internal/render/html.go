package render

import (
	_ "embed"
	"io"
	"strings"

	"github.com/respread/respread/rebalance"
	"github.com/respread/respread/state"
)

//go:embed page.css
var styles markup

// mostWorkloads keeps the page of a large cluster small enough to open and to send.
const mostWorkloads = 200

// WriteHTML writes a report as one page that has no script and loads nothing.
func WriteHTML(out io.Writer, r Report) error {
	const mostMoves = 100
	p := &page{names: newNodeNames(r.Nodes)}
	p.add(`<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>respread audit: %s</title>
<style>%s</style></head><body><main>
<header><h1>respread audit</h1><p>%[1]s</p></header>`, r.origin(), styles)
	p.verdict(&r)
	entries := r.entries(anyFinding)
	anchors := map[state.Workload]int{}
	for i, e := range entries[:min(len(entries), mostWorkloads)] {
		anchors[e.workload] = i + 1
	}
	p.replicaMap(&r, anchors)
	if len(r.Zones) > 0 {
		p.add("\n" + `<h2>If a zone is lost</h2><div class="zones">`)
		for _, z := range r.Zones {
			p.zone(z)
		}
		p.add(`</div>`)
	}
	if len(entries) > 0 {
		p.add("\n"+`<h2>Findings</h2><p class="note">%s</p>`, r.commandsNote())
		for i, e := range entries[:min(len(entries), mostWorkloads)] {
			p.entry(e, i+1)
		}
		p.omitted(len(entries) - mostWorkloads)
	}
	if len(r.Plan.Moves) > 0 {
		p.add("\n<h2>Planned moves</h2>")
		p.table(moveHeader, moveRows(r.Plan.Moves), mostMoves)
	}
	p.add("\n<h2>Recent moves</h2>")
	if len(r.Recent) > 0 {
		p.table(recentHeader, recentRows(r.Recent), mostMoves)
	} else {
		p.add(`<p class="note">respread's journal has none.</p>`)
	}
	p.add("\n<footer>")
	for _, note := range r.footnotes(p.names) {
		p.add(`<p class="note">%s</p>`, note)
	}
	p.add("</footer></main></body></html>\n")
	_, err := io.WriteString(out, p.html.String())
	return err
}

func (p *page) verdict(r *Report) {
	p.add("\n" + `<section class="card verdict"><ul>`)
	for _, s := range r.verdict() {
		p.add(`<li class="%s">%s</li>`, s.severity, s.text)
	}
	p.add(`</ul><div class="tiles">`)
	for _, severity := range rebalance.Severities() {
		class, n := severity, r.open(severity)
		if n == 0 {
			class = "none"
		}
		p.add(`<div class="%s"><b>%d</b>%s</div>`, class, n, severity)
	}
	p.add(`</div></section>`)
}

func (p *page) zone(trial rebalance.Trial) {
	class := "high"
	if trial.Safe {
		class = "good"
	}
	name := strings.TrimPrefix(trial.Target, "zone/")
	p.add(`<div class="card"><b>%s</b> <span class="badge %s">%s</span><p>%s</p></div>`, name, class, safety(trial), trial.Summary)
}

// entry is open for the first few that are high.
func (p *page) entry(e entry, number int) {
	const mostOpen = 3
	var open markup
	if number <= mostOpen && label(e.findings[0]) == string(rebalance.SeverityHigh) {
		open = " open"
	}
	p.add("\n"+`<details class="card"%s><summary><span class="badge %s">%[2]s</span><b>%s</b><span class="note">%s</span></summary><div id="w%d">`,
		open, label(e.findings[0]), e.name(), e.line(), number)
	for i, f := range e.findings {
		p.add(`<div class="finding"><span class="badge %s">%[1]s</span><div><p><code>%s</code> %s</p>`, label(f), f.Code, f.Message)
		if code := e.sameFix(i); code != "" {
			p.add(`<p class="note"><b>Fix:</b> as for <code>%s</code>.</p>`, code)
		} else {
			p.add(`<p class="note"><b>Fix:</b> %s</p>`, f.Fix.Summary)
			if f.Fix.Command != "" {
				p.add(`<details><summary>Command</summary><pre>%s</pre></details>`, verbatim(f.Fix.Command))
			}
		}
		p.add(`</div></div>`)
	}
	p.add(`</div></details>`)
}
