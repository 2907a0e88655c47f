package audit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
)

// strandedReplica is one that would not come back if it restarted.
type strandedReplica struct {
	*scheduling.Replacement
	// refusal is why no replacement could be created. Otherwise obstacle is why one would stay Pending.
	refusal  reason.Why
	obstacle obstacle
	// byTaints is true if it would have a place if its hard spread rules left out tainted nodes.
	byTaints bool
	// byRules is true if that is so, or if a hard rule on a key that no node has is in its way.
	byRules bool
}

// findStranded returns the first such replica, or nil.
func (s *subject) findStranded() *strandedReplica {
	replacement := s.replacement
	for _, pod := range s.Replicas {
		if s.isOnUnknownNode(pod) {
			continue
		}
		if replacement == nil {
			replacement = s.cluster.Replacement(s.Workload, pod)
		} else {
			replacement = replacement.For(pod)
		}
		if replacement.Unpredictable().Blocks() {
			continue
		}
		refusal := replacement.Refusal(scheduling.Gone)
		if refusal.Blocks() && refusal.Code != reason.Unpredictable {
			return &strandedReplica{Replacement: replacement, refusal: refusal}
		}
		if !s.comesBack(replacement) {
			return s.explainStranded(replacement)
		}
	}
	return nil
}

// comesBack allows for preemption, without which a critical pod on a full cluster would seem stranded.
func (s *subject) comesBack(r *scheduling.Replacement) bool {
	// A pod that does not fit while the old one terminates is tried again once that is gone.
	check := r.At(scheduling.Gone)
	if r.Source != nil && r.Source.Ready && check.Preempting(r.Source).Fits() {
		return true
	}
	return s.poolWithVolumes(check).hasPlaceAsLastResort(check)
}

func (s *subject) explainStranded(r *scheduling.Replacement) *strandedReplica {
	stranded := &strandedReplica{Replacement: r, obstacle: s.findObstacle(r.At(scheduling.Gone), s.anywhere.selected)}
	if stranded.obstacle.rule != reason.TopologySpread && stranded.obstacle.rule != reason.PodAffinity {
		return stranded
	}
	constraints := slices.Clone(r.Pod.Spec.TopologySpreadConstraints)
	for i := range constraints {
		constraints[i].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	}
	stranded.byTaints = s.comesBack(r.WithSpreads(constraints))
	stranded.byRules = stranded.byTaints || slices.ContainsFunc(s.rulesOf(r.Pod), s.cannotBeMet)
	return stranded
}

// cannotBeMet reports whether a rule demands a label that no node has.
func (a *auditor) cannotBeMet(r rule) bool { return r.needsItsKey() && !a.labelKeys[r.key] }

func (s *subject) isStrandedByRules() bool { return s.stranded != nil && s.stranded.byRules }

// checkRestart finds a replica that would stay Pending if it restarted now.
func (s *subject) checkRestart() *Finding {
	stranded := s.stranded
	if stranded == nil {
		return nil
	}
	pod := stranded.Victim.Name
	if stranded.refusal.Blocks() {
		fix := advice("Correct what the finding names, so that the controller can create pods again.")
		message := fmt.Sprintf("if pod %s restarted now, %s", pod, stranded.refusal.Message)
		return s.finding(CannotReschedule, High, fix, "no pod can be created", message)
	}
	message := fmt.Sprintf("pod %s would stay Pending if it restarted now: %s", pod, stranded.obstacle.problem)
	if stranded.Source == nil {
		message = fmt.Sprintf("pod %s is Pending and fits no node: %s", pod, stranded.obstacle.problem)
	}
	return s.finding(CannotReschedule, High, s.strandedFix(), stranded.obstacle.brief, message)
}

func (s *subject) strandedFix() Fix {
	if s.stranded.byRules && s.writtenPod() != nil && len(s.outage.nodes) == 0 {
		if s.repairRules().relaxes {
			return s.rulesFix()
		}
		if !s.stranded.byTaints {
			return advice("Give the nodes the label that its rule asks for.")
		}
	}
	return Fix{Summary: s.stranded.obstacle.advice}
}
