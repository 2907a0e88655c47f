package audit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
)

// stranding is a replica that would not come back if it restarted. The zero value is none.
type stranding struct {
	*scheduling.Replacement
	// refusal is why no replacement could be created, and obstacle why one would stay Pending.
	refusal  reason.Why
	obstacle obstacle
	// byTaints is true if it would have a place if its hard spread rules left out tainted nodes.
	byTaints bool
	// byRules is true if that is so, or if a hard rule on a key that no node has is in its way.
	byRules bool
}

// findStranded returns the first such replica.
func (s *subject) findStranded() stranding {
	r := s.next
	for _, pod := range s.Replicas {
		if pod.Node != "" && s.cluster.HostOf(pod) == nil {
			continue // Its node is not in the dump.
		}
		if r == nil {
			r = s.cluster.Replacement(s.Workload, pod)
		} else {
			r = r.For(pod)
		}
		if r.Unpredictable().Blocks() {
			continue
		}
		if refusal := r.Refusal(scheduling.Gone); refusal.Blocks() && refusal.Code != reason.Unpredictable {
			return stranding{Replacement: r, refusal: refusal}
		}
		if !s.comesBack(r) {
			return s.explainStranding(r)
		}
	}
	return stranding{}
}

// comesBack allows for preemption, without which a critical pod on a full cluster would seem stranded.
func (s *subject) comesBack(r *scheduling.Replacement) bool {
	// A pod that does not fit while the old one terminates is tried again once that is gone.
	check := r.At(scheduling.Gone)
	return r.Source != nil && r.Source.Ready && check.Preempting(r.Source).Fits() ||
		s.poolWithVolumes(check).hasPlace(check, true)
}

func (s *subject) explainStranding(r *scheduling.Replacement) stranding {
	stranded := stranding{Replacement: r, obstacle: s.findObstacle(r.At(scheduling.Gone), s.anywhere.selected)}
	if cause := stranded.obstacle.rule; cause == reason.TopologySpread || cause == reason.PodAffinity {
		constraints := slices.Clone(r.Pod.Spec.TopologySpreadConstraints)
		for i := range constraints {
			constraints[i].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		}
		stranded.byTaints = s.comesBack(r.WithSpreads(constraints))
		stranded.byRules = stranded.byTaints || slices.ContainsFunc(s.rulesOf(r.Pod), func(r rule) bool {
			return r.kind != antiAffinity && r.hard && !s.labelKeys[r.key]
		})
	}
	return stranded
}

// checkRestart finds a replica that would stay Pending if it restarted now.
func (s *subject) checkRestart() *Finding {
	stranded := s.stranded
	if stranded.Replacement == nil {
		return nil
	}
	pod, o := stranded.Victim, stranded.obstacle
	if stranded.refusal.Blocks() {
		fix := advice("Correct what the finding names, so that the controller can create pods again.")
		return s.finding(CannotReschedule, High, fix, "no pod can be created", "if pod %s restarted now, %s", pod.Name, stranded.refusal.Message)
	}
	fix := advice("%s", o.advice)
	switch {
	case !stranded.byRules || s.written() == nil || len(s.outage.nodes) > 0:
	case s.repairRules().frees:
		fix = s.rulesFix()
	case !stranded.byTaints:
		fix = advice("Give the nodes the label that its rule asks for.")
	}
	if stranded.Source == nil {
		return s.finding(CannotReschedule, High, fix, o.brief, "pod %s is Pending and fits no node: %s", pod.Name, o.problem)
	}
	return s.finding(CannotReschedule, High, fix, o.brief, "pod %s would stay Pending if it restarted now: %s", pod.Name, o.problem)
}
