package fact

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/topology"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Why a node is no target, whatever a pod tolerates.
type (
	NodeNotReady      struct{}
	NodeCordoned      struct{}
	NodeDeparting     struct{ Mark string }
	NodeIsVirtual     struct{ Mark string }
	NodeUnderPressure struct{ Condition corev1.NodeConditionType }
	NodeHasStaleTaint struct{}
	NodeSettling      struct{ Settle time.Duration }
)

func (NodeNotReady) Why() reason.Why    { return reason.NotReady.Because("it is not Ready") }
func (NodeCordoned) Why() reason.Why    { return reason.Cordoned.Because("it is cordoned") }
func (f NodeDeparting) Why() reason.Why { return reason.BeingRemoved.Because("it has %s", f.Mark) }
func (f NodeIsVirtual) Why() reason.Why { return reason.Virtual.Because("it has %s", f.Mark) }

func (f NodeUnderPressure) Why() reason.Why {
	return reason.Pressure.Because("it has the condition %s", f.Condition)
}

func (NodeHasStaleTaint) Why() reason.Why {
	return reason.StaleTaint.Because("it has the taint %s, which could not be removed", state.SteerTaint)
}

func (f NodeSettling) Why() reason.Why {
	return reason.NodeSettling.Because("it has been Ready for less than %s", f.Settle)
}

// Sacrifice is what a move to a node gives up, which makes the node a last resort. It is empty for nothing.
type Sacrifice string

// The sacrifices.
const (
	SpotNode      Sacrifice = "it is a spot node"
	LessPreferred Sacrifice = "the pod prefers its present node by affinity"
)

func (s Sacrifice) Why() reason.Why { return reason.LastResort.Because("%s", s) }

// Why a node is no target for one pod.
type (
	// UnfitAndUnhealthy is a node that the scheduler refuses, and that has another fault too.
	UnfitAndUnhealthy struct{ Unfit, Unhealthy reason.Why }
	IsSource          struct{}
	OtherArchitecture struct{ Architecture string }
	// Harm is a domain that would have more replicas than the one which the pod leaves.
	Harm                 struct{ Target, Source topology.Place }
	NoBetter             struct{}
	NotWorthSacrifice    struct{ Sacrifice Sacrifice }
	NeedlessSacrifice    struct{ Sacrifice Sacrifice }
	LeavesItsOwnReplicas struct{ TopologyKey string }
	LesserGain           struct{}
	// Wanted is the verdict on a node that is a target.
	Wanted struct{ Motive Motive }
)

func (f UnfitAndUnhealthy) Why() reason.Why {
	return f.Unfit.Code.Because("%s, and %s", f.Unfit.Message, f.Unhealthy.Message)
}

func (IsSource) Why() reason.Why { return reason.Source.Because("the pod is there now") }

func (f OtherArchitecture) Why() reason.Why {
	return reason.OtherArchitecture.Because(`it is %s, on which no replica runs; if the images allow that, set %s: "true" or use --any-architecture`,
		f.Architecture, mark.MovableKey)
}

func (f Harm) Why() reason.Why {
	return reason.Harms.Because("%s would have more replicas than %s", f.Target, f.Source)
}

func (NoBetter) Why() reason.Why { return reason.NoBetter.Because("the layout would be no better") }

func (f NotWorthSacrifice) Why() reason.Why {
	return reason.LastResort.Because("%s, and the move would not part replicas that share a node", f.Sacrifice)
}

func (f NeedlessSacrifice) Why() reason.Why {
	return reason.LastResort.Because("%s, and another node would help too", f.Sacrifice)
}

func (f LeavesItsOwnReplicas) Why() reason.Why {
	return reason.PackedOnPurpose.Because("the pod has an affinity to its own replicas on %s", f.TopologyKey)
}

func (LesserGain) Why() reason.Why { return reason.LesserGain.Because("another node would help more") }

func (f Wanted) Why() reason.Why { return reason.Wanted.Because("%s", f.Motive) }

// Why no node is a target.
type (
	NoTarget struct {
		Pod string
		// Rejections has one for each reason code, in the order of those.
		Rejections []Rejection
	}
	NoOtherNode     struct{ Pod string }
	PackedOnPurpose struct{ Pod, TopologyKey string }
	AlreadyThere    struct{ Pod, Node string }
)

// Rejection counts the nodes that are no target for one reason, with the first as an example.
type Rejection struct {
	Nodes   int
	Example string
	Why     reason.Why
}

func (f NoTarget) Why() reason.Why {
	parts := make([]string, len(f.Rejections))
	for i, r := range f.Rejections {
		parts[i] = fmt.Sprintf("%d %s (%s: %s)", r.Nodes, r.Why.Code, r.Example, r.Why.Message)
	}
	return reason.NoTarget.Because("no node that would help can take the replacement of pod %s: %s", f.Pod, strings.Join(parts, "; "))
}

func (f NoOtherNode) Why() reason.Why {
	return reason.NoTarget.Because("there is no other node for the replacement of pod %s", f.Pod)
}

func (f PackedOnPurpose) Why() reason.Why {
	return reason.PackedOnPurpose.Because("pod %s has an affinity to its own replicas on %s", f.Pod, f.TopologyKey)
}

func (f AlreadyThere) Why() reason.Why {
	return reason.NoTarget.Because("pod %s is already on node %s", f.Pod, f.Node)
}

// CoLocation is the node with the most replicas.
type CoLocation struct {
	Node            string
	Replicas, Total int
}

func (c CoLocation) String() string {
	return fmt.Sprintf("node %s has %d of %d replicas", c.Node, c.Replicas, c.Total)
}

// Why replicas share a node, where no move to any node would help.
type (
	WouldUnbalance struct {
		CoLocation
		To   string
		Harm Harm
	}
	AlreadyEven struct {
		CoLocation
		// Tolerance is the largest difference between two nodes that is left alone.
		Tolerance int
		KeepsZone bool
	}
)

func (f WouldUnbalance) Why() reason.Why {
	return reason.WouldUnbalance.Because("%s, but a move to %s would leave %s with more than %s", f.CoLocation, f.To, f.Harm.Target, f.Harm.Source)
}

func (f AlreadyEven) Why() reason.Why {
	where := ""
	if f.KeepsZone {
		where = " in its zone"
	}
	if f.Tolerance > 1 {
		return reason.AlreadyEven.Because("%s, which is within the allowed difference of %d from every other node%s", f.CoLocation, f.Tolerance, where)
	}
	return reason.AlreadyEven.Because("%s, and no move to another node%s would spread them better", f.CoLocation, where)
}
