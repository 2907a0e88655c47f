package eviction

import (
	"time"

	"github.com/respread/respread/state"
)

// situation is all that a decision depends on.
type situation struct {
	state.Move
	memory
	// view is nil if it was not needed, or could not be read.
	*view
	timeout time.Duration
	now     time.Time
}

// goal is what a process wants of a move.
type goal int

const (
	// goalStart is only for the process that planned the move.
	goalStart goal = iota
	// goalFinish is for a process that took the move over.
	goalFinish
	// goalSettle undoes a surge where that costs nothing, and otherwise finishes it.
	goalSettle
	// goalStop tidies up, and waits for no pod.
	goalStop
	// goalHandBack undoes a surge at any cost.
	goalHandBack
)

// memory is what one process knows of a move besides its record. A successor does without.
type memory struct {
	goal goal
	// since is when this process took the move on.
	since time.Time
	// last is the answer to its latest write.
	last reply

	// triedEviction is true once a dry run has asked whether the pod may be evicted.
	triedEviction bool

	// steering is true while anything of the move's steering may be in the cluster.
	steering bool
	// tidied lists the acts that removed steering since the last step of another kind.
	tidied []act
	// unsteerFailedAt is when the steering last failed to come off.
	unsteerFailedAt time.Time
	// ungatedAt is when the replacement's scheduling gate came off.
	ungatedAt time.Time

	// looked is true after a first try at a view.
	looked bool
	// blindSince is when the tries at a view began to fail, or zero.
	blindSince time.Time
	// workloadUnreadSince is when the reads of the workload itself began to fail, or zero.
	workloadUnreadSince time.Time
	seenReleased        bool
	// blockedAt is when the replacement was last seen waiting while the old pod stopped.
	blockedAt time.Time

	// recordWasSlow is true if recording an eviction or a release took so long that it was not sent.
	recordWasSlow bool
	// calledOff is why the move must not touch its pod, or "".
	calledOff string
}

// reply is the result of an act.
type reply struct {
	act act
	at  time.Time
	err error
}

// failure returns the error of an act, if that was the last one.
func (m memory) failure(of act) error {
	if m.last.act != of {
		return nil
	}
	return m.last.err
}

// phase is how far a move has come.
type phase int

const (
	// phasePreparing has touched no pod.
	phasePreparing phase = iota
	// phaseEvicting may have evicted the pod.
	phaseEvicting
	// phaseSurging may have released the pod, and evicted it after that.
	phaseSurging
	// phaseReplacing has evicted the pod.
	phaseReplacing
)

func (s situation) phase() phase {
	switch {
	case s.Evicted:
		return phaseReplacing
	case s.Strategy == state.Surge && s.reached(state.StepReleasing):
		return phaseSurging
	case s.reached(state.StepEvicting):
		return phaseEvicting
	default:
		return phasePreparing
	}
}

func (s situation) reached(name state.StepName) bool {
	_, ok := s.Reached(name)
	return ok
}

// age returns how long ago a step was reached. One that is missing, or that a
// clock ahead of this one has timed, counts from when this process took the move on.
func (s situation) age(name state.StepName) time.Duration {
	at, ok := s.Reached(name)
	if !ok || at.After(s.now) {
		at = s.since
	}
	return s.now.Sub(at)
}

// stalls reports whether a wait that long ends the move. A successor first watches for a moment itself.
func (s situation) stalls(waited time.Duration) bool {
	return waited > s.timeout && s.now.Sub(s.since) > min(s.timeout, statusLag)
}
