package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

const betaArchLabel = "beta.kubernetes.io/arch"

// otherArchitectures returns the cluster's CPU architectures for which the pod's images are not known to be built.
func (c *candidate) otherArchitectures() []string {
	level := c.planner.cluster.Level(corev1.LabelArchStable)
	if len(level.Names) < 2 || level.Of(c.Source) == nodeset.Nowhere || c.movable || c.planner.Policy.AnyArchitecture {
		return nil
	}
	known := namedArchitectures(&c.Pod.Spec)
	for r := range c.app.Replicas() {
		// Where it really runs: a simulated move proves nothing.
		host := c.planner.Cluster.Host(r.Node)
		if r.Ready && host != nil && r.Workload.Traits.Image == c.owner.Traits.Image {
			known = append(known, host.Labels[corev1.LabelArchStable])
		}
	}
	return slices.DeleteFunc(slices.Clone(level.Names), func(name string) bool { return slices.Contains(known, name) })
}

// namedArchitectures returns those that a pod's node selector, node affinity or tolerations ask for by name.
func namedArchitectures(spec *corev1.PodSpec) []string {
	names := []string{spec.NodeSelector[corev1.LabelArchStable], spec.NodeSelector[betaArchLabel]}
	terms, soft := podspec.NodeAffinity(spec)
	for _, preferred := range soft {
		terms = append(slices.Clip(terms), preferred.Preference)
	}
	for _, term := range terms {
		for _, rule := range term.MatchExpressions {
			if (rule.Key == corev1.LabelArchStable || rule.Key == betaArchLabel) && rule.Operator == corev1.NodeSelectorOpIn {
				names = append(names, rule.Values...)
			}
		}
	}
	for _, toleration := range spec.Tolerations {
		if toleration.Key == corev1.LabelArchStable {
			names = append(names, toleration.Value)
		}
	}
	return names
}

func (c *candidate) hasOtherArchitecture(host *cluster.Host) bool {
	return len(c.architectures) > 0 && slices.Contains(c.architectures, host.Labels[corev1.LabelArchStable])
}
