package fact

import (
	"time"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// Marks that ask respread to leave a pod alone.
type (
	PodOptedOut       struct{ Pod, Mark string }
	WorkloadOptedOut  struct{ Kind, Mark string }
	NamespaceOptedOut struct{ Namespace, Mark string }
	Protected         struct {
		Pod   string
		Until time.Time
	}
	MarkedEvict struct{}
)

func (f PodOptedOut) Why() reason.Why {
	return reason.OptedOut.Because("pod %s is marked %s", f.Pod, f.Mark)
}

func (f WorkloadOptedOut) Why() reason.Why {
	return reason.OptedOut.Because("the %s is marked %s", f.Kind, f.Mark)
}

func (f NamespaceOptedOut) Why() reason.Why {
	return reason.OptedOut.Because("namespace %s is marked %s", f.Namespace, f.Mark)
}

func (f Protected) Why() reason.Why {
	return reason.OptedOut.Because("%s protects pod %s until %s", mark.ProtectedKey, f.Pod, stamp(f.Until))
}

func (MarkedEvict) Why() reason.Why {
	return reason.OptedOut.Because("it is marked %s: %s", mark.StrategyKey, state.Evict)
}

// Nodes whose pods something else is about to move.
type (
	SourceDeparting struct{ Node, Mark string }
	SourceCordoned  struct{ Node string }
)

func (f SourceDeparting) Why() reason.Why {
	return reason.SourceDraining.Because("node %s has %s, so its pods are about to move anyway", f.Node, f.Mark)
}

func (f SourceCordoned) Why() reason.Why {
	return reason.SourceDraining.Because("node %s is cordoned, so its pods are someone else's to move", f.Node)
}

// What a restart would cost.
type (
	SoleReplica      struct{}
	RestartsOthers   struct{ Pod, Label string }
	RunsToCompletion struct{ Pod, Kind string }
	OnDelete         struct{}
	DataOnNode       struct{ Pod, Volume, Node string }
	DataInEmptyDir   struct{ Pod, Volume string }
	UsesDevice       struct{ Pod, Volume, Node string }
	ClaimsAreDeleted struct{ Pod string }
	SpareClaim       struct{ Pod, Claim string }
	Primary          struct{ Pod, Mark string }
)

// toAllow ends the sentence of each hold that consent lifts.
const toAllow = "; to allow the move, set " + mark.MovableKey + `: "true" or use --movable-selector`

func (SoleReplica) Why() reason.Why {
	return reason.SingleReplica.Because("it has one replica, and moving that would only take it down")
}

func (f RestartsOthers) Why() reason.Why {
	return reason.RestartsOthers.Because("pod %s has the label %s, and its eviction would restart its whole group", f.Pod, f.Label)
}

func (f RunsToCompletion) Why() reason.Why {
	return reason.UnknownController.Because("pod %s runs to completion, and its %s may not replace it; "+
		"to allow the move, set %s on the pod itself", f.Pod, f.Kind, mark.MovableKey)
}

func (OnDelete) Why() reason.Why {
	return reason.OnDelete.Because("its update strategy is OnDelete, which says that its pods must not be restarted unattended%s", toAllow)
}

func (f DataOnNode) Why() reason.Why {
	return reason.HostPath.Because("pod %s can write to %s, and that data would stay on node %s%s", f.Pod, f.Volume, f.Node, toAllow)
}

func (f DataInEmptyDir) Why() reason.Why {
	return reason.EmptyDir.Because("pod %s keeps data in %s, which would be lost%s", f.Pod, f.Volume, toAllow)
}

func (f UsesDevice) Why() reason.Why {
	return reason.HostPath.Because("pod %s uses a device of node %s through hostPath volume %s, and another node may lack it%s", f.Pod, f.Node, f.Volume, toAllow)
}

func (f SpareClaim) Why() reason.Why {
	return reason.Unpredictable.Because("its controller may give the replacement of pod %s the spare PersistentVolumeClaim %s", f.Pod, f.Claim)
}

func (f ClaimsAreDeleted) Why() reason.Why {
	return reason.Unpredictable.Because("its controller deletes the PersistentVolumeClaims of pod %s with it, and makes new ones", f.Pod)
}

func (f Primary) Why() reason.Why {
	return reason.Primary.Because("pod %s is a primary (%s), and its eviction would force a failover", f.Pod, f.Mark)
}

// PodDisruptionBudgets in the way.
type (
	TwoBudgets       struct{ First, Second, Pod string }
	StaleBudget      struct{ Budget string }
	BudgetAllowsNone struct {
		Budget          string
		Healthy, Needed int
		// Lasting is true if it would allow none even with all its pods healthy.
		Lasting bool
	}
)

func (f TwoBudgets) Why() reason.Why {
	return reason.BudgetOverlap.Because("PodDisruptionBudgets %s and %s both select pod %s, and the API server evicts no such pod", f.First, f.Second, f.Pod)
}

func (f StaleBudget) Why() reason.Why {
	return reason.BudgetStale.Because("the status of PodDisruptionBudget %s is older than its spec", f.Budget)
}

func (f BudgetAllowsNone) Why() reason.Why {
	return reason.BudgetExhausted.Because("PodDisruptionBudget %s allows no disruption: %d pods are healthy and it needs %d", f.Budget, f.Healthy, f.Needed)
}
