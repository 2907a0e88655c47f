package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/utils/ptr"
)

// Abilities is what a node's kubelet and container runtime say that they support.
type Abilities struct {
	// Declared is those of status.declaredFeatures that nodedeclaredfeatures.DefaultFramework knows.
	Declared nodedeclaredfeatures.FeatureSet
	// Runtime is empty for a runtime that is too old to tell.
	Runtime []RuntimeSupport
}

// RuntimeSupport is a runtime handler, or a feature of one. The default handler's name is empty.
type RuntimeSupport struct {
	Handler string
	Feature RuntimeFeature
}

// RuntimeFeature is something that a pod may ask of a runtime. It is empty for the handler itself.
type RuntimeFeature string

// The features, as messages name them. StrictGroups belongs to no handler.
const (
	UserNamespaces    RuntimeFeature = "user namespaces"
	RecursiveReadOnly RuntimeFeature = "recursive read-only mounts"
	StrictGroups      RuntimeFeature = "supplementalGroupsPolicy"
)

func newAbilities(status *corev1.NodeStatus) Abilities {
	a := Abilities{Declared: nodedeclaredfeatures.DefaultFramework.TryMap(status.DeclaredFeatures)}
	add := func(handler string, feature RuntimeFeature, supported *bool) {
		if ptr.Deref(supported, false) {
			a.Runtime = append(a.Runtime, RuntimeSupport{handler, feature})
		}
	}
	for _, handler := range status.RuntimeHandlers {
		a.Runtime = append(a.Runtime, RuntimeSupport{Handler: handler.Name})
		if features := handler.Features; features != nil {
			add(handler.Name, UserNamespaces, features.UserNamespaces)
			add(handler.Name, RecursiveReadOnly, features.RecursiveReadOnlyMounts)
		}
	}
	if status.Features != nil {
		add("", StrictGroups, status.Features.SupplementalGroupsPolicy)
	}
	// A runtime may list its handlers in any order, and that is no change.
	slices.SortStableFunc(a.Runtime, func(x, y RuntimeSupport) int { return strings.Compare(x.Handler, y.Handler) })
	return a
}
