package cluster

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/state"
)

// findWorkloads fills in a namespace's workloads, and its other lists of pods, from its pods by shape.
func (s *Snapshot) findWorkloads(namespace *Namespace) {
	finder := newWorkloadFinder(s, namespace.Name)
	namespace.Pods = make([]*Pod, 0, len(s.Pods.in(namespace.Name)))
	namespace.workloadOfShape = make(map[*Shape]*Workload, len(namespace.byShape))
	for shape, pods := range namespace.byShape {
		// Siblings lie near each other in memory.
		namespace.Pods = append(namespace.Pods, pods...)
		workload := finder.add(shape, pods)
		if shape.ReleasedBy == (Owner{}) {
			namespace.workloadOfShape[shape] = workload
		}
		if shape.hasRulesForOthers() {
			namespace.shapesWithRules = append(namespace.shapesWithRules, shape)
		}
	}
	namespace.Workloads = finder.finish()
}

// workloadFinder follows owner references from the pods of one namespace up to their workloads.
type workloadFinder struct {
	snapshot         *Snapshot
	namespace        string
	byRef            map[state.Workload]*Workload
	hasSeveralShapes sets.Set[*Workload]
}

// newWorkloadFinder starts with a workload, as yet without pods, for each controller in the namespace.
func newWorkloadFinder(snapshot *Snapshot, namespace string) *workloadFinder {
	f := &workloadFinder{snapshot: snapshot, namespace: namespace, byRef: map[state.Workload]*Workload{}, hasSeveralShapes: sets.New[*Workload]()}
	for _, adapter := range owner.Kinds() {
		for name, controller := range recordsOf[Controller](f.snapshot.store, KindOf(adapter)).In(namespace) {
			// A plain set of pods that has an owner is one revision of that.
			if adapter.Unversioned && controller.Owner != (Owner{}) {
				continue
			}
			ref := state.Workload{Kind: adapter.Name(), Namespace: namespace, Name: name}
			f.byRef[ref] = &Workload{Ref: ref, Kind: adapter, Controller: controller, Traits: controller.traits}
		}
	}
	for _, set := range recordsOf[Controller](f.snapshot.store, ReplicaSets).In(namespace) {
		if !set.Owner.usesReplicaSets() {
			continue
		}
		if workload := f.workloadOf(set.Owner); workload != nil {
			workload.Sets = append(workload.Sets, set)
		}
	}
	return f
}

// add puts pods of one shape into their workload, and returns that, or nil if they have none.
func (f *workloadFinder) add(shape *Shape, pods siblings) *Workload {
	workload := f.workloadOf(f.topOwner(pods[0]))
	if workload == nil {
		return nil
	}
	replicas, leaving := pods.split()
	if shape.ReleasedBy != (Owner{}) {
		replicas = nil
	}
	for _, pod := range leaving {
		if workload.Inferred && f.blocksItsReplacement(pod) {
			workload.Desired++
		}
	}
	if len(workload.Replicas) == 0 && len(workload.Leaving) == 0 {
		workload.Replicas, workload.Leaving = replicas, leaving
		return workload
	}
	f.hasSeveralShapes.Insert(workload)
	workload.Replicas = append(workload.Replicas, replicas...)
	workload.Leaving = append(workload.Leaving, leaving...)
	return workload
}

// blocksItsReplacement reports whether a terminating pod stands for a replica that is wanted and missing.
// On a dead node it cannot end, and a controller that keeps names does not replace it until it has.
func (f *workloadFinder) blocksItsReplacement(pod *Pod) bool {
	host := f.snapshot.Host(pod.Node)
	return host != nil && !host.Ready && !pod.Owner.generatesNames()
}

// topOwner looks past a ReplicaSet or ReplicationController that has an owner.
func (f *workloadFinder) topOwner(pod *Pod) Owner {
	for _, kind := range []*Kind{ReplicaSets, ReplicationControllers} {
		if !pod.Owner.Is(kind) {
			continue
		}
		set := recordsOf[Controller](f.snapshot.store, kind).Get(Key{pod.Namespace, pod.Owner.Name})
		if set != nil && set.UID == pod.Owner.UID {
			return cmp.Or(set.Owner, pod.Owner)
		}
		// Without the ReplicaSet, its name gives the Deployment away.
		hash := pod.Labels.Get(appsv1.DefaultDeploymentUniqueLabelKey)
		name, endsInHash := strings.CutSuffix(pod.Owner.Name, "-"+hash)
		if hash != "" && endsInHash {
			return Owner{Group: Deployments.Group, Kind: Deployments.Name, Name: name}
		}
	}
	return pod.Owner
}

// workloadOf returns the workload that an owner stands for, or nil if its pods are not replicas.
func (f *workloadFinder) workloadOf(o Owner) *Workload {
	if !o.hasReplicas() {
		return nil
	}
	ref := state.Workload{Namespace: f.namespace, Name: o.Name}
	adapter := o.Adapter()
	if adapter != nil {
		ref.Kind = adapter.Name()
	} else {
		ref.Kind = o.groupKind().String()
	}

	workload := f.byRef[ref]
	if adapter != nil && f.snapshot.store.Has(KindOf(adapter)) {
		// Another object of that name is not the owner: that is gone, and its pods will follow.
		if workload != nil && o.UID != "" && o.UID != workload.UID {
			return nil
		}
		return workload
	}
	if workload == nil {
		workload = f.infer(ref, o)
		f.byRef[ref] = workload
	}
	return workload
}

// unknownKind is the adapter of a controller that has none. It can do nothing special.
var unknownKind = &owner.Kind{}

// infer returns a workload for a controller that is not in the store, and is known only by its pods.
func (f *workloadFinder) infer(ref state.Workload, o Owner) *Workload {
	workload := &Workload{
		Ref:        ref,
		Kind:       unknownKind,
		Controller: UnreadController(o.UID),
		Inferred:   true,
		Unknown:    true,
	}
	if adapter := o.Adapter(); adapter != nil {
		workload.Kind = adapter
		workload.Unknown = adapter.Custom
		workload.Unreadable = f.snapshot.store.unreadable[KindOf(adapter)]
	}
	return workload
}

// finish returns the workloads in order, once all pods have been added.
func (f *workloadFinder) finish() []*Workload {
	workloads := make([]*Workload, 0, len(f.byRef))
	for _, workload := range f.byRef {
		// The pods of one shape are in order already, and their lists are shared.
		if f.hasSeveralShapes.Has(workload) {
			workload.Replicas = slices.SortedFunc(slices.Values(workload.Replicas), compareByName)
			workload.Leaving = slices.SortedFunc(slices.Values(workload.Leaving), compareByName)
		}
		slices.SortFunc(workload.Sets, func(a, b *Controller) int { return cmp.Compare(a.UID, b.UID) })
		if workload.Inferred {
			workload.Desired += len(workload.Replicas)
		}
		if workload.Traits == nil && len(workload.Replicas) > 0 {
			first := workload.Replicas[0]
			pod := first.Admitted.Decode()
			pod.Labels = first.Labels.Set
			workload.Traits = newTraits(&pod.ObjectMeta, &pod.Spec, workload.Selector())
		}
		workloads = append(workloads, workload)
	}
	slices.SortFunc(workloads, compareByRef)
	return workloads
}
