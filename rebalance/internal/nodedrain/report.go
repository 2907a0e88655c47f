package nodedrain

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/respread/respread/rebalance/internal/whatif"
	"github.com/respread/respread/state"
)

// Report is how far a drain has come.
type Report struct {
	Nodes  []string `json:"nodes"`
	DryRun bool     `json:"dryRun"`
	// Cordoned is true once every node is.
	Cordoned bool `json:"cordoned"`
	// Drained is true once every pod is gone.
	Drained bool `json:"drained"`
	// Forecast is nil if the drain ended before it.
	Forecast *whatif.Forecast `json:"forecast,omitempty"`
	// Warnings are those of kubectl drain, such as of the DaemonSets' pods that stay.
	Warnings []string    `json:"warnings"`
	Pods     []PodReport `json:"pods"`
	// Moves has the ended ones, as the history does.
	Moves []state.Move `json:"moves"`
}

// PodReport is how far one pod has come.
type PodReport struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Node      string `json:"node"`
	// Workload is zero for a pod that is no replica.
	Workload state.Workload `json:"workload,omitzero"`
	Phase    Phase          `json:"phase"`
	Detail   string         `json:"detail,omitempty"`
}

// Phase is what is happening to a pod.
type Phase string

// The phases.
const (
	Waiting Phase = "waiting"
	// Moving means that a surge or an eviction is in flight, with the wait for its replacement.
	Moving Phase = "moving"
	// Stopping means that the pod was evicted, and is still there.
	Stopping Phase = "stopping"
	Gone     Phase = "gone"
	Failed   Phase = "failed"
	// Planned is for a dry run.
	Planned Phase = "planned"
)

// IsFinal reports whether the drain is done with a pod in this phase.
func (p Phase) IsFinal() bool { return p == Gone || p == Failed || p == Planned }

func (p PodReport) subject() string {
	if p.Workload == (state.Workload{}) {
		return fmt.Sprintf("pod %s/%s", p.Namespace, p.Name)
	}
	return fmt.Sprintf("pod %s of %s", p.Name, p.Workload)
}

// mostNamed keeps an error readable. The report has every pod.
const mostNamed = 10

// listError returns an error that has a line for each of the first few causes.
func listError(headline string, causes []string) error {
	lines := []string{headline}
	for _, cause := range causes[:min(len(causes), mostNamed)] {
		lines = append(lines, "  "+cause)
	}
	if more := len(causes) - mostNamed; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// failure names the pods that have failed, or is nil.
func (r Report) failure() error {
	var causes []string
	for _, pod := range r.Pods {
		if pod.Phase == Failed {
			causes = append(causes, pod.subject()+": "+pod.Detail)
		}
	}
	if len(causes) == 0 {
		return nil
	}
	return listError(fmt.Sprintf("the drain failed for %s:", english.Plural(len(causes), "pod", "")), causes)
}

// objection names the pods that would be blocked or have nowhere to go, or is nil.
func objection(forecast whatif.Forecast) error {
	var causes []string
	for _, problem := range forecast.Obstacles() {
		if slices.Contains(forecast.Pending, problem) {
			causes = append(causes, fmt.Sprintf("%s would have a Pending pod: %s", problem.Workload, problem.Message))
		} else {
			causes = append(causes, fmt.Sprintf("%s would block the drain: %s", problem.Workload, problem.Message))
		}
	}
	if len(causes) == 0 {
		return nil
	}
	return listError("the drain was not started, and no node was cordoned; --anyway starts it in spite of this:", causes)
}
