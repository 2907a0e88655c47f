package rebalance

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/respread/respread/rebalance/internal/nodedrain"
)

type (
	// DrainOptions are the settings of DrainNodes.
	DrainOptions = nodedrain.Options
	// DryRun is the value of kubectl's --dry-run.
	DryRun = nodedrain.DryRun
	// DrainReport is how far a drain has come.
	DrainReport = nodedrain.Report
	// DrainedPod is how far one of its pods has come.
	DrainedPod = nodedrain.PodReport
	// DrainPhase is what is happening to that pod.
	DrainPhase = nodedrain.Phase
)

// The kinds of dry run.
const (
	NoDryRun     = nodedrain.NoDryRun
	DryRunClient = nodedrain.DryRunClient
	DryRunServer = nodedrain.DryRunServer
)

// The phases of a pod in a drain.
const (
	PodWaiting  = nodedrain.Waiting
	PodMoving   = nodedrain.Moving
	PodStopping = nodedrain.Stopping
	PodGone     = nodedrain.Gone
	PodFailed   = nodedrain.Failed
)

// DrainNodes stands in for kubectl drain, and starts each replacement first where it can.
// When ctx ends, it hands back the pods that it has released. The report is valid with an error too.
func DrainNodes(ctx context.Context, config *rest.Config, options DrainOptions) (DrainReport, error) {
	return nodedrain.Run(ctx, config, options)
}
