package planner

import (
	"slices"
	"time"

	"github.com/respread/respread/eviction/availability"
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling"
)

// The guards in this file read the pods, and not the counts in a workload's status, which lag behind them.

// unknownController finds an app whose controllers respread does not know, and whose pods nobody has marked as movable.
func (c *candidate) unknownController() fact.Obstacle {
	if c.planner.anyKnownOrMovable(c.app) {
		return nil
	}
	if obstacle := c.planner.unreadController(c.app.First()); obstacle != nil {
		return obstacle
	}
	return fact.UnknownController{Kind: c.app.First().Ref.Kind}
}

func (p *planner) anyKnownOrMovable(a *app) bool {
	for r := range a.Replicas() {
		if !r.Workload.Unknown || p.Movable(r.Workload, r.Pod) {
			return true
		}
	}
	return false
}

// unreadController finds a controller whose own status must say that it is at rest, and is not known. No consent replaces that.
func (p *planner) unreadController(w *cluster.Workload) fact.Obstacle {
	switch {
	case w.Unreadable != "":
		return fact.UnreadableController{Kind: w.Ref.Kind, Problem: w.Unreadable}
	case w.Unknown && w.Kind.Custom:
		return fact.AbsentKind{Kind: w.Ref.Kind}
	}
	return nil
}

func (p *planner) moveInFlight(w *cluster.Workload) fact.Obstacle {
	switch {
	case len(w.Released) > 0:
		return fact.SurgeInFlight{Pod: w.Released[0].Key}
	case p.underWay.workloads[w]:
		return fact.MoveInFlight{}
	}
	return nil
}

func (p *planner) rollout(w *cluster.Workload) fact.Obstacle {
	if w.Busy != "" {
		return fact.ControllerBusy{Status: w.Busy}
	}
	if len(w.Replicas) == 0 {
		return nil
	}
	owner := w.Replicas[0].Owner
	for _, pod := range w.Replicas {
		if scheduling.Outdated(w, pod) && !w.OnDelete {
			return fact.OutdatedPod{Pod: pod.Name, Revision: w.Revision}
		}
		if pod.Owner != owner {
			return fact.TwoOwners{Kind: owner.Kind, First: owner.Name, Second: pod.Owner.Name}
		}
	}
	if w.Kind.ViaReplicaSets && p.Cluster.Has(cluster.ReplicaSets) {
		return replicaSetRollout(w, owner)
	}
	return nil
}

// replicaSetRollout judges a workload whose pods all belong to one ReplicaSet.
func replicaSetRollout(w *cluster.Workload, owner cluster.Owner) fact.Obstacle {
	isCurrent := false
	for _, set := range w.Sets {
		if set.UID == owner.UID {
			isNewest := w.Revision == "" || set.Revision == w.Revision
			isCurrent = isNewest && set.Desired == len(w.Replicas) && !set.Deleting
		} else if set.Desired > 0 {
			return fact.AnotherReplicaSet{}
		}
	}
	// Where the Deployment itself wants another number, scaling says it better.
	if !isCurrent && w.Desired == len(w.Replicas) {
		return fact.ReplicaSetIsChanging{Name: owner.Name}
	}
	return nil
}

func (p *planner) scaling(w *cluster.Workload) fact.Obstacle {
	switch {
	case w.Deleting:
		return fact.BeingDeleted{}
	case w.Unknown && len(w.Leaving) > 0:
		return fact.PodIsStopping{}
	case len(w.Replicas) != w.Desired:
		return fact.WrongCount{Has: len(w.Replicas), Wants: w.Desired}
	}
	return nil
}

func (p *planner) anyUnavailable(w *cluster.Workload) fact.Obstacle {
	for _, pod := range w.Replicas {
		if obstacle := p.unavailable(w, pod); obstacle != nil {
			return obstacle
		}
	}
	return nil
}

func (p *planner) unavailable(w *cluster.Workload, pod *cluster.Pod) fact.Obstacle {
	health := p.Cluster.Health(pod)
	switch health.Status(w.MinReadySeconds, p.Now) {
	case availability.Available:
		return nil
	case availability.NodeDown:
		return fact.PodOnUnreadyNode{Pod: pod.Name, Node: pod.Node}
	case availability.NewlyReady:
		p.lookAgainAt(health.AvailableFrom(w.MinReadySeconds))
		return fact.WithinMinReady{Pod: pod.Name}
	default:
		return fact.PodNotReady{Pod: pod.Name}
	}
}

// isShort reports whether a workload has fewer available replicas than it asks for.
func (p *planner) isShort(w *cluster.Workload) bool {
	available := 0
	for _, pod := range w.Replicas {
		if p.unavailable(w, pod) == nil {
			available++
		}
	}
	return available < w.Desired
}

func (p *planner) unsettled(w *cluster.Workload) fact.Obstacle {
	var newest *cluster.Pod
	for _, pod := range w.Replicas {
		if p.isOwnReplacement(pod) {
			continue
		}
		if newest == nil || pod.ReadySince().After(newest.ReadySince()) {
			newest = pod
		}
	}
	if newest != nil && p.settling(newest.ReadySince()) && !p.onlyGrew(w) {
		return fact.PodSettling{Pod: newest.Name, Settle: p.Policy.Settle}
	}
	return nil
}

// onlyGrew reports whether a workload has been on one node for the settle time, and has only got more
// replicas there since. An autoscaler that never rests must not keep it there.
func (p *planner) onlyGrew(w *cluster.Workload) bool {
	var settled, recent []*cluster.Pod
	for _, pod := range w.Replicas {
		switch {
		case pod.Node != w.Replicas[0].Node:
			return false
		case p.settling(pod.ReadySince()):
			recent = append(recent, pod)
		default:
			settled = append(settled, pod)
		}
	}
	if len(settled) < 2 {
		return false
	}
	// A recent one that is no younger than the others is not new: it was unready.
	oldestRecent, youngestSettled := slices.MinFunc(recent, byCreation), slices.MaxFunc(settled, byCreation)
	return oldestRecent.Created().After(youngestSettled.Created())
}

func byCreation(a, b *cluster.Pod) int { return a.Created().Compare(b.Created()) }

// isOwnReplacement reports whether a move made the pod, and it has stayed Ready since.
func (p *planner) isOwnReplacement(pod *cluster.Pod) bool {
	// The kubelet's clock is not respread's.
	const clockSkew = 5 * time.Second
	ended, own := p.replacements[pod.UID]
	return own && pod.ReadySince().Before(ended.Add(clockSkew))
}
