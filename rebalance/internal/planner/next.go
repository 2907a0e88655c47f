package planner

import (
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/state"
)

// Pass is what the loop needs from one look at the cluster.
type Pass struct {
	// First is the most pressing move, or nil.
	First *Order
	// Holds is in order of danger.
	Holds []Hold
	// Memories are those that this look has changed, and Recovered the workloads whose halts have
	// lost their cause. Both are for Journal.Revise.
	Memories  []state.Memory
	Recovered []state.Workload
	// Halted is true while any halt is in force.
	Halted bool
	// Critical counts the workloads that are looked after, and the other two those in AtRisk.
	Critical, OnOneNode, InOneZone int
	// AtRisk is in order of danger.
	AtRisk   []Risk
	Warnings []string
	// FailedStarts are the workloads whose new pod did not become Ready in a surge, and that have started none since.
	FailedStarts []state.Workload
	// Wake is when a hold may end by itself, or zero.
	Wake time.Time
}

// Next judges each workload as things stand, and simulates nothing.
func Next(in Input) Pass { return newPlanner(in).next() }

func (p *planner) next() Pass {
	pass := Pass{Halted: len(p.halts) > 0, Warnings: p.Warnings()}
	p.forgetTargetsOutOfService()
	pass.FailedStarts = p.reviseFailedStarts()

	apps, critical := p.criticalApps(func(w *cluster.Workload) bool {
		return p.risk(w).exists() || slices.ContainsFunc(w.Members(), p.isRemembered)
	})
	pass.Critical = critical
	for _, a := range apps {
		pass.addRisk(p.risk(a.First()))
		d := p.decideSpread(a)
		pass.Holds = append(pass.Holds, p.holds(a, d)...)
		if d.move == nil {
			p.noteIfFinished(a, d.obstacle)
		} else if pass.First == nil {
			pass.First = d.move.order()
		}
	}

	pass.Memories = p.revisedMemories()
	pass.Recovered = p.recovered
	pass.Wake = p.wake
	return pass
}

// Risk is a workload, or the first member of a group, whose available replicas one failure would take out.
type Risk struct {
	Workload             state.Workload
	OnOneNode, InOneZone bool
}

func (r Risk) exists() bool { return r.OnOneNode || r.InOneZone }

// risk counts only available replicas, since the others are no help when a node fails.
func (p *planner) risk(w *cluster.Workload) Risk {
	if w.Members()[0] != w {
		return Risk{}
	}
	zones := p.cluster.Zones()
	risk := Risk{Workload: w.Ref, OnOneNode: true, InOneZone: len(zones.Names) > 1}
	var first *cluster.Host
	desired := 0
	for _, member := range w.Members() {
		desired += member.Desired
		for _, pod := range member.Replicas {
			// With minReadySeconds all replicas are looked at, since the end of each one's is a time to look again.
			if !risk.exists() && member.MinReadySeconds == 0 {
				break
			}
			if p.unavailable(member, pod) != nil {
				continue
			}
			host := p.cluster.HostOf(pod)
			if first == nil {
				first = host
			}
			risk.OnOneNode = risk.OnOneNode && host == first
			risk.InOneZone = risk.InOneZone && zones.Of(host) == zones.Of(first) && host.Zone() != ""
		}
	}
	if desired < 2 {
		return Risk{}
	}
	return risk
}

func (p *Pass) addRisk(risk Risk) {
	if risk.OnOneNode {
		p.OnOneNode++
	}
	if risk.InOneZone {
		p.InOneZone++
	}
	if risk.exists() {
		p.AtRisk = append(p.AtRisk, risk)
	}
}
