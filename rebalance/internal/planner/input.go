package planner

import (
	"cmp"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/state"
)

// Input is all that a plan depends on.
type Input struct {
	Cluster *cluster.Snapshot
	Policy  Policy
	Journal state.Journal
	Now     time.Time
	// NoSurge is true when respread is known to lack the RBAC permission to patch pods.
	NoSurge bool
	// StuckTaints lists the nodes whose old steering taint cannot be removed.
	StuckTaints []string
	// Backoff is the first wait after a move that did not help. Zero means DefaultBackoff.
	Backoff time.Duration

	ignoresWindows bool
}

// DefaultBackoff is the first wait after a move that did not help.
const DefaultBackoff = 30 * time.Minute

func (in Input) firstBackoff() time.Duration { return cmp.Or(in.Backoff, DefaultBackoff) }

// WhenAllowed returns the input as it will be once every suspension has ended and every window is open.
func (in Input) WhenAllowed() Input {
	in.Journal.Suspensions = nil
	in.ignoresWindows = true
	return in
}
