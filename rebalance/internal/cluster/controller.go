package cluster

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/eviction/owner"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
)

// Controller is the record of an object of any kind that has an adapter.
// For a ReplicaSet that stands for its owner, Labels, Marks and Selector are nil.
type Controller struct {
	owner.Intent
	UID        types.UID
	Owner      Owner
	Labels     *Labels
	Marks      *mark.Marks
	Generation int64
	Deleting   bool
	// ReportsAvailable is true if its status counts any available pod. It is false for a ReplicaSet that stands for its owner.
	ReportsAvailable bool
	// KeptTopology is nil unless its pods are brought back to where they were.
	KeptTopology *mark.KeptTopology
	// Template is empty, and traits nil, where the template is not known or not needed.
	Template Encoded
	traits   *Traits
	// selector is in protobuf, which takes a sixth of the room.
	selector []byte
}

// Selector returns a new copy, or nil if it is not known.
func (c *Controller) Selector() *metav1.LabelSelector {
	if c.selector == nil {
		return nil
	}
	selector := &metav1.LabelSelector{}
	mustDecode(selector.Unmarshal(c.selector))
	return selector
}

// UnreadController stands for one of which nothing is known but its UID.
func UnreadController(uid types.UID) *Controller {
	return &Controller{UID: uid, Labels: &Labels{}, Marks: &noMarks}
}

// CustomKinds lists the kinds of controller that a cluster may lack. They are not in Kinds.
var CustomKinds = func() (kinds []*Kind) {
	for _, adapter := range owner.Kinds() {
		if adapter.Custom {
			kinds = append(kinds, controllerKind(adapter))
		}
	}
	return kinds
}()

// AllKinds lists Kinds, CustomKinds and Jobs.
var AllKinds = slices.Concat(Kinds, CustomKinds, []*Kind{Jobs})

func controllerKind(adapter *owner.Kind) *Kind {
	return &Kind{
		GroupVersionResource: schema.GroupVersionResource{Group: adapter.Group, Version: adapter.Versions[0], Resource: adapter.Resource},
		Name:                 adapter.Kind,
		Adapter:              adapter,
		New:                  adapter.New,
		newTable: func() table {
			return newTable(func(object Object) *Controller { return newController(adapter, object) })
		},
	}
}

// KindOf returns the kind that an adapter reads.
func KindOf(adapter *owner.Kind) *Kind {
	return AllKinds[slices.IndexFunc(AllKinds, func(kind *Kind) bool { return kind.Adapter == adapter })]
}

func newController(adapter *owner.Kind, object Object) *Controller {
	state := adapter.Read(object)
	itsOwner := ownerOf(object)
	set, isSet := object.(*appsv1.ReplicaSet)
	standsForOwner := isSet && itsOwner.usesReplicaSets()
	// Most ReplicaSets are history, and only one that still has pods matters.
	if standsForOwner && state.Desired == 0 && set.Status.Replicas == 0 {
		return nil
	}
	c := &Controller{
		Intent:     state.Intent,
		UID:        object.GetUID(),
		Owner:      itsOwner,
		Generation: object.GetGeneration(),
		Deleting:   object.GetDeletionTimestamp() != nil,
	}
	if standsForOwner {
		return c
	}
	if state.Selector != nil {
		c.selector = mustEncode(state.Selector.Marshal())
	}
	c.ReportsAvailable = state.Available > 0
	c.Labels = internLabels(object.GetLabels())
	c.Marks = shareMarks(mark.Read(object.GetLabels(), object.GetAnnotations()))
	if adapter.KeepsNames {
		c.KeptTopology = mark.ReadKeptTopology(object.GetAnnotations())
	}
	if template := state.Template; template != nil {
		c.traits = newTraits(&template.ObjectMeta, &template.Spec, state.Selector)
		slim(&template.Spec, adapter.Unversioned)
		template.ObjectMeta = metav1.ObjectMeta{Labels: template.Labels, Annotations: keepMarks(template.Annotations)}
		c.Template = Encoded(encode(template))
	}
	return c
}

// CustomKindOf returns the one of CustomKinds that controls an object, or nil.
func CustomKindOf(object Object) *Kind {
	if adapter := ownerOf(object).Adapter(); adapter != nil && adapter.Custom {
		return KindOf(adapter)
	}
	return nil
}

// Needed returns those of CustomKinds that control any pod or ReplicaSet, and with KeepJobs also Jobs, if they do.
func (s *Store) Needed() []*Kind {
	owners := map[schema.GroupKind]bool{}
	for _, set := range recordsOf[Controller](s, ReplicaSets).All() {
		owners[set.Owner.groupKind()] = true
	}
	for _, pod := range recordsOf[Pod](s, Pods).All() {
		owners[pod.Owner.groupKind()] = true
	}
	var needed []*Kind
	for _, kind := range CustomKinds {
		if owners[kind.Adapter.GroupKind] {
			needed = append(needed, kind)
		}
	}
	if s.KeepJobs && owners[schema.GroupKind{Group: Jobs.Group, Kind: Jobs.Name}] {
		needed = append(needed, Jobs)
	}
	return needed
}
