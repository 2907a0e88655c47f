package planner

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/localdata"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

func (c *candidate) excluded() fact.Obstacle { return c.planner.exclusion(c.owner) }

func (c *candidate) optedOut() fact.Obstacle {
	switch {
	case c.Victim.Marks.OptOut != "":
		return fact.PodOptedOut{Pod: c.Victim.Name, Mark: c.Victim.Marks.OptOut}
	case c.owner.Marks.OptOut != "":
		return fact.WorkloadOptedOut{Kind: c.owner.Ref.Kind, Mark: c.owner.Marks.OptOut}
	case c.marks.OptOut != "":
		return fact.NamespaceOptedOut{Namespace: c.Victim.Namespace, Mark: c.marks.OptOut}
	}
	return nil
}

// protected finds an opt-out that lasts only for a while after the pod's start.
func (c *candidate) protected() fact.Obstacle {
	until := c.Victim.Created().Add(c.Victim.Started + c.marks.Protected)
	if c.marks.Protected > 0 && c.planner.before(until) {
		return fact.Protected{Pod: c.Victim.Name, Until: until}
	}
	return nil
}

func (c *candidate) markedEvict() fact.Obstacle {
	if c.marks.Strategy != "" && c.asked == state.Evict {
		return fact.MarkedEvict{}
	}
	return nil
}

func (c *candidate) sourceDraining() fact.Obstacle {
	switch {
	case c.Source.Removal != "":
		return fact.SourceDeparting{Node: c.Source.Name, Mark: c.Source.Removal}
	case c.Source.Cordoned:
		return fact.SourceCordoned{Node: c.Source.Name}
	}
	return nil
}

func (c *candidate) restartsOthers() fact.Obstacle {
	if c.marks.RestartsOthers != "" {
		return fact.RestartsOthers{Pod: c.Victim.Name, Label: c.marks.RestartsOthers}
	}
	return nil
}

// otherRevision finds a pod that would come back changed, unless a rollout is about to see to that.
func (c *candidate) otherRevision() fact.Obstacle {
	why := c.OtherRevision()
	if !why.Blocks() || c.planner.rollout(c.owner) != nil {
		return nil
	}
	return fact.From(why)
}

// mayNotComeBack finds a pod that may not come back by itself, unless its owner has agreed to the restart.
func (c *candidate) mayNotComeBack() fact.Obstacle {
	restartPolicy := c.Pod.Spec.RestartPolicy
	runsToCompletion := restartPolicy != "" && restartPolicy != corev1.RestartPolicyAlways
	switch {
	// Consent for a whole namespace is not meant for a task whose work a restart would lose.
	case c.owner.Unknown && runsToCompletion && !c.Victim.Marks.Movable.Yes():
		return fact.RunsToCompletion{Pod: c.Victim.Name, Kind: c.owner.Ref.Kind}
	case c.movable:
		return nil
	case c.owner.Unknown:
		return fact.UnknownController{Kind: c.owner.Ref.Kind}
	case c.owner.OnDelete:
		return fact.OnDelete{}
	}
	return nil
}

// leavesSomethingBehind finds data or hardware that cannot follow the pod.
func (c *candidate) leavesSomethingBehind() fact.Obstacle {
	if c.movable {
		return nil
	}
	if volume := c.HostData(); volume != "" {
		return fact.DataOnNode{Pod: c.Victim.Name, Volume: volume, Node: c.Source.Name}
	}
	if volume := c.Victim.LocalVolume(localdata.Device); volume != "" {
		return fact.UsesDevice{Pod: c.Victim.Name, Volume: volume, Node: c.Source.Name}
	}
	if volume := c.ScratchData(); volume != "" {
		return fact.DataInEmptyDir{Pod: c.Victim.Name, Volume: volume}
	}
	return nil
}

func (c *candidate) primary() fact.Obstacle {
	if label := c.planner.primaryMark(c.app, c.replica()); label != "" {
		return fact.Primary{Pod: c.Victim.Name, Mark: label}
	}
	return nil
}

// soleReplica lets the only replica of a workload move by a surge, and in no other way.
func (c *candidate) soleReplica() fact.Obstacle {
	if c.app.IsSingle() && c.strategy != state.Surge {
		return fact.SoleReplica{}
	}
	return nil
}

func (c *candidate) unpredictable() fact.Obstacle { return fact.From(c.Unpredictable()) }

// getsOtherClaims finds a replacement that would not use the PersistentVolumeClaims by which its nodes are judged.
func (c *candidate) getsOtherClaims() fact.Obstacle {
	if c.owner.FreshClaims {
		return fact.ClaimsAreDeleted{Pod: c.Victim.Name}
	}
	if claim := c.planner.Cluster.SpareClaim(c.owner); claim != "" {
		return fact.SpareClaim{Pod: c.Victim.Name, Claim: claim}
	}
	return nil
}

// admission finds a replacement that the API server would not let its controller create.
func (c *candidate) admission() fact.Obstacle {
	if c.strategy != state.Surge {
		return fact.From(c.Refusal(scheduling.Gone))
	}
	why := c.Refusal(scheduling.Released)
	switch {
	case why.Code == reason.QuotaExceeded && c.planner.surgeMayHoldQuota(c.Victim.Namespace):
		return fact.QuotaHeldBySurge{Refusal: why}
	case why.Code == reason.Unpredictable && c.mustLeave():
		// The surge finds out, and costs nothing if it fails.
		return nil
	default:
		return fact.From(why)
	}
}
