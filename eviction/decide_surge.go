package eviction

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/state"
)

// One rule covers whatever happens during a surge: the workload never has fewer available replicas
// than it would have had without the move, and the released pod goes as soon as it is of no use.

// adoptionLag is how long a ReplicaSet is given to take a pod back and drop the extra one.
const adoptionLag = 5 * time.Second

// surge decides for a pod that its ReplicaSet may have let go. It serves on while its replacement starts.
func (s situation) surge() decision {
	wasReleased := s.seenReleased || s.reached(state.StepBound) || s.reached(state.StepUndoing)
	switch {
	case s.MayEvict && isDenial(s.failure(actRelease)):
		return decision{noSurge: fmt.Sprintf("the release was refused: %v", s.last.err)}
	case hadNoEffect(s.failure(actRelease)) && s.victim != nil:
		return end(state.Refused, "%v", s.last.err)
	case s.victim == nil:
		return s.afterPodLeft()
	case !s.released() && wasReleased:
		return s.awaitAdoption()
	case !s.released() && s.age(state.StepReleasing) > doubtPeriod:
		return end(state.Abandoned, "pod %s was never released", s.Pod)
	}
	d := s.poll()
	if s.released() {
		d = s.settle()
	}
	switch {
	case d.act == actUndo && !s.reached(state.StepUndoing):
		// The replacement may become Ready meanwhile, so the undo waits for the next look.
		return decision{record: state.StepUndoing, why: d.why}
	case s.goal == goalStop && d.act != actUndo:
		return decision{leave: true}
	case d.act == actEvict && s.last.act != actEvict:
		d.record = state.StepEvicting
	}
	return d
}

// settle decides whether a released pod is evicted, handed back, or left to serve for now.
func (s situation) settle() decision {
	switch {
	case s.goal == goalHandBack && s.set == nil:
		return decision{err: fmt.Errorf("pod %s/%s cannot be evicted and has no ReplicaSet to go back to: delete it yourself", s.Workload.Namespace, s.Pod)}
	case s.goal == goalHandBack:
		return s.undo(because("the pod could not be evicted"))
	case s.workload == nil && deploymentOwner(s.victim) != nil:
		return s.awaitGarbageCollector()
	case s.workload == nil:
		return s.undo(because("%s was deleted", s.Workload))
	case s.victimIsSpare():
		return s.removeSpare()
	case s.setHasRoom():
		return s.undoIfUnwanted()
	case s.stalls(s.surgeAge()):
		return s.stillReleased("%s after %s, and pod %s serves on", s.progress(), s.timeout, s.Pod)
	default:
		return s.poll()
	}
}

// surgeAge is how long the replacement has had to start. Its time behind the gate does not count.
func (s situation) surgeAge() time.Duration {
	return min(s.age(state.StepReleasing), s.now.Sub(s.ungatedAt))
}

func (s situation) isLate() bool { return s.surgeAge() > s.timeout }

// victimIsSpare reports whether the workload would be no better off with the released pod, had there been no move.
func (s situation) victimIsSpare() bool {
	switch {
	case hasFinished(s.victim):
		return true
	case s.set == nil:
		return s.allAvailable() || s.isLate()
	case s.setIsFull():
		return true
	default:
		// A pod that is not Ready may recover, so it stays until its replacement is there.
		return !isReady(s.victim) && s.isAvailable(s.replacement)
	}
}

// removeSpare evicts the pod once its budget counts the replacement.
func (s situation) removeSpare() decision {
	next := decision{act: actEvict}
	refusal := s.failure(actEvict)
	// Whether a budget lets a pod go that is not Ready, only the API server can say.
	if isReady(s.victim) && s.budget != nil && s.budget.Status.DisruptionsAllowed < 1 {
		next = s.poll()
		refusal = fmt.Errorf("PodDisruptionBudget %s allows no disruption", s.budget.Name)
	}
	if refusal != nil || s.last.act == actUndo {
		if why, harmless := s.whyHandBackSpare(); harmless {
			return s.undo(why)
		}
	}
	tried := min(s.age(state.StepReleasing), s.age(state.StepAvailable))
	return s.retry(next, refusal, tried, "evicted")
}

// whyHandBackSpare finds the cases in which the ReplicaSet may delete a pod that cannot be evicted:
// it would have deleted one without the move too, or the one that it deletes does not serve.
func (s situation) whyHandBackSpare() (why explanation, harmless bool) {
	switch {
	case s.set == nil || hasFinished(s.victim):
		return explanation{}, false
	case wantedBy(s.set) == 0 || wantedBy(s.set) < s.Before.Desired:
		return because("ReplicaSet %s was scaled down", s.set.Name), true
	case !isReady(s.victim):
		return because("pod %s is no longer Ready", s.Pod), true
	default:
		return explanation{}, false
	}
}

// undoIfUnwanted is asked while an undo costs nothing. A change of scale is no reason for one.
func (s situation) undoIfUnwanted() decision {
	switch {
	case s.reached(state.StepUndoing):
		return s.undo(s.recordedExplanation())
	case s.goal == goalStop && isReady(s.replacement):
		return s.undo(because("respread was stopped"))
	case s.goal == goalStop:
		return s.undo(because("respread was stopped while the replacement was waiting for %s", s.waitingFor()))
	case s.goal == goalSettle:
		return s.undo(because("respread was told to clean up"))
	case isRecovered(s.Move):
		return s.undo(because("an earlier move had left the pod released"))
	case s.rollingOut:
		return s.undo(because("a rollout of %s has begun", s.Workload))
	case s.isLate():
		return s.undo(s.whyLate())
	case s.To != "" && s.judgingErr == nil && !s.helped && !isReady(s.replacement):
		return s.undo(explanation{detail: "the replacement was bound to node " + s.To + ", which is no better", cause: state.NoBetterNode})
	default:
		return s.poll()
	}
}

