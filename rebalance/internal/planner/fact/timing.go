package fact

import (
	"time"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/window"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Why this is the wrong time for a move that is otherwise right.
type (
	Suspended struct{ state.Suspension }
	Halted    struct {
		Workload state.Workload
		// OnlyNamespace is true if the halt stops nothing outside the workload's namespace.
		OnlyNamespace bool
	}
	JournalLost struct {
		// Short is a workload that may be short because of a forgotten move.
		Short state.Workload
		Until time.Time
	}
	ManyNodesDown struct{ Down, Nodes int }
	LiveDrain     struct{ Node string }
	DrainMoves    struct{ Node string }
	OutsideWindow struct {
		Windows []window.Window
		// FromMark is true if the windows are the workload's own, and not those of the settings.
		FromMark bool
	}
	InvalidWindows struct{ Err error }
	HourlyLimit    struct{ Limit int }
)

func (f Suspended) Why() reason.Why {
	until := "`respread resume`"
	if !f.Until.IsZero() {
		until = stamp(f.Until)
	}
	if f.Reason == "" {
		return reason.Suspended.Because("moves are suspended until %s", until)
	}
	return reason.Suspended.Because("moves are suspended until %s: %s", until, f.Reason)
}

func (f Halted) Why() reason.Why {
	where := ""
	if f.OnlyNamespace {
		where = " in its namespace"
	}
	return reason.Halted.Because("a move of %s stalled; nothing%s moves until all its replicas are available or it is gone, "+
		"or `respread resume`", f.Workload, where)
}

func (f JournalLost) Why() reason.Why {
	return reason.JournalLost.Because("the journal was lost, and %s may be short because of a move; waiting for it until %s", f.Short, stamp(f.Until))
}

func (f ManyNodesDown) Why() reason.Why {
	return reason.ClusterUnhealthy.Because("%d of %d nodes are not Ready", f.Down, f.Nodes)
}

func (f LiveDrain) Why() reason.Why {
	return reason.DrainInProgress.Because("`respread drain` is at work on node %s, and other moves wait for it", f.Node)
}

func (f DrainMoves) Why() reason.Why {
	return reason.DrainInProgress.Because("pods are being moved for a drain of node %s, and other moves wait for them", f.Node)
}

func (f OutsideWindow) Why() reason.Why {
	if f.FromMark {
		return reason.OutsideWindow.Because("%s allows moves only within %q", mark.WindowsKey, f.Windows)
	}
	return reason.OutsideWindow.Because("moves are allowed only within %q", f.Windows)
}

func (f InvalidWindows) Why() reason.Why {
	return reason.InvalidWindows.Because("%s cannot be read: %v", mark.WindowsKey, f.Err)
}

func (f HourlyLimit) Why() reason.Why {
	return reason.HourlyLimit.Because("the limit of %d moves an hour is reached", f.Limit)
}
