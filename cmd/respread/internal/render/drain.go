package render

import (
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/term"

	"github.com/respread/respread/rebalance"
)

// DrainProgress writes a line whenever something happens to a pod. On a terminal it writes only
// each pod's last line for good, and below those it redraws the pods that are still on their way.
type DrainProgress struct {
	*Printer
	settingsNotes []string
	// height is how many lines may be redrawn. It is 0 unless the output is a terminal.
	height int

	// shown has, by namespace and name, the last line of each pod that was written for good.
	shown         map[string]rebalance.DrainedPod
	shownForecast bool
	shownCordon   bool
	// drawn counts the lines that the next redraw replaces.
	drawn int
}

// NewDrainProgress shows the notes with the forecast.
func NewDrainProgress(out io.Writer, notes []string) *DrainProgress {
	d := &DrainProgress{Printer: NewPrinter(out), settingsNotes: notes, shown: map[string]rebalance.DrainedPod{}}
	fd, isTerminal := terminal(out)
	if !isTerminal || os.Getenv("TERM") == "dumb" {
		return d
	}
	// The cursor cannot go back to a line that has left the screen, nor count the lines of one that has wrapped.
	if width, height, err := term.GetSize(fd); err == nil && height > 2 {
		d.width = min(d.width, width)
		d.height = height - 2
	}
	return d
}

// Show brings the output up to date.
func (d *DrainProgress) Show(report rebalance.DrainReport) {
	d.erase()
	d.showNews(report)
	if d.height > 0 && report.Cordoned {
		d.draw(report)
	}
}

// Finish writes what is left to say. The error of a drain that has failed is for the caller to write.
func (d *DrainProgress) Finish(report rebalance.DrainReport) {
	d.erase()
	d.showNews(report)
	switch {
	case report.Drained:
		d.Styled(Green, "Drained %s: %s gone.", nodesPhrase(report.Nodes), plural(len(report.Pods), "pod"))
	case report.Cordoned:
		d.Styled(Yellow, "Left %s cordoned. Drain again, or undo that with kubectl uncordon.", nodesPhrase(report.Nodes))
	case report.DryRun:
		d.Text("This was a dry run, and nothing was changed.")
	}
}

func (d *DrainProgress) showNews(report rebalance.DrainReport) {
	if report.Forecast != nil && !d.shownForecast {
		d.shownForecast = true
		d.Forecast(*report.Forecast, slices.Concat(report.Warnings, d.settingsNotes))
		d.Blank()
	}
	if report.Cordoned && !d.shownCordon {
		d.shownCordon = true
		d.Text("Cordoned %s.", nodesPhrase(report.Nodes))
	}
	for _, pod := range report.Pods {
		name := pod.Namespace + "/" + pod.Name
		isRedrawn := d.height > 0 && !pod.Phase.IsFinal()
		if isRedrawn || pod.Detail == "" || d.shown[name] == pod {
			continue
		}
		d.shown[name] = pod
		d.Styled(phaseStyle(pod.Phase), "%s", podLine(pod))
	}
}

func podLine(pod rebalance.DrainedPod) string {
	return fmt.Sprintf("%-8s  %s/%s: %s", pod.Phase, pod.Namespace, pod.Name, pod.Detail)
}

func phaseStyle(phase rebalance.DrainPhase) Style {
	switch phase {
	case rebalance.PodFailed:
		return Red
	case rebalance.PodWaiting:
		return Faint
	default:
		return Plain
	}
}

// draw writes as many of the unfinished pods as fit, those that are moving first, and then a count.
func (d *DrainProgress) draw(report rebalance.DrainReport) {
	var unfinished []rebalance.DrainedPod
	for _, phase := range []rebalance.DrainPhase{rebalance.PodMoving, rebalance.PodStopping, rebalance.PodWaiting} {
		for _, pod := range report.Pods {
			if pod.Phase == phase {
				unfinished = append(unfinished, pod)
			}
		}
	}
	for _, pod := range unfinished[:min(len(unfinished), d.height-1)] {
		d.drawLine(phaseStyle(pod.Phase), podLine(pod))
	}
	d.drawLine(Bold, fmt.Sprintf("%d of %s to go", len(unfinished), plural(len(report.Pods), "pod")))
}

func (d *DrainProgress) drawLine(style Style, text string) {
	d.line(d.paint(style, cells.Truncate(d.clean(text), d.width-1, "...")))
	d.drawn++
}

// erase moves the cursor up to the first line that draw wrote, and clears the screen from there.
func (d *DrainProgress) erase() {
	if d.drawn > 0 && d.err == nil {
		_, d.err = fmt.Fprintf(d.out, "\x1b[%dA\r\x1b[J", d.drawn)
	}
	d.drawn = 0
}
