package fact

import (
	"fmt"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// The settings that put a workload out of reach.
type (
	ExcludedNamespace struct{ Namespace string }
	UnlistedNamespace struct{ Namespace string }
	ExcludedByLabels  struct{ Workload string }
	RunIsForAnother   struct{ Workload string }
)

func (f ExcludedNamespace) Why() reason.Why {
	return reason.Excluded.Because("namespace %s is in --exclude-namespaces", f.Namespace)
}

func (f UnlistedNamespace) Why() reason.Why {
	return reason.Excluded.Because("namespace %s is not in --only-namespaces", f.Namespace)
}

func (f ExcludedByLabels) Why() reason.Why {
	return reason.Excluded.Because("%s matches --exclude-selector", f.Workload)
}

func (f RunIsForAnother) Why() reason.Why {
	return reason.Excluded.Because("this run is only for %s", f.Workload)
}

// Controllers of which respread knows too little.
type (
	UnreadableController struct{ Kind, Problem string }
	AbsentKind           struct{ Kind string }
	UnknownController    struct{ Kind string }
	// NoReplica is a pod that no workload would replace on another node.
	NoReplica struct{ Pod string }
)

func (f UnreadableController) Why() reason.Why {
	return reason.UnreadableController.Because("its pods belong to a %s, which respread cannot read: %s", f.Kind, f.Problem)
}

func (f AbsentKind) Why() reason.Why {
	return reason.UnknownController.Because("its pods belong to a %s, and the cluster or dump has no such kind", f.Kind)
}

func (f UnknownController) Why() reason.Why {
	return reason.UnknownController.Because("its pods belong to a %s, and respread cannot tell what that does when one is evicted; "+
		`to allow the move, set %s: "true" on its pods or namespace, or use --movable-selector`, f.Kind, mark.MovableKey)
}

func (f NoReplica) Why() reason.Why {
	return reason.UnknownController.Because("pod %s is not a running replica of a workload, so nothing would replace it on another node", f.Pod)
}

// Signs of a rollout.
type (
	// ControllerBusy is what the controller's own status says.
	ControllerBusy       struct{ Status string }
	OutdatedPod          struct{ Pod, Revision string }
	TwoOwners            struct{ Kind, First, Second string }
	AnotherReplicaSet    struct{}
	ReplicaSetIsChanging struct{ Name string }
)

func (f ControllerBusy) Why() reason.Why { return reason.Rollout.Because("%s", f.Status) }

func (f OutdatedPod) Why() reason.Why {
	return reason.Rollout.Because("pod %s is not yet of revision %s", f.Pod, f.Revision)
}

func (f TwoOwners) Why() reason.Why {
	return reason.Rollout.Because("it has pods of both %s %s and %s", f.Kind, f.First, f.Second)
}

func (AnotherReplicaSet) Why() reason.Why {
	return reason.Rollout.Because("another revision is being rolled out")
}

func (f ReplicaSetIsChanging) Why() reason.Why {
	return reason.Rollout.Because("ReplicaSet %s is on its way out or being resized", f.Name)
}

// Signs that the number of replicas is changing.
type (
	BeingDeleted struct{}
	// PodIsStopping concerns a controller whose desired count is not known.
	PodIsStopping struct{}
	WrongCount    struct{ Has, Wants int }
)

func (BeingDeleted) Why() reason.Why { return reason.Scaling.Because("it is being deleted") }

func (PodIsStopping) Why() reason.Why {
	return reason.Scaling.Because("a pod is stopping, and its controller does not say how many it wants")
}

func (f WrongCount) Why() reason.Why {
	return reason.Scaling.Because("it has %d replicas and wants %d", f.Has, f.Wants)
}

// Replicas that are not available, or not for long enough.
type (
	PodNotReady      struct{ Pod string }
	PodOnUnreadyNode struct{ Pod, Node string }
	WithinMinReady   struct{ Pod string }
	PodSettling      struct {
		Pod    string
		Settle time.Duration
	}
)

func (f PodNotReady) Why() reason.Why {
	return reason.Unavailable.Because("pod %s is not Ready", f.Pod)
}

func (f PodOnUnreadyNode) Why() reason.Why {
	return reason.Unavailable.Because("pod %s is on node %s, which is not Ready", f.Pod, f.Node)
}

func (f WithinMinReady) Why() reason.Why {
	return reason.Unavailable.Because("pod %s has been Ready for less than minReadySeconds", f.Pod)
}

func (f PodSettling) Why() reason.Why {
	return reason.Settling.Because("pod %s has been Ready for less than %s", f.Pod, f.Settle)
}

// What earlier moves have left behind.
type (
	SurgeInFlight struct{ Pod cluster.Key }
	MoveInFlight  struct{}
	BackingOff    struct {
		Outcome state.Outcome
		// RestartedAfterRefusal is true if the pod's operator refused the eviction, and restarted the pod itself.
		RestartedAfterRefusal bool
		Until                 time.Time
	}
	AllBackingOff  struct{ Until time.Time }
	CoLocatedAgain struct {
		Times int
		Until time.Time
	}
	StartFailed struct {
		WaitingFor string
		// NextTry is zero where the move would be an eviction, which is not tried at all.
		NextTry time.Time
	}
)

func (f SurgeInFlight) Why() reason.Why {
	return reason.MoveInFlight.Because("pod %s was released by a surge that has not ended", f.Pod)
}

func (MoveInFlight) Why() reason.Why {
	return reason.MoveInFlight.Because("one of its pods is being moved, and they move one at a time")
}

func (f BackingOff) Why() reason.Why {
	how := "ended as " + string(f.Outcome)
	if f.RestartedAfterRefusal {
		how = "was refused, and the pod was then restarted to no gain"
	}
	return reason.BackingOff.Because("its last move %s; the next try is at %s", how, stamp(f.Until))
}

func (f AllBackingOff) Why() reason.Why {
	return reason.BackingOff.Because("more workloads back off than the journal can list, so all wait until %s", stamp(f.Until))
}

func (f CoLocatedAgain) Why() reason.Why {
	return reason.KeepsRestacking.Because("its replicas were co-located again %d times in a day, so something undoes the moves, "+
		"perhaps an autoscaler; the next try is at %s", f.Times, stamp(f.Until))
}

func (f StartFailed) Why() reason.Why {
	next := "respread evicts none of its pods until a new one has started"
	if !f.NextTry.IsZero() {
		next = "the next try is at " + stamp(f.NextTry)
	}
	advice := fmt.Sprintf("if a new pod needs a lock that the old one holds, set %s: %s", mark.StrategyKey, state.Evict)
	return reason.StartFailed.Because("its last new pod never became Ready: it was waiting for %s; %s; %s", f.WaitingFor, next, advice)
}
