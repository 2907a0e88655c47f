package scheduling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/internal/scheduling/admission"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// declaresFeatures is the version from which the scheduler heeds declared features by default.
var declaresFeatures = version.MajorMinor(1, 36)

// readFeatures finds the features that the scheduler demands of a node.
func (m *model) readFeatures() {
	server := m.cluster.Version
	pod := &nodedeclaredfeatures.PodInfo{Spec: &m.Pod.Spec}
	// It fails only without a version. Newer versions take more features for granted.
	needed, _ := nodedeclaredfeatures.DefaultFramework.InferForPodScheduling(pod, cmp.Or(server, admission.OldestServer))
	if needed.IsEmpty() {
		return
	}
	declares := func(host *cluster.Host) bool { return !host.Abilities.Declared.IsEmpty() }
	if server == nil || server.AtLeast(declaresFeatures) || !m.cluster.nodesWith(trait{kind: "any feature"}, declares).Empty() {
		m.features = &needed
	}
}

func (k *Check) featureFit(host *cluster.Host) Rejection {
	if k.features == nil {
		return Rejection{}
	}
	// It fails only for the sets of another framework.
	match, _ := nodedeclaredfeatures.DefaultFramework.MatchNodeFeatureSet(*k.features, host.Abilities.Declared)
	if !match.IsMatch {
		return Rejection{reason.NodeFeature, "it does not declare the feature ", strings.Join(match.UnsatisfiedRequirements, ", ")}
	}
	return Rejection{}
}

// runtimeNeeds returns what the pod asks of a container runtime beyond the usual.
func (m *model) runtimeNeeds() []cluster.RuntimeSupport {
	var needs []cluster.RuntimeSupport
	spec := &m.Pod.Spec
	context := spec.SecurityContext
	if context != nil && ptr.Deref(context.SupplementalGroupsPolicy, "") == corev1.SupplementalGroupsPolicyStrict {
		needs = append(needs, cluster.RuntimeSupport{Feature: cluster.StrictGroups})
	}
	handler := ""
	if name := ptr.Deref(spec.RuntimeClassName, ""); name != "" {
		class := m.cluster.RuntimeClasses.Get(cluster.Key{Name: name})
		if class == nil {
			return needs
		}
		handler = class.Handler
		needs = append(needs, cluster.RuntimeSupport{Handler: handler})
	}
	if !ptr.Deref(spec.HostUsers, true) {
		needs = append(needs, cluster.RuntimeSupport{Handler: handler, Feature: cluster.UserNamespaces})
	}
	for container := range podspec.Containers(spec) {
		for _, mount := range container.VolumeMounts {
			if ptr.Deref(mount.RecursiveReadOnly, "") == corev1.RecursiveReadOnlyEnabled {
				return append(needs, cluster.RuntimeSupport{Handler: handler, Feature: cluster.RecursiveReadOnly})
			}
		}
	}
	return needs
}

// missingRuntimeSupport finds what a node's runtime lacks. A node that reports nothing gets
// the benefit of the doubt only if the pod runs on such a node now.
func (r *Replacement) missingRuntimeSupport(host *cluster.Host) Rejection {
	here, there := r.Source.Abilities.Runtime, host.Abilities.Runtime
	if len(here) == 0 && len(there) == 0 {
		return Rejection{}
	}
	for _, need := range r.runtime {
		if slices.Contains(there, need) {
			continue
		}
		if need.Feature == "" {
			return Rejection{reason.RuntimeHandler, "its container runtime does not report the handler ", need.Handler}
		}
		return Rejection{reason.RuntimeHandler, "its container runtime does not report support for ", string(need.Feature)}
	}
	return Rejection{}
}

func (k *Check) splitByFeatures(classes *nodeset.Partition) {
	c := k.cluster
	if k.features != nil {
		declares := func(host *cluster.Host) bool { return k.featureFit(host).Fits() }
		classes.Split(c.nodesWith(trait{"features", fmt.Sprint(*k.features)}, declares))
	}
	for _, need := range k.runtime {
		reports := func(host *cluster.Host) bool { return len(host.Abilities.Runtime) > 0 }
		supports := func(host *cluster.Host) bool { return slices.Contains(host.Abilities.Runtime, need) }
		classes.Split(c.nodesWith(trait{kind: "any runtime"}, reports))
		classes.Split(c.nodesWith(trait{"runtime " + string(need.Feature), need.Handler}, supports))
	}
}
