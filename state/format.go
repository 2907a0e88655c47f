package state

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// The versions of the stored formats.
const (
	historyFormat = 1
	journalFormat = 2
)

// maxNameLength is the longest that a Kubernetes object's name can be.
const maxNameLength = 253

var (
	// ErrDamaged marks a journal or a history that cannot be read.
	ErrDamaged = errors.New("damaged")
	// ErrNewerFormat marks a journal or a history that only a later release can read.
	ErrNewerFormat = errors.New("written by a newer respread")
)

// damaged marks why something cannot be read as damage, unless the cause is a later release.
func damaged(cause error) error {
	if errors.Is(cause, ErrNewerFormat) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrDamaged, cause)
}

func checkFormat(found, format int) error {
	switch {
	case found > format:
		return fmt.Errorf("%w (format %d; this release reads %d): upgrade respread", ErrNewerFormat, found, format)
	case found < 1:
		return damaged(errors.New("it has no format version"))
	}
	return nil
}

// unknownName is the error for a step, strategy or outcome that only a later release can have written.
func unknownName(what, name string) error {
	return fmt.Errorf("%w (it has the unknown %s %.60q): upgrade respread", ErrNewerFormat, what, name)
}

// checkNames refuses what cannot be part of a request's path, since a move
// that held such a name could never be finished.
func checkNames(field string, names ...string) error {
	for _, name := range names {
		if name == "" || name == "." || name == ".." || len(name) > maxNameLength || strings.ContainsAny(name, "/%") {
			return fmt.Errorf("%s: %.60q is not a name", field, name)
		}
	}
	return nil
}

func (w Workload) check() error { return checkNames("workload", w.Kind, w.Namespace, w.Name) }

func (o Outcome) check() error {
	if o != "" && !slices.Contains(Outcomes(), o) {
		return unknownName("outcome", string(o))
	}
	return nil
}

// check is what every stored move must pass.
func (m *Move) check() error {
	if m.ID == "" || len(m.ID) > maxNameLength {
		return fmt.Errorf("%.60q is not a move's id", m.ID)
	}
	return cmp.Or(m.Workload.check(), m.Outcome.check())
}

// checkInFlight demands all that a process needs to finish the move.
func (m *Move) checkInFlight() error {
	known := []StepName{StepPlanned, StepSteered, StepReleasing, StepEvicting, StepEvicted, StepBound, StepAvailable, StepUndoing}
	for _, step := range m.Steps {
		if !slices.Contains(known, step.Name) {
			return unknownName("step", string(step.Name))
		}
	}
	switch {
	case m.Strategy == "":
		return errors.New("the move in flight has no strategy")
	case m.Strategy != Evict && m.Strategy != Surge:
		return unknownName("strategy", string(m.Strategy))
	case len(m.Steps) == 0:
		return errors.New("the move in flight has no steps")
	case m.PodUID == "":
		return errors.New("the move in flight has no podUID")
	case m.Before.GraceSeconds < 0:
		return errors.New("graceSeconds is negative")
	}
	if _, err := labels.Parse(m.Before.Selector); err != nil {
		return fmt.Errorf("selector: %w", err)
	}
	return cmp.Or(m.check(), checkNames("pod", m.Pod), checkNames("steered", m.Steered...))
}

func (j *Journal) check() error {
	var faults []error
	if j.Move != nil {
		faults = append(faults, j.Move.checkInFlight())
	}
	for i := range j.DrainMoves {
		faults = append(faults, j.DrainMoves[i].checkInFlight())
	}
	for i := range j.Requests {
		faults = append(faults, j.Requests[i].check())
	}
	for _, halt := range j.Halts {
		faults = append(faults, halt.Workload.check())
	}
	for i := range j.Recent {
		faults = append(faults, j.Recent[i].check())
	}
	for _, memory := range j.Workloads {
		faults = append(faults, memory.Workload.check(), memory.Outcome.check())
		if memory.Failures < 0 {
			faults = append(faults, errors.New("failures is negative"))
		}
	}
	if j.HoldCount < 0 {
		faults = append(faults, errors.New("holdCount is negative"))
	}
	return errors.Join(faults...)
}
