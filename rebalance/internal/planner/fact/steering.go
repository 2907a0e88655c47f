package fact

import (
	"fmt"

	"github.com/respread/respread/rebalance/reason"
)

// SteeringFailure is why taints would not keep a replacement off a node.
type SteeringFailure string

// The failures that name no object.
const (
	SteeringIsOff   SteeringFailure = "steering is off"
	ToleratesTaint  SteeringFailure = "the pod tolerates the steering taint"
	TooManyBadNodes SteeringFailure = "there are more such nodes than may be tainted"
	PartlyScored    SteeringFailure = "it scores only part of a cluster this large, which may hold no better node"
	ScoredHigher    SteeringFailure = "it scores that node higher in spite of the steering taint"
)

// CancelledByTaintsOf is for a target that has more soft taints than a bad node.
func CancelledByTaintsOf(target string) SteeringFailure {
	return SteeringFailure("the soft taints of target " + target + " would cancel the steering")
}

// SoftTaintsOn is for a target that has more soft taints than the node which wins.
func SoftTaintsOn(target string, taints int) SteeringFailure {
	return SteeringFailure(fmt.Sprintf("node %s has %d PreferNoSchedule taints that the pod does not tolerate", target, taints))
}

// MoreRivalsThan is for a limit on taints that is too low.
func MoreRivalsThan(limit int) SteeringFailure {
	return SteeringFailure(fmt.Sprintf("it likes more such nodes than the %d that may be tainted", limit))
}

// The replacement of Pod could land on Node, and not on Target.
type (
	BadNodeRisk struct {
		Pod, Node, Target string
		Fault             Obstacle
		Cause             SteeringFailure
	}
	Outvoted struct {
		Pod, Node, Target string
		// Sacrifice is empty if the node would not help at all.
		Sacrifice Sacrifice
		Cause     SteeringFailure
	}
)

const gateHint = "--steer-with=gate would put it on node "

func (f BadNodeRisk) Why() reason.Why {
	fault := f.Fault.Why()
	return reason.BadNodeRisk.Because("the replacement of pod %s could land on node %s (%s: %s), and %s; %s",
		f.Pod, f.Node, fault.Code, fault.Message, f.Cause, gateHint+f.Target)
}

func (f Outvoted) Why() reason.Why {
	what := "is no better"
	if f.Sacrifice != "" {
		what = "is a last resort (" + string(f.Sacrifice) + ")"
	}
	return reason.Outvoted.Because("the scheduler could put the replacement of pod %s on node %s, which %s: %s; %s",
		f.Pod, f.Node, what, f.Cause, gateHint+f.Target)
}
