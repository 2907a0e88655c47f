package cluster

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/state"
)

// sorter sorts pods into workloads.
type sorter struct {
	store *Store
	hosts map[string]*Host
	byRef map[state.Workload]*Workload
}

func newSorter(store *Store, hosts map[string]*Host) *sorter {
	g := &sorter{store: store, hosts: hosts, byRef: map[state.Workload]*Workload{}}
	for _, adapter := range owner.Kinds() {
		for key, controller := range itemsOf[Controller](store, KindOf(adapter)) {
			// A plain set of pods that has an owner is one revision of that.
			if !adapter.Unversioned || controller.Owner == (Owner{}) {
				ref := state.Workload{Kind: adapter.Name(), Namespace: key.Namespace, Name: key.Name}
				g.byRef[ref] = &Workload{Ref: ref, Kind: adapter, Controller: controller, Traits: controller.traits}
			}
		}
	}
	for key, set := range itemsOf[Controller](store, ReplicaSets) {
		if set.Owner.usesReplicaSets() {
			if workload := g.find(key.Namespace, set.Owner); workload != nil {
				workload.Sets = append(workload.Sets, set)
			}
		}
	}
	return g
}

// add puts pods of one shape into their workload, and returns that, or nil if they have none.
func (g *sorter) add(siblings []*Pod) *Workload {
	workload := g.find(siblings[0].Namespace, g.topOwner(siblings[0]))
	if workload == nil {
		return nil
	}
	workload.Replicas = slices.Grow(workload.Replicas, len(siblings))
	for _, pod := range siblings {
		if pod.Terminating {
			workload.Leaving++
			// Such a pod cannot end, and a controller that keeps names does not replace it.
			if host := g.hosts[pod.Node]; workload.Inferred && host != nil && !host.Ready && !pod.Owner.Is(ReplicaSets) && !pod.Owner.Is(ReplicationControllers) {
				workload.Desired++
			}
		} else if pod.ReleasedBy == (Owner{}) {
			workload.Replicas = append(workload.Replicas, pod)
		}
	}
	return workload
}

// topOwner looks past a ReplicaSet or ReplicationController that has an owner.
func (g *sorter) topOwner(pod *Pod) Owner {
	for _, kind := range []*Kind{ReplicaSets, ReplicationControllers} {
		if !pod.Owner.Is(kind) {
			continue
		}
		set := itemsOf[Controller](g.store, kind)[Key{pod.Namespace, pod.Owner.Name}]
		if set != nil && set.UID == pod.Owner.UID {
			return cmp.Or(set.Owner, pod.Owner)
		}
		// Without the ReplicaSet, its name gives the Deployment away.
		hash := pod.Labels.Get(appsv1.DefaultDeploymentUniqueLabelKey)
		if name, ok := strings.CutSuffix(pod.Owner.Name, "-"+hash); ok && hash != "" {
			return Owner{Group: Deployments.Group, Kind: Deployments.Name, Name: name}
		}
	}
	return pod.Owner
}

var noKind = &owner.Kind{}

// find returns the workload that an owner stands for, or nil if its pods are not replicas.
func (g *sorter) find(namespace string, o Owner) *Workload {
	if !o.hasReplicas() {
		return nil
	}
	adapter := o.Adapter()
	ref := state.Workload{Kind: strings.TrimSuffix(o.Kind+"."+o.Group, "."), Namespace: namespace, Name: o.Name}
	if adapter != nil {
		ref.Kind = adapter.Name()
	}
	workload := g.byRef[ref]
	if adapter != nil && g.store.Has(KindOf(adapter)) {
		// A namesake is not the owner: that is gone, and its pods will follow.
		if workload != nil && o.UID != "" && o.UID != workload.UID {
			return nil
		}
		return workload
	}
	if workload == nil {
		workload = &Workload{Ref: ref, Kind: cmp.Or(adapter, noKind), Controller: &Controller{UID: o.UID, Labels: &Labels{}}, Inferred: true}
		if workload.Unknown = adapter == nil || adapter.Custom; adapter != nil {
			workload.Unreadable = g.store.unreadable[KindOf(adapter)]
		}
		g.byRef[ref] = workload
	}
	return workload
}

func (g *sorter) workloads() []*Workload {
	workloads := make([]*Workload, 0, len(g.byRef))
	for _, workload := range g.byRef {
		slices.SortFunc(workload.Replicas, func(a, b *Pod) int { return strings.Compare(a.Name, b.Name) })
		slices.SortFunc(workload.Sets, func(a, b *Controller) int { return cmp.Compare(a.UID, b.UID) })
		if workload.Inferred {
			workload.Desired += len(workload.Replicas)
		}
		if first := workload.firstReplica(); workload.Traits == nil && first != nil {
			pod := first.Admitted.Decode()
			pod.Labels = first.Labels.Set
			workload.Traits = newTraits(&pod.ObjectMeta, &pod.Spec, workload.Selector)
		}
		workloads = append(workloads, workload)
	}
	slices.SortFunc(workloads, func(a, b *Workload) int { return CompareWorkloads(a.Ref, b.Ref) })
	return workloads
}
