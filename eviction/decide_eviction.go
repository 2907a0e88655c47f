package eviction

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/respread/respread/state"
)

// resolveEviction learns the fate of an eviction that was not plainly accepted. It never sends another.
func (s situation) resolveEviction() decision {
	err := s.failure(actEvict)
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err) && s.victim == nil:
		return end(state.Abandoned, "pod %s left before it could be evicted", s.Pod)
	case s.detached:
		return decision{record: state.StepEvicted}
	case hadNoEffect(err):
		return end(state.Refused, "%s", describe(err))
	case s.victim == nil:
		return decision{record: state.StepEvicted}
	case s.age(state.StepEvicting) <= doubtPeriod:
		return s.poll()
	case err == nil:
		return end(state.Abandoned, interrupted)
	default:
		return end(state.Refused, "the eviction did not take effect: %s", describe(err))
	}
}

// awaitReplacement decides for a move whose pod was evicted. It stalls only on a shortage that the move has caused.
func (s situation) awaitReplacement() decision {
	switch {
	case s.workload == nil:
		return end(state.Abandoned, "%s was deleted", s.Workload)
	case s.isAvailable(s.replacement):
		return s.judgeLanding()
	case s.needsNoReplacement() && s.rollingOut:
		return end(state.Abandoned, "%s is being rolled out, and needs no replacement", s.Workload)
	case s.needsNoReplacement():
		return end(state.Abandoned, "%s was scaled down, and needs no replacement", s.Workload)
	case s.Strategy == state.Surge && !s.reached(state.StepAvailable):
		return end(state.Abandoned, "pod %s was of no more use, and %s", s.Pod, s.progress())
	case s.stalls(s.replacementAge()):
		return end(state.Stalled, "%s after %s", s.progress(), s.timeout)
	default:
		return s.poll()
	}
}

// needsNoReplacement reports whether the old pod's controller has all the available pods that it now wants.
func (s situation) needsNoReplacement() bool {
	if s.allAvailable() {
		return true
	}
	return s.Before.ReplicaSet != "" && (s.set == nil || s.setIsFull())
}

// replacementAge is how long the replacement has had to start. It may need the old pod's name, disk, port
// or quota, so the time in which it waited for that pod to stop does not count, nor its time behind the gate.
func (s situation) replacementAge() time.Duration {
	couldStart := s.blockedAt
	if s.replacement != nil && s.replacement.CreationTimestamp.After(couldStart) {
		couldStart = s.replacement.CreationTimestamp.Time
	}
	sinceEviction := s.age(state.StepEvicted)
	age := min(sinceEviction, s.now.Sub(couldStart))

	// An old pod that outstays its grace period is no excuse.
	age = max(age, sinceEviction-s.grace())
	return min(age, s.now.Sub(s.ungatedAt))
}

// judgeLanding ends a move by where its replacement landed, once the statuses that the next move relies on show it.
func (s situation) judgeLanding() decision {
	waited := min(s.age(state.StepEvicted), s.age(state.StepAvailable))
	canJudge := s.judgingErr == nil && s.statusesAreCurrent()
	switch {
	case !canJudge && waited <= statusLag:
		return s.poll()
	case s.judgingErr != nil:
		return decision{err: s.judgingErr}
	case s.helped:
		return end(state.Spread, "replacement %s is available on node %s", s.Replacement, s.To)
	default:
		return end(state.NoGain, "replacement %s landed on node %s, which is no better", s.Replacement, s.To)
	}
}

func (s situation) statusesAreCurrent() bool {
	if s.workload.reported < s.available(s.others) {
		return false
	}
	if s.budget == nil {
		return true
	}
	status := s.budget.Status
	if _, charged := status.DisruptedPods[s.Pod]; charged {
		return false
	}
	if s.Strategy == state.Surge {
		return status.CurrentHealthy >= status.DesiredHealthy
	}
	return status.DisruptionsAllowed > 0
}
