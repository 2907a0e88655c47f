package planner

import (
	"slices"
	"strings"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/window"
	"github.com/respread/respread/rebalance/reason"
)

// A cluster with more nodes down than both of these is in an outage, which moves would only stir.
const (
	maxUnreadyPercent = 45
	maxUnreadyNodes   = 3
)

// clusterHold says why nothing may move anywhere.
func (p *planner) clusterHold() reason.Why {
	for _, guard := range []func() reason.Why{p.suspension, p.halt, p.inFlight, p.lostJournal, p.outage} {
		if why := guard(); why.Blocks() {
			return why
		}
	}
	return reason.Why{}
}

func (p *planner) suspension() reason.Why {
	suspension := p.Journal.LongestSuspension(p.Now)
	if suspension == nil {
		return reason.Why{}
	}
	until, because := "`respread resume`", ""
	if p.before(suspension.Until) {
		until = stamp(suspension.Until)
	}
	if text := suspension.Reason; text != "" {
		because = ": " + text
	}
	return reason.Suspended.Because("moves are suspended until %s%s", until, because)
}

// lostJournal takes any workload that is short for the one whose move was forgotten.
func (p *planner) lostJournal() reason.Why {
	if !p.before(p.Journal.CautiousUntil) {
		return reason.Why{}
	}
	for _, w := range p.Cluster.Workloads {
		if (w.Desired > 1 || w.Group != nil) && slices.ContainsFunc(w.Members(), p.important) && p.short(w) {
			return reason.JournalLost.Because("the journal was lost, and %s may be short because of a move; waiting for it until %s", w.Ref, stamp(p.Journal.CautiousUntil))
		}
	}
	return reason.Why{}
}

func (p *planner) outage() reason.Why {
	unready := 0
	for _, host := range p.Cluster.Hosts {
		if !host.Ready {
			unready++
		}
	}
	if unready > maxUnreadyNodes && unready*100 > maxUnreadyPercent*len(p.Cluster.Hosts) {
		return reason.ClusterUnhealthy.Because("%d of %d nodes are not Ready", unready, len(p.Cluster.Hosts))
	}
	return reason.Why{}
}

// outsideWindow judges by a workload's own windows, as its mark lists them, or else by the policy's.
func (p *planner) outsideWindow(own string) reason.Why {
	why, known := p.windows[own]
	if !known {
		why = p.judgeWindows(own)
		p.windows[own] = why
	}
	return why
}

func (p *planner) judgeWindows(own string) reason.Why {
	var windows []window.Window
	for text := range strings.Lines(strings.ReplaceAll(own, ";", "\n")) {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		parsed, err := window.Parse(text)
		if err != nil {
			return reason.InvalidWindows.Because("%s cannot be read: %v", mark.WindowsKey, err)
		}
		windows = append(windows, parsed)
	}
	rule := mark.WindowsKey + " allows moves"
	if len(windows) == 0 {
		windows, rule = p.Policy.Windows, "moves are allowed"
	}
	if len(windows) == 0 || slices.ContainsFunc(windows, func(w window.Window) bool { return w.Contains(p.Now) }) {
		return reason.Why{}
	}
	// Windows open on the minute.
	p.before(p.Now.Truncate(time.Minute).Add(time.Minute))
	return reason.OutsideWindow.Because("%s only within %q", rule, windows)
}

// allowance returns how many more evictions this hour allows.
func (p *planner) allowance() int {
	left := p.Policy.MovesPerHour
	for _, eviction := range p.Journal.Evictions {
		if p.before(eviction.Add(time.Hour)) {
			left--
		}
	}
	return left
}

func (p *planner) hourlyLimit() reason.Why {
	if p.allowance() > 0 {
		return reason.Why{}
	}
	return reason.HourlyLimit.Because("the limit of %d moves an hour is reached", p.Policy.MovesPerHour)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
