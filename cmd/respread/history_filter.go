package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/state"
)

// historyFilter lets everything through for a field that is empty.
type historyFilter struct {
	subject  subject
	outcomes []state.Outcome
	since    time.Time
}

func knownOutcomes() []state.Outcome { return append(state.Outcomes(), inFlight) }

func (f *historyFilter) setOutcomes(names []string) error {
	for _, name := range names {
		outcome, err := config.ParseChoice(name, knownOutcomes())
		if err != nil {
			return fmt.Errorf("--outcome: %w", err)
		}
		f.outcomes = append(f.outcomes, outcome)
	}
	return nil
}

func (f *historyFilter) setSince(text string) (err error) {
	f.since, err = parseSince(text)
	return err
}

// parseSince reads a time, a date, or an age. No text means no limit.
func parseSince(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if since, err := time.Parse(layout, text); err == nil {
			return since, nil
		}
	}
	age, err := config.ParseDuration(text)
	if err != nil {
		return time.Time{}, fmt.Errorf("%w; or give a time such as 2026-03-01 or 2026-03-01T12:00:00Z", err)
	}
	return time.Now().Add(-age), nil
}

// apply returns the part of a history that was asked for.
func (f *historyFilter) apply(all history) history {
	shown := history{Cluster: all.Cluster, Sources: all.Sources, Events: all.Events}
	for _, move := range all.Moves {
		if f.wantsMove(move) {
			shown.Moves = append(shown.Moves, published(move))
		}
	}
	for _, suspension := range all.Suspensions {
		if f.wantsSuspension(suspension) {
			shown.Suspensions = append(shown.Suspensions, suspension)
		}
	}
	return shown
}

func (f *historyFilter) wantsMove(m state.Move) bool {
	if len(f.outcomes) > 0 && !slices.Contains(f.outcomes, outcomeOf(m)) {
		return false
	}
	return f.subject.coversMove(m) && !m.Started.Before(f.since)
}

// wantsSuspension is false when the question is about certain moves.
func (f *historyFilter) wantsSuspension(s state.Suspension) bool {
	if f.subject.Name != "" || len(f.outcomes) > 0 {
		return false
	}
	return s.End().IsZero() || !s.End().Before(f.since)
}
