package planner

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/compare"
	"github.com/respread/respread/rebalance/internal/kept"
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
func Next(in Input) Pass { return new(Keeper).Next(in) }

// finding is what a pass has to say about one workload or group.
type finding struct {
	// critical counts the members that are looked after.
	critical int
	// wake is when it may change by itself, or zero.
	wake time.Time
	// trouble is nil for most, which are spread.
	trouble *trouble
}

// trouble is the finding on an app that had to be taken through the guards.
type trouble struct {
	danger danger
	risk   Risk
	holds  []Hold
}

// next takes the findings that are kept as they are, and adds to them.
func (p *planner) next(findings *kept.Answers[finding]) Pass {
	pass := Pass{Halted: len(p.halts) > 0, Warnings: p.Warnings()}
	p.forgetTargetsOutOfService()
	pass.FailedStarts = p.reviseFailedStarts()
	pass.Wake = p.wake
	p.cluster.OnSelect = func(selector labels.Selector) { p.selectors = append(p.selectors, selector) }

	var troubles []*trouble
	var first *candidate
	var firstDanger danger
	for w := range p.firstMembers() {
		f, move := p.findingOn(w, findings)
		pass.Critical += f.critical
		pass.Wake = compare.Sooner(pass.Wake, f.wake)
		if f.trouble != nil {
			troubles = append(troubles, f.trouble)
		}
		if move != nil && (first == nil || f.trouble.danger.compare(firstDanger) < 0) {
			first = move
			firstDanger = f.trouble.danger
		}
	}
	if first != nil {
		pass.First = first.order()
	}
	slices.SortFunc(troubles, func(a, b *trouble) int { return a.danger.compare(b.danger) })
	for _, t := range troubles {
		pass.addRisk(t.risk)
		pass.Holds = append(pass.Holds, t.holds...)
	}

	pass.Memories = p.revisedMemories()
	pass.Recovered = p.recovered
	return pass
}

// findingOn takes the first member of an app. It also returns the move that the app may make now, or nil.
// No finding is kept that rests on the journal's memory of a workload, or on the waits before a move.
func (p *planner) findingOn(w *cluster.Workload, findings *kept.Answers[finding]) (finding, *candidate) {
	isRemembered := slices.ContainsFunc(w.Members(), p.isRemembered)
	if f, isKept := findings.Get(w); isKept && !isRemembered {
		return f, nil
	}

	// While the app is judged, these collect what the finding rests on.
	p.wake = time.Time{}
	p.searched.Clear()
	p.selectors = nil

	f := finding{critical: p.countCritical(w)}
	var d decision
	if f.critical > 0 && (p.mayNeedMove(w) || p.risk(w).exists() || isRemembered) {
		a := p.newApp(w)
		d = p.decideSpread(a)
		if d.move == nil {
			p.noteIfFinished(a, d.obstacle)
		}
		f.trouble = &trouble{danger: a.danger(), risk: p.risk(w), holds: p.holds(a, d)}
	}
	f.wake = p.wake

	if !isRemembered && d.move == nil && !d.isWait {
		findings.Put(w, f, p.basisOf(f))
	}
	return f, d.move
}

// basisOf is for the finding that was just made.
func (p *planner) basisOf(f finding) kept.Basis {
	basis := kept.Basis{Namespace: f.trouble != nil, Selectors: p.selectors, Until: f.wake}
	if !p.searched.Empty() {
		basis.PodsOn = p.searched.Indexes()
	}
	return basis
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
