package fact

import (
	"fmt"

	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Change is how the cluster has moved on since a move was planned, so that the move is called off.
type Change = fmt.Stringer

// The changes.
type (
	PodIsGone     struct{ Pod string }
	NowHeld       struct{ Why reason.Why }
	NoMoveNeeded  struct{ Workload state.Workload }
	BetterVictim  struct{ Pod, Node string }
	OtherStrategy struct {
		Was, Is state.Strategy
		NoSurge NoSurge
	}
	NeedsTaint   struct{ Node string }
	NeedsNoTaint struct{ Node string }
)

func (c PodIsGone) String() string { return "pod " + c.Pod + " has left by itself" }

func (c NowHeld) String() string {
	return fmt.Sprintf("it is now held as %s: %s", c.Why.Code, c.Why.Message)
}

func (c NoMoveNeeded) String() string { return fmt.Sprintf("%s no longer needs a move", c.Workload) }

func (c BetterVictim) String() string {
	return fmt.Sprintf("pod %s on node %s is now the better one to move", c.Pod, c.Node)
}

func (c OtherStrategy) String() string {
	if c.NoSurge != "" {
		return "the new pod can no longer be started first: " + string(c.NoSurge)
	}
	return fmt.Sprintf("its strategy is now %s, not %s", c.Is, c.Was)
}

func (c NeedsTaint) String() string {
	return fmt.Sprintf("the replacement must now be kept off node %s too", c.Node)
}

func (c NeedsNoTaint) String() string {
	return "the replacement no longer has to be kept off node " + c.Node
}
