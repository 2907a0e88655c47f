package fact

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// NoSurge says why a move is an eviction, where a surge was asked for or would have been preferred. It is empty otherwise.
type NoSurge string

// The reasons that name no object.
const (
	NotADeployment     NoSurge = "only a Deployment can have an extra pod"
	Recreate           NoSurge = "its strategy is Recreate"
	MaxSurgeIsZero     NoSurge = "its maxSurge is 0"
	MayNotPatchPods    NoSurge = "respread has no RBAC permission to patch pods"
	NoQuotaForBoth     NoSurge = "a ResourceQuota has no room for both pods"
	NoNodeWhileBothRun NoSurge = "the new pod can get to a better node only once the old one is leaving"
)

// UnsharedClaim is for a PersistentVolumeClaim that only one pod can use.
func UnsharedClaim(claim string) NoSurge {
	return NoSurge("two pods cannot share PersistentVolumeClaim " + claim)
}

// SelectsOnHash is for an object that would lose sight of the pod once that is released.
func SelectsOnHash(kind, name string) NoSurge {
	return NoSurge(kind + " " + name + " selects on " + appsv1.DefaultDeploymentUniqueLabelKey)
}

// Obstacles that come from the strategy.
type (
	UnknownStrategy   struct{ Strategy state.Strategy }
	SurgeNotPermitted struct{}
	// WithoutSurge is an obstacle to the eviction of a pod that could not surge.
	WithoutSurge struct {
		Obstacle Obstacle
		NoSurge  NoSurge
	}
)

func (f UnknownStrategy) Why() reason.Why {
	return reason.UnknownStrategy.Because("%s is %q, and must be %s, %s or %s", mark.StrategyKey, f.Strategy, state.Auto, state.Evict, state.Surge)
}

func (SurgeNotPermitted) Why() reason.Why {
	return reason.SurgeNotPermitted.Because("%s asks for a surge, and respread has no RBAC permission to patch pods", mark.StrategyKey)
}

func (f WithoutSurge) Why() reason.Why {
	why := f.Obstacle.Why()
	why.Message += state.NoSurgeNote(string(f.NoSurge))
	return why
}

// QuotaHeldBySurge is a ResourceQuota that may be full only because another surge has an extra pod.
type QuotaHeldBySurge struct{ Refusal reason.Why }

func (f QuotaHeldBySurge) Why() reason.Why { return f.Refusal }
