package planner

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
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

// Risk is a workload, or the first member of a group, whose available replicas one failure would take out.
type Risk struct {
	Workload             state.Workload
	OnOneNode, InOneZone bool
}

// Order is a move with what it takes to carry it out.
type Order struct {
	Move
	PodUID types.UID
	// Steer lists the nodes to taint, unless Gate is set.
	Steer []string
	Gate  bool
	// MayEvict is true for a surge that was checked as an eviction too, and becomes one if its release is refused.
	MayEvict bool
	// Budget is the name of the victim's PodDisruptionBudget, or "".
	Budget string
}

// Next judges each workload as things stand, and simulates nothing.
func Next(in Input) Pass { return newPlanner(in).next() }

func (p *planner) next() Pass {
	pass := Pass{Halted: len(p.halts) > 0, Warnings: p.Warnings()}
	p.noticeAbsence()
	pass.FailedStarts = p.reviseFailedStarts()
	remembered := func(w *cluster.Workload) bool { return p.memories[w.Ref] != nil }
	subjects, critical := p.subjects(func(w *cluster.Workload) bool {
		risk := p.risk(w)
		return risk.OnOneNode || risk.InOneZone || slices.ContainsFunc(w.Members(), remembered)
	})
	pass.Critical = critical
	for _, s := range subjects {
		pass.addRisk(p.risk(s.Workload))
		d := p.decide(s)
		pass.Holds = append(pass.Holds, p.holds(s, d)...)
		switch {
		case d.candidate == nil && lasting(d.why.Code):
			p.finish(s)
		case d.candidate != nil && pass.First == nil:
			pass.First = d.order()
		}
	}
	for _, workload := range slices.SortedFunc(maps.Keys(p.revised), cluster.CompareWorkloads) {
		pass.Memories = append(pass.Memories, *p.memories[workload])
	}
	for _, halt := range p.Journal.Halts {
		if !slices.Contains(p.halts, halt) {
			pass.Recovered = append(pass.Recovered, halt.Workload)
		}
	}
	pass.Wake = p.wake
	return pass
}

func (c *candidate) order() *Order {
	order := &Order{Move: c.move(), PodUID: c.Victim.UID, Steer: c.nodesToTaint(), Gate: c.planner.Policy.Gates()}
	order.MayEvict = c.surgesByChoice() && c.planner.FailedStart(c.owner) == nil
	if budgets := c.namespace().BudgetsOf(c.Victim.Labels.Set); len(budgets) > 0 {
		order.Budget = budgets[0].Name
	}
	return order
}

// risk counts only available replicas, since the others are no help when a node fails.
func (p *planner) risk(w *cluster.Workload) Risk {
	if w.Members()[0] != w {
		return Risk{}
	}
	zones := p.cluster.Level(corev1.LabelTopologyZone)
	risk := Risk{Workload: w.Ref, OnOneNode: true, InOneZone: len(zones.Names) > 1}
	var first *cluster.Host
	desired := 0
	for _, member := range w.Members() {
		desired += member.Desired
		for _, pod := range member.Replicas {
			// The end of any replica's minReadySeconds is a time to look again.
			if !risk.OnOneNode && !risk.InOneZone && member.MinReadySeconds == 0 {
				break
			}
			if p.unavailable(member, pod).Blocks() {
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
	if risk.OnOneNode || risk.InOneZone {
		p.AtRisk = append(p.AtRisk, risk)
	}
}

// lasting reports whether a workload with this reason has gone as far as it can.
func lasting(code reason.Code) bool {
	return slices.Contains([]reason.Code{
		"", reason.AlreadyEven, reason.WouldUnbalance, reason.NoTarget, reason.PackedOnPurpose, reason.OptedOut, reason.HostPath, reason.Primary,
	}, code)
}

// Landed reports whether a move's replacement, on the node where it landed, makes the
// layout better, and then says how. The snapshot may show any stage of the move.
func Landed(snapshot *cluster.Snapshot, policy Policy, move state.Move) (helped bool, why string) {
	return newPlanner(Input{Cluster: snapshot, Policy: policy}).landed(move)
}

func (p *planner) landed(move state.Move) (helped bool, why string) {
	w, from, to := p.Cluster.Workload(move.Workload), p.Cluster.Host(move.From), p.Cluster.Host(move.To)
	if w == nil || from == nil || to == nil {
		return move.To != move.From, move.Why
	}
	s := p.newSubject(w)
	for _, pod := range w.Replicas {
		if pod.UID == move.PodUID || pod.UID == move.ReplacementUID {
			s.layout.add(p.Cluster.Host(pod.Node), -1)
		}
	}
	s.layout.add(from, 1)
	if !s.layout.effect(from, to).helps() {
		return false, move.Why
	}

	return true, s.layout.describe(from, to) + s.context() + NoSurgeNote(move.NoSurge)
}
