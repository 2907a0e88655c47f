package eviction

import (
	"fmt"
	"time"

	"github.com/respread/respread/state"
)

// act is a write to anything but the record.
type act string

const (
	actSteer   act = "steer"
	actUnsteer act = "unsteer"
	actUngate  act = "ungate"
	// actTryEviction is a dry run.
	actTryEviction act = "try eviction"
	actRelease     act = "release"
	actUndo        act = "undo"
	actEvict       act = "evict"
)

// decision is a move's next step. What is set is done in the order of the fields.
type decision struct {
	// noSurge turns a surge into an eviction, for that reason.
	noSurge string
	// confirm asks the Advisor once more before the pod is touched.
	confirm bool
	record  state.StepName
	act     act
	outcome state.Outcome
	// why explains an outcome or an undo.
	why  explanation
	wait time.Duration
	// leave gives the move up to the next process, and err does so as a fault.
	leave bool
	err   error
}

// explanation is what a move's record says of its end.
type explanation struct {
	detail string
	// cause and waitingFor are set only where they decide what follows the move.
	cause      state.Cause
	waitingFor string
}

func because(format string, args ...any) explanation {
	return explanation{detail: fmt.Sprintf(format, args...)}
}

func end(outcome state.Outcome, format string, args ...any) decision {
	return decision{outcome: outcome, why: because(format, args...)}
}
