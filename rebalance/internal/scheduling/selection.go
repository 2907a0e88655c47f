package scheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// selection returns the nodes that a node selector and node affinity allow. Most
// workloads have one of a few, so the answers are kept.
func (c *Cluster) selection(spec *corev1.PodSpec) nodeset.Set {
	rules := corev1.PodSpec{NodeSelector: spec.NodeSelector}
	var affinity *corev1.NodeSelector
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		affinity = spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		rules.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: affinity}}
	}
	key := cluster.Fingerprint(rules)
	if selected, known := c.selections[key]; known {
		return selected
	}
	classes := c.NewPartition()
	for label, value := range rules.NodeSelector {
		classes.Split(c.Level(label).Named(value))
	}
	if affinity != nil {
		c.splitByTerms(classes, affinity.NodeSelectorTerms...)
	}
	required := nodeaffinity.NewRequiredNodeAffinity(rules.NodeSelector, rules.Affinity)
	var node corev1.Node
	c.selections[key] = classes.Where(c.all, func(host *cluster.Host) bool {
		node.Name = host.Name
		node.Labels = host.Labels
		// The scheduler, too, takes a term that it cannot parse as no match.
		matches, _ := required.Match(&node)
		return matches
	})
	return c.selections[key]
}

// splitByTerms separates the nodes that node selector terms can tell apart.
func (c *Cluster) splitByTerms(classes *nodeset.Partition, terms ...corev1.NodeSelectorTerm) {
	for _, term := range terms {
		for _, rule := range term.MatchExpressions {
			level := c.Level(rule.Key)
			classes.Split(level.Labelled, level.Named(rule.Values...))
			if rule.Operator == corev1.NodeSelectorOpGt || rule.Operator == corev1.NodeSelectorOpLt {
				for domain := range level.Names {
					classes.Split(level.Nodes(nodeset.Domain(domain)))
				}
			}
		}
		for _, rule := range term.MatchFields {
			classes.Split(c.Level(nodeset.EachNode).Named(rule.Values...))
		}
	}
}

// Selected returns the nodes that the pod's node name, node selector and node affinity allow.
func (m *model) Selected() nodeset.Set {
	if name := m.Pod.Spec.NodeName; name != "" {
		return m.selects.And(m.cluster.Level(nodeset.EachNode).Named(name))
	}
	return m.selects
}

// NodesThatMatter returns those whose pods, from other namespaces, can affect where the replacement goes.
func (r *Replacement) NodesThatMatter() nodeset.Set {
	if r.Victim.SelectsOtherNamespaces {
		return r.cluster.all
	}
	return r.Selected()
}
