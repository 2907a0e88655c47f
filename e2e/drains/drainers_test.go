package drains_test

import (
	"slices"
	"time"

	"github.com/respread/respread/e2e/internal/respread"
	"github.com/respread/respread/e2e/internal/scenario"
)

// drainer is what empties the nodes, as what-if's --with names it.
type drainer string

const (
	withKubectl  drainer = "kubectl"
	withWebhook  drainer = "webhook"
	withRespread drainer = "respread"
)

// startUp is how long a pod takes to become Ready, so that no replacement hides an outage by being quick.
const startUp = time.Second

// startWebhook runs a leader that serves the webhook, and changes nothing of its own accord.
func (d *drain) startWebhook() {
	flags := scenario.Flags("--max-moves-per-hour=0", "--order-scale-down=false", "--move-timeout=25s")
	webhook, leader, err := plane.StartWebhook(d.Ctx, flags...)
	d.Must(err)
	d.ShowOnFailure(leader.Log)
	d.T.Cleanup(func() { d.Must(webhook.Stop(d.Ctx)) })
}

// runRespreadDrain lets a drain that would stop at its forecast go ahead for a while, to see whether the trouble comes.
func (d *drain) runRespreadDrain(predicted forecast) {
	flags := []string{"--ignore-daemonsets", "--delete-emptydir-data", "--force", "--move-timeout=30s", "--timeout=3m"}
	if predicted.stuck() {
		flags = append(flags, "--anyway", "--timeout=20s")
	}
	process, err := plane.Command().Start(d.Ctx, slices.Concat([]string{"drain"}, d.nodes, flags)...)
	d.Must(err)
	d.T.Cleanup(process.Kill)
	d.tendPodsUntilExit(process)
	result, err := process.Wait(d.Ctx)
	d.Must(err)
	d.T.Logf("respread drain said:\n%s", result.Stdout)
	d.ShowOnFailure(process.Log)
	if predicted.safe && result.Exit != 0 {
		d.T.Errorf("the forecast is safe, and respread drain exited with %d", result.Exit)
	}
	d.settle()
}

func (d *drain) tendPodsUntilExit(process *respread.Process) {
	for {
		d.list()
		d.stopJobPods()
		select {
		case <-process.Done():
			return
		case <-time.After(retryDelay):
		}
	}
}
