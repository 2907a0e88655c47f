package render

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/respread/respread/rebalance"
)

// showDrain plays a drain of two pods on an output that has room to redraw this many lines.
func showDrain(t *testing.T, height int) string {
	t.Setenv("COLUMNS", "")
	var out strings.Builder
	progress := NewDrainProgress(&out, nil)
	progress.height = height
	report := rebalance.DrainReport{Nodes: []string{"n1"}, Cordoned: true, Pods: []rebalance.DrainedPod{
		{Namespace: "shop", Name: "db", Phase: rebalance.PodWaiting, Detail: "a budget\x1b"},
		{Namespace: "shop", Name: "web", Phase: rebalance.PodMoving, Detail: "it serves on"},
	}}
	progress.Show(report)
	progress.Show(report)
	for i := range report.Pods {
		report.Pods[i].Phase = rebalance.PodGone
		report.Pods[i].Detail = "replaced"
	}
	report.Drained = true
	progress.Finish(report)
	return out.String()
}

const endOfDrain = `gone      shop/db: replaced
gone      shop/web: replaced
Drained node n1: 2 pods gone.
`

func TestADrainInAPipeWritesEachChangeOnce(t *testing.T) {
	want := `Cordoned node n1.
waiting   shop/db: a budget\u001b
moving    shop/web: it serves on
` + endOfDrain
	if diff := cmp.Diff(want, showDrain(t, 0)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestADrainOnATerminalRedrawsWhatFits(t *testing.T) {
	const drawnAndErased = "moving    shop/web: it serves on\n2 of 2 pods to go\n\x1b[2A\r\x1b[J"
	want := "Cordoned node n1.\n" + drawnAndErased + drawnAndErased + endOfDrain
	if diff := cmp.Diff(want, showDrain(t, 2)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
