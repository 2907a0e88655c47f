package nodedrain

import (
	"log/slog"
	"time"

	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// DryRun is the value of kubectl's --dry-run.
type DryRun string

// The kinds of dry run.
const (
	NoDryRun DryRun = "none"
	// DryRunClient only reads.
	DryRunClient DryRun = "client"
	// DryRunServer also asks the API server whether it would accept the cordon and each eviction.
	DryRunServer DryRun = "server"
)

// Options are the settings of one drain. Run takes them as valid.
type Options struct {
	// Nodes names the nodes to drain, unless Selector is set.
	Nodes []string

	// These mean what the flags of kubectl drain do.
	Selector, PodSelector                       string
	IgnoreDaemonSets, DeleteEmptyDirData, Force bool
	DryRun                                      DryRun
	// GracePeriodSeconds is nil for each pod's own.
	GracePeriodSeconds *int
	// Timeout is zero for none.
	Timeout time.Duration

	// Anyway goes on in spite of the forecast, and leaves the pods that cannot be moved to the Eviction API.
	Anyway bool
	// Parallel is the most moves that may be in flight.
	Parallel int

	Policy planner.Policy
	// MoveTimeout is how long a replacement may take to become available.
	MoveTimeout time.Duration
	// Backoff is how long a leader then leaves a workload alone whose move has failed.
	Backoff       time.Duration
	LockNamespace string
	// History may be nil.
	History *state.History
	Log     *slog.Logger
	// Progress is called from Run's goroutine, once there is a forecast and then whenever something may have changed.
	Progress func(Report)
}
