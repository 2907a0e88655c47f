package fact

import (
	"fmt"
	"strings"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/topology"
	"github.com/respread/respread/state"
)

// Motive is why a pod moves. Each purpose has its own.
type Motive = fmt.Stringer

// Uneven is the motive of a move that spreads.
type Uneven struct {
	Imbalances []topology.Imbalance
	Total      int
}

func (m Uneven) String() string {
	parts := make([]string, len(m.Imbalances))
	for i, gap := range m.Imbalances {
		parts[i] = fmt.Sprintf("%s has %d of %d replicas and %s has %d", gap.Fuller, gap.InFuller, m.Total, gap.Emptier, gap.InEmptier)
	}
	return strings.Join(parts, "; ")
}

// Drained is the motive of a move off a node that is being drained.
type Drained struct{ Node string }

func (m Drained) String() string { return "node " + m.Node + " is being drained" }

// Requested is the motive of a move that a person asked for.
type Requested struct {
	// To is "" if the choice of node was left to respread.
	To string
	// Harm is nil unless the move makes the spread worse.
	Harm *Harm
}

func (m Requested) String() string {
	text := "the move was requested"
	if m.To != "" {
		text = "a move to node " + m.To + " was requested"
	}
	if m.Harm != nil {
		text += fmt.Sprintf("; it makes the spread worse, since %s will have more replicas than %s", m.Harm.Target, m.Harm.Source)
	}
	return text
}

// Context is what every sentence about a workload ends with.
type Context struct {
	// MajorityIn is the node or zone whose loss would cost the workload its majority, or nil.
	MajorityIn *topology.Place
	// Group is nil for a workload that is in none.
	Group *cluster.Group
}

func (c Context) String() string {
	text := ""
	if c.MajorityIn != nil {
		text = fmt.Sprintf("; the loss of %s would leave it without its majority", c.MajorityIn)
	}
	if c.Group != nil {
		text += fmt.Sprintf(" (group %s: %s)", c.Group.Name, c.Group.Why)
	}
	return text
}

// Move is all that is said about one move.
type Move struct {
	Motive    Motive
	Context   Context
	NoSurge   NoSurge
	Sacrifice Sacrifice
	// MovedBefore is true if an earlier move of the same plan has replaced the pod already.
	MovedBefore bool
}

func (m Move) String() string {
	text := m.Motive.String() + m.Context.String() + state.NoSurgeNote(string(m.NoSurge))
	if m.Sacrifice != "" {
		text += " (a last resort: " + string(m.Sacrifice) + ")"
	}
	if m.MovedBefore {
		text += " (this is the pod's replacement, from an earlier move)"
	}
	return text
}

// UnmatchedSetting is a value of a setting that matches nothing in the cluster.
type UnmatchedSetting struct {
	Setting, Value string
	// IsNodeLabel is true if the value is a node's label, and not a namespace.
	IsNodeLabel bool
	// Nearest is the most similar name that exists, or "".
	Nearest string
}

func (f UnmatchedSetting) String() string {
	text := fmt.Sprintf("--%s: there is no namespace %s", f.Setting, f.Value)
	if f.IsNodeLabel {
		text = fmt.Sprintf("--%s: no node has the label %s", f.Setting, f.Value)
	}
	if f.Nearest != "" {
		text += "; the nearest is " + f.Nearest
	}
	return text
}

// FalselyReleased is a pod that has the label of a released one, and nothing more.
type FalselyReleased struct{ Pod cluster.Key }

func (f FalselyReleased) String() string {
	return fmt.Sprintf("pod %s has the label %s, but no Deployment that it was released from; it is left alone", f.Pod, state.ReleasedLabel)
}
