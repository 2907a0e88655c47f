package eviction

import (
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/respread/respread/state"
)

const (
	// announceLag is how long after its record an act may still follow.
	announceLag = 3 * time.Second
	// doubtPeriod is how long after its record an act whose reply was lost may take effect.
	doubtPeriod = announceLag + requestTimeout + time.Second
	// statusLag is how long the controllers are given to show a finished move in the
	// workload's and the budget's status. A budget can stay short for other reasons.
	statusLag = 15 * time.Second
	// The polls come quickly at first, and then at a tenth of the time waited so far.
	minPoll, maxPoll = 100 * time.Millisecond, 2 * time.Second
	// gatePoll is the longest while pods may be gated, since they are down meanwhile.
	gatePoll = 500 * time.Millisecond

	interrupted = "it was interrupted before the eviction"
)

// decide returns the next step of any move, for any goal. Steering that has done its work comes off first.
func (s situation) decide() decision {
	d := s.next()
	// Neither is tried twice in a row, so that what will not come off holds nothing up.
	if s.mayHaveGatedPods() && !slices.Contains(s.tidied, actUngate) {
		return decision{act: actUngate}
	}
	isOver := d.outcome != "" || s.goal == goalStop
	if s.steering && (isOver || s.steeringIsSpent()) && !slices.Contains(s.tidied, actUnsteer) {
		return decision{act: actUnsteer}
	}
	return d
}

func (s situation) next() decision {
	switch {
	case s.calledOff != "":
		return end(state.Abandoned, "%s", s.calledOff)
	case s.phase() == phasePreparing || s.recordWasSlow:
		return s.prepare()
	case s.goal == goalStop && (s.reached(state.StepEvicting) || s.Evicted):
		return decision{leave: true}
	case s.view == nil:
		return s.awaitView()
	case s.phase() == phaseEvicting:
		return s.resolveEviction()
	case s.goal != goalStop && s.To != "" && !s.reached(state.StepBound):
		return decision{record: state.StepBound}
	case s.goal != goalStop && s.isAvailable(s.replacement) && !s.reached(state.StepAvailable):
		return decision{record: state.StepAvailable}
	case s.phase() == phaseSurging:
		return s.surge()
	default:
		return s.awaitReplacement()
	}
}

// needsView is false where the record and the memory decide alone.
func (s situation) needsView() bool {
	if s.phase() == phasePreparing {
		return false
	}
	return s.decide().wait > 0 || s.hasBeenBlindTooLong()
}

// awaitView gives up on a move that cannot be looked at, since it would keep all others waiting for ever.
func (s situation) awaitView() decision {
	if !s.hasBeenBlindTooLong() {
		return s.poll()
	}
	if s.phase() == phaseSurging {
		return s.stillReleased("the API server has not shown the pods of %s for %s", s.Workload, s.timeout)
	}
	return end(state.Stalled, "the API server has not shown the pods of %s for %s", s.Workload, s.timeout)
}

func (s situation) hasBeenBlindTooLong() bool {
	return !s.blindSince.IsZero() && s.stalls(s.now.Sub(s.blindSince))
}

func (s situation) poll() decision {
	waited := s.now.Sub(s.since)
	if len(s.Steps) > 0 {
		waited = s.age(s.Steps[len(s.Steps)-1].Name)
	}
	longest := maxPoll
	if s.Gated && s.steering {
		longest = gatePoll
	}
	return decision{wait: min(max(waited/10, minPoll), longest)}
}

// prepare takes a move from its plan to the eviction or the release of its pod.
func (s situation) prepare() decision {
	switch {
	case s.goal == goalStop:
		return end(state.Abandoned, "respread was stopped before the eviction")
	case s.goal != goalStart:
		return end(state.Abandoned, interrupted)
	case !s.reached(state.StepPlanned):
		return decision{record: state.StepPlanned}
	case !isSteered(s.Move):
		return s.takePod()
	case errors.As(s.failure(actSteer), new(CalledOff)):
		return end(state.Abandoned, "%v", s.last.err)
	case s.failure(actSteer) != nil:
		return end(state.Refused, "%v", s.last.err)
	case !s.reached(state.StepSteered) && s.last.act != actSteer:
		return decision{act: actSteer}
	case !s.reached(state.StepSteered):
		return decision{record: state.StepSteered}
	case s.age(state.StepSteered) < steeringLag:
		return decision{wait: steeringLag - s.age(state.StepSteered)}
	case s.age(state.StepSteered) > steeringSlack-maxPoll-announceLag:
		return end(state.Abandoned, "it was so slow to start that the steering would expire too soon")
	default:
		return s.takePod()
	}
}

func (s situation) takePod() decision {
	planIsOld := isSteered(s.Move) || s.age(state.StepPlanned) > announceLag
	switch {
	case s.Strategy == state.Evict:
		return decision{confirm: planIsOld, record: state.StepEvicting, act: actEvict}
	case !s.triedEviction:
		// A surge ends with an eviction. If admission forbids that, the workload would keep a pod too many.
		return decision{act: actTryEviction}
	case apierrors.IsNotFound(s.failure(actTryEviction)):
		return end(state.Abandoned, "pod %s left by itself", s.Pod)
	case hadNoEffect(s.failure(actTryEviction)) && !isBudgetRefusal(s.last.err):
		return end(state.Refused, "%s", describe(s.last.err))
	default:
		return decision{confirm: planIsOld, record: state.StepReleasing, act: actRelease}
	}
}
