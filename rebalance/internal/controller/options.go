package controller

import (
	"log/slog"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/state"
)

// Options are the settings of one process.
type Options struct {
	Policy planner.Policy
	// Once ends the run when nothing is left to move.
	Once bool
	// DryRun logs the moves, and writes nothing anywhere.
	DryRun bool
	// Pause is the time from the end of one move to the start of the next.
	Pause time.Duration
	// MoveTimeout is how long a replacement may take to become available.
	MoveTimeout time.Duration
	// Interval is the longest time between two looks at the cluster.
	Interval time.Duration
	// Backoff is the first wait after a move that did not help.
	Backoff       time.Duration
	LeaseDuration time.Duration
	// LockNamespace holds the Lease and the journal.
	LockNamespace string
	// Listen is the address for metrics and probes, or "".
	Listen string
	// Webhook is not for a run with Once.
	Webhook WebhookOptions
	// Publish is what the leader tells other commands of its settings, through the journal. With nil it tells nothing.
	Publish *state.Settings
	// LimitsUnread is true if the journal could not be read at the start. The process
	// then stops, before it moves anything, if an installation has published limits there.
	LimitsUnread bool
	// History is not needed for a dry run.
	History *state.History
	Log     *slog.Logger
}

// DefaultOptions returns the options of a respread with no settings. They have no History.
func DefaultOptions() Options {
	return Options{
		Policy:        planner.DefaultPolicy(),
		Pause:         30 * time.Second,
		MoveTimeout:   10 * time.Minute,
		Interval:      5 * time.Minute,
		Backoff:       planner.DefaultBackoff,
		LeaseDuration: 15 * time.Second,
		LockNamespace: metav1.NamespaceSystem,
		Webhook:       WebhookOptions{Hold: 90 * time.Second},
		Log:           slog.Default(),
	}
}