// whyLate blames the workload only if none of its new pods is Ready, and respread itself is not in their way.
func (s situation) whyLate() explanation {
	switch {
	case isReady(s.replacement):
		return because("replacement %s is Ready on node %s, but other replicas are not after %s", s.Replacement, s.To, s.timeout)
	case s.readyNewPod != nil:
		return because("new pod %s is Ready, but %s after %s", s.readyNewPod.Name, s.progress(), s.timeout)
	case s.replacement != nil && isGated(s.replacement):
		detail := fmt.Sprintf("respread could not remove its scheduling gate from replacement %s within %s", s.Replacement, s.timeout)
		return explanation{detail: detail, cause: state.StillGated}
	}
	waitingFor := s.waitingFor()
	detail := fmt.Sprintf("%s after %s: it was waiting for %s", s.progress(), s.timeout, waitingFor)
	return explanation{detail: detail, cause: state.NeverReady, waitingFor: waitingFor}
}

// recordedExplanation returns why the surge is being undone, which was recorded with that step.
func (s situation) recordedExplanation() explanation {
	why := explanation{detail: s.Detail, cause: s.Cause, waitingFor: s.WaitingFor}
	if why.detail == "" {
		why.detail = "pod " + s.Pod + " is back in its ReplicaSet"
	}
	return why
}

func (s situation) undo(why explanation) decision {
	d := s.retry(decision{act: actUndo, why: why}, s.failure(actUndo), s.age(state.StepUndoing), "handed back")
	// A start that has failed stays on record, even if the undo stalls.
	d.why.waitingFor = why.waitingFor
	return d
}

// retry repeats an act that failed, ever more slowly, until the move stalls. That is safe: it can hit no other pod.
func (s situation) retry(d decision, failure error, tried time.Duration, pastParticiple string) decision {
	switch {
	case failure == nil:
		return d
	case s.goal == goalStop || s.goal == goalHandBack:
		return decision{err: failure}
	case s.stalls(tried) && isReady(s.victim):
		return s.stillReleased("pod %s serves on beside its replacement, since it cannot be %s: %s", s.Pod, pastParticiple, describe(failure))
	case s.stalls(tried):
		return s.stillReleased("pod %s is not Ready, and cannot be %s: %s", s.Pod, pastParticiple, describe(failure))
	case s.now.Sub(s.last.at) < time.Second+tried/4:
		return s.poll()
	default:
		return d
	}
}

// stillReleased ends a surge whose pod cannot be settled now. No replica is missing, so other moves go on.
func (s situation) stillReleased(format string, args ...any) decision {
	d := end(state.Stalled, format, args...)
	d.why.cause = state.StillReleased
	return d
}

// awaitGarbageCollector waits until the pod of a deleted Deployment is deleted too, or orphaned.
func (s situation) awaitGarbageCollector() decision {
	if s.stalls(s.now.Sub(s.since)) {
		return s.stillReleased("%s was deleted, and pod %s is still there", s.Workload, s.Pod)
	}
	return s.poll()
}

// afterPodLeft finds out who removed the released pod.
func (s situation) afterPodLeft() decision {
	evicting, mayHaveEvicted := s.Reached(state.StepEvicting)
	undoing, mayHaveUndone := s.Reached(state.StepUndoing)
	evictionWasRefused := hadNoEffect(s.failure(actEvict)) && !s.detached
	switch {
	case mayHaveEvicted && !evictionWasRefused && s.last.act != actUndo && !undoing.After(evicting):
		return decision{record: state.StepEvicted}
	case mayHaveUndone:
		return s.undone()
	case s.workload == nil:
		return end(state.Abandoned, "%s was deleted", s.Workload)
	case s.isAvailable(s.replacement) && s.Purpose == state.ForDrain:
		// Whoever drains the node was quicker to evict it.
		return decision{record: state.StepEvicted}
	case s.isAvailable(s.replacement):
		return end(state.Abandoned, "pod %s left by itself; replacement %s is available on node %s", s.Pod, s.Replacement, s.To)
	default:
		return end(state.Abandoned, "pod %s left by itself", s.Pod)
	}
}

// awaitAdoption ends a surge whose pod has its label back, once the ReplicaSet has dropped its extra pod.
func (s situation) awaitAdoption() decision {
	if !s.reached(state.StepUndoing) {
		return decision{record: state.StepUndoing}
	}
	adopted := s.set != nil && metav1.IsControlledBy(s.victim, s.set) && len(s.podsOfSet()) < wantedBy(s.set)
	waited := min(s.age(state.StepUndoing), s.now.Sub(s.last.at))
	if !adopted && waited <= adoptionLag {
		return s.poll()
	}
	return s.undone()
}

func (s situation) undone() decision {
	why := s.recordedExplanation()
	why.detail = "the surge was undone: " + why.detail
	return decision{outcome: state.Abandoned, why: why}
}
