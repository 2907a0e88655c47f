package planner

import (
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/window"
	"github.com/respread/respread/state"
)

// A cluster with more nodes down than both of these is in an outage, which moves would only stir.
const (
	maxUnreadyPercent = 45
	maxUnreadyNodes   = 3
)

func (c *candidate) clusterStopped() fact.Obstacle { return c.planner.stopped }

// clusterStop says why nothing may move anywhere. It is the same for every candidate, and so worked out once.
func (p *planner) clusterStop() fact.Obstacle {
	for _, ask := range []func() fact.Obstacle{p.suspension, p.clusterHalt, p.lostJournal, p.outage, p.liveDrain, p.drainMoves} {
		if obstacle := ask(); obstacle != nil {
			return obstacle
		}
	}
	return nil
}

func (p *planner) suspension() fact.Obstacle {
	suspension := p.Journal.LongestSuspension(p.Now)
	if suspension == nil {
		return nil
	}
	p.lookAgainAt(suspension.Until)
	return fact.Suspended{Suspension: *suspension}
}

func (p *planner) clusterHalt() fact.Obstacle {
	if len(p.halts) == 0 || p.Policy.Halt == HaltNamespace {
		return nil
	}
	return fact.Halted{Workload: p.halts[0].Workload}
}

func (c *candidate) namespaceHalted() fact.Obstacle { return c.planner.haltIn(c.Victim.Namespace) }

func (p *planner) haltIn(namespace string) fact.Obstacle {
	for _, halt := range p.halts {
		if halt.Workload.Namespace == namespace {
			return fact.Halted{Workload: halt.Workload, OnlyNamespace: true}
		}
	}
	return nil
}

// lostJournal takes any workload that is short for the one whose move was forgotten.
func (p *planner) lostJournal() fact.Obstacle {
	if !p.before(p.Journal.CautiousUntil) {
		return nil
	}
	for _, w := range p.Cluster.Workloads {
		mayHaveMoved := (w.Desired > 1 || w.Group != nil) && slices.ContainsFunc(w.Members(), p.isImportant)
		if mayHaveMoved && p.isShort(w) {
			return fact.JournalLost{Short: w.Ref, Until: p.Journal.CautiousUntil}
		}
	}
	return nil
}

func (p *planner) outage() fact.Obstacle {
	nodes, down := len(p.Cluster.Hosts), 0
	for _, host := range p.Cluster.Hosts {
		if !host.Ready {
			down++
		}
	}
	if down > maxUnreadyNodes && down*100 > maxUnreadyPercent*nodes {
		return fact.ManyNodesDown{Down: down, Nodes: nodes}
	}
	return nil
}

func (p *planner) liveDrain() fact.Obstacle {
	drained := p.Cluster.LiveDrains(p.Now)
	if len(drained) == 0 {
		return nil
	}
	p.lookAgainAt(drained[0].DrainExpiry)
	return fact.LiveDrain{Node: drained[0].Name}
}

func (p *planner) drainMoves() fact.Obstacle {
	if len(p.Journal.DrainMoves) == 0 {
		return nil
	}
	return fact.DrainMoves{Node: p.Journal.DrainMoves[0].From}
}

func (c *candidate) anotherSurge() fact.Obstacle { return c.planner.surgeInFlight() }

// surgeInFlight finds one anywhere in the cluster. One that has stalled costs no replica, and holds only its own workload.
func (p *planner) surgeInFlight() fact.Obstacle {
	for _, pod := range p.Cluster.Released {
		memory := p.memories[p.Cluster.ReleasedFrom(pod).Ref]
		if memory == nil || memory.Outcome != state.Stalled {
			return fact.SurgeInFlight{Pod: pod.Key}
		}
	}
	return nil
}

// markedWindows is a value of the windows mark, as it was read.
type markedWindows struct {
	windows []window.Window
	err     error
}

func (p *planner) readWindows(value string) markedWindows {
	marked, known := p.windows[value]
	if !known {
		marked.windows, marked.err = window.ParseList(value)
		p.windows[value] = marked
	}
	return marked
}

func (c *candidate) invalidWindows() fact.Obstacle {
	if err := c.planner.readWindows(c.marks.Windows).err; err != nil {
		return fact.InvalidWindows{Err: err}
	}
	return nil
}

// outsideWindow judges by the workload's own windows, or else by those of the settings.
func (c *candidate) outsideWindow() fact.Obstacle {
	p := c.planner
	outside := fact.OutsideWindow{Windows: p.readWindows(c.marks.Windows).windows, FromMark: true}
	if len(outside.Windows) == 0 {
		outside = fact.OutsideWindow{Windows: p.Policy.Windows}
	}
	isOpen := func(w window.Window) bool { return w.Contains(p.Now) }
	if p.ignoresWindows || len(outside.Windows) == 0 || slices.ContainsFunc(outside.Windows, isOpen) {
		return nil
	}
	// Windows open on the minute.
	p.lookAgainAt(p.Now.Truncate(time.Minute).Add(time.Minute))
	return outside
}

func (c *candidate) hourlyLimit() fact.Obstacle {
	if c.planner.evictionsLeft > 0 {
		return nil
	}
	return fact.HourlyLimit{Limit: c.planner.Policy.MovesPerHour}
}
