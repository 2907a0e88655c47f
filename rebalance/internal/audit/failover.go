package audit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

// How long, in seconds, a pod may stay on a node that cannot be reached.
const (
	defaultFailover   = 300
	slowFailover      = 120
	suggestedFailover = 30
)

// checkFailover finds replicas that would be replaced late, or never, if their node died.
func (s *subject) checkFailover() *Finding {
	if s.runningPod() == nil || s.hasOneNode() {
		return nil
	}
	host := s.soleHost(s.unit.placed)
	seconds := s.replacement.Failover()
	if seconds == nil {
		return s.neverFailsOver()
	}
	if len(s.outage.nodes) > 0 { // That finding says what follows.
		return nil
	}
	if s.KeepsNames() {
		finding := s.finding(SlowFailover, Low, s.failoverFix(), "pod stays stuck on a dead node",
			"if a node died, its pod there would stay stuck, with no replacement, until the node is deleted or marked out of service")
		finding.Default = true
		return finding
	}
	if host == nil || *seconds < slowFailover {
		return nil
	}
	brief := fmt.Sprintf("replacements would not start for %d s", *seconds)
	finding := s.finding(SlowFailover, Low, s.failoverFix(), brief, fmt.Sprintf("if node %s died, %s", host.Name, brief))
	finding.Default = *seconds == defaultFailover
	return finding
}

func (s *subject) neverFailsOver() *Finding {
	const brief, cause = "stays on a dead node", "it tolerates an unreachable node for ever"
	host := s.soleHost(s.unit.placed)
	if host == nil {
		return s.finding(NeverFailsOver, Low, s.failoverFix(), brief, cause+", so a replica on a dead node is not replaced")
	}
	return s.finding(NeverFailsOver, High, s.failoverFix(), brief, cause+", so if node "+host.Name+" died no replacement would start")
}

// failoverFix leaves the toleration of not-ready alone: a network plugin needs it to make a node Ready.
func (s *subject) failoverFix() Fix {
	written := s.writtenPod().Spec.Tolerations
	switch {
	case s.KeepsNames():
		return advice("A shorter toleration would not help: a StatefulSet waits until its old pod is known to be gone. "+
			"Have a dead node deleted, or tainted %s, as soon as it is surely off.", corev1.TaintNodeOutOfService)
	case toleratesUnreachable(written, corev1.TaintEffectNoSchedule):
		return advice("It tolerates so much that a replacement could land on the dead node too. If that is not meant, " +
			"tolerate only the taints that it needs, and give those with the effect NoExecute tolerationSeconds.")
	case s.Desired == 1 && (s.obstacleToTwo() != "" || s.evidenceForTwo() == ""):
		return advice("Have a dead node deleted as soon as it is surely off. " +
			"A shorter toleration would run two pods while a node is only cut off, which is not known to be safe for it.")
	}
	short := corev1.Toleration{
		Key:               corev1.TaintNodeUnreachable,
		Operator:          corev1.TolerationOpExists,
		Effect:            corev1.TaintEffectNoExecute,
		TolerationSeconds: new(int64(suggestedFailover)),
	}
	others := filter(written, func(t corev1.Toleration) bool { return t.Key != short.Key || t.Effect != short.Effect })
	summary := fmt.Sprintf("Give up on an unreachable node after %d s.", suggestedFailover)
	if toleratesUnreachable(others, corev1.TaintEffectNoExecute) {
		summary += " Keep that toleration first in the list."
	}
	tolerations := append([]corev1.Toleration{short}, others...)
	return s.patchFix(change{summary: summary, podSpec: fields{"tolerations": tolerations}})
}

func toleratesUnreachable(tolerations []corev1.Toleration, effect corev1.TaintEffect) bool {
	taint := &corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: effect}
	return slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, taint, false) })
}
