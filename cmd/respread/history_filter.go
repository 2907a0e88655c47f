package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/respread/respread/cmd/respread/internal/config"
	"github.com/respread/respread/state"
)

// historyFilter lets everything through for a field that is empty.
type historyFilter struct {
	workload state.Workload
	outcomes []string
	since    time.Time
}

func outcomeNames() (names []string) {
	for _, outcome := range append(state.Outcomes(), inFlight) {
		names = append(names, string(outcome))
	}
	return names
}

// complete checks what the flags have set, and adds the workload.
func (f *historyFilter) complete(workload string, args []string, namespace string) (err error) {
	for _, outcome := range f.outcomes {
		if !slices.Contains(outcomeNames(), outcome) {
			return fmt.Errorf("--outcome: %q is not one of %s", outcome, strings.Join(outcomeNames(), ", "))
		}
	}
	if len(args) > 0 {
		if workload != "" {
			return errors.New("name the workload once: as an argument or with --workload")
		}
		workload = args[0]
	}
	f.workload.Namespace = namespace
	if workload != "" {
		f.workload, err = parseWorkload(workload, namespace)
	}
	return err
}

func (f *historyFilter) setSince(text string) (err error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if f.since, err = time.Parse(layout, text); err == nil || text == "" {
			return nil
		}
	}
	age, err := config.ParseDuration(text)
	if err != nil {
		return fmt.Errorf("%w; or give a time such as 2026-03-01 or 2026-03-01T12:00:00Z", err)
	}
	f.since = time.Now().Add(-age)
	return nil
}

func (f *historyFilter) matches(m state.Move) bool {
	allows := func(want, got string) bool { return want == "" || want == got }
	return allows(f.workload.Kind, m.Workload.Kind) &&
		allows(f.workload.Namespace, m.Workload.Namespace) &&
		allows(f.workload.Name, m.Workload.Name) &&
		(len(f.outcomes) == 0 || slices.Contains(f.outcomes, string(cmp.Or(m.Outcome, inFlight)))) &&
		!m.Started.Before(f.since)
}
