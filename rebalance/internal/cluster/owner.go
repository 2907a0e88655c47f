package cluster

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/respread/respread/eviction/owner"
)

const jobKind = "Job"

// Owner is an object's controller. It is zero for an object that has none.
type Owner struct {
	Group, Kind, Name string
	UID               types.UID
}

func ownerOf(object metav1.Object) Owner {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return Owner{}
	}
	group, _, grouped := strings.Cut(ref.APIVersion, "/")
	if !grouped {
		group = ""
	}
	return Owner{Group: group, Kind: ref.Kind, Name: ref.Name, UID: ref.UID}
}

// Is reports whether the owner is of that kind. Other API groups reuse the names.
func (o Owner) Is(kind *Kind) bool { return o.Kind == kind.Name && o.Group == kind.Group }

func (o Owner) groupKind() schema.GroupKind { return schema.GroupKind{Group: o.Group, Kind: o.Kind} }

// Adapter returns the owner's, or nil if it is of a kind that respread does not know.
func (o Owner) Adapter() *owner.Kind { return owner.Of(o.groupKind()) }

func (o Owner) usesReplicaSets() bool {
	adapter := o.Adapter()
	return adapter != nil && adapter.ViaReplicaSets
}

// generatesNames reports whether the owner is known to give each new pod a name that no other has had.
func (o Owner) generatesNames() bool { return o.Is(ReplicaSets) || o.Is(ReplicationControllers) }

// hasReplicas reports whether the owner would replace a pod with one that can go elsewhere and stay.
func (o Owner) hasReplicas() bool {
	return o.Kind != "" && !o.IsJob() && !o.BindsToNode()
}

// IsJob reports whether the owner's pods run to completion.
func (o Owner) IsJob() bool { return o.Kind == jobKind }

// BindsToNode reports whether the owner's pods are ones that a drain leaves alone, and that start nowhere else.
func (o Owner) BindsToNode() bool { return o.Kind == "DaemonSet" || o.Kind == "Node" }
