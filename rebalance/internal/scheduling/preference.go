package scheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// PackedInto returns the levels at which the pod asks to be near its own replicas.
func (m *model) PackedInto() []*nodeset.Level {
	var levels []*nodeset.Level
	for _, term := range podspec.AffinityTerms(&m.Pod.Spec) {
		if !term.Anti && m.term(term.PodAffinityTerm).Matches(m.namespace, labels.Set(m.Pod.Labels)) {
			levels = append(levels, m.cluster.Level(term.TopologyKey))
		}
	}
	return levels
}

// Preference is the sum of the weights of a pod's preferred affinity terms that each node matches.
type Preference struct {
	cluster *Cluster
	pods    tally
	nodes   func(*cluster.Host) int64
	terms   []corev1.PreferredSchedulingTerm
}

// Of returns a node's score.
func (p Preference) Of(host *cluster.Host) int64 { return p.pods.at(host) + p.nodes(host) }

// Distinguish separates all nodes whose scores differ.
func (p Preference) Distinguish(classes *nodeset.Partition) {
	for level, amounts := range p.pods {
		nodeset.SplitByAmount(classes, level, amounts)
	}
	for _, term := range p.terms {
		p.cluster.splitByTerms(classes, term.Preference)
	}
}

// Attraction returns how much the pod's preferred node and pod affinities, without the anti-affinities, like each node.
func (k *Check) Attraction() Preference {
	return Preference{cluster: k.cluster, pods: k.podPreference(false), nodes: k.nodePreference(), terms: k.preferredNodes()}
}

// tally is an amount for each domain of some levels.
type tally map[*nodeset.Level]map[nodeset.Domain]int64

func (t tally) add(level *nodeset.Level, host *cluster.Host, amount int64) {
	if domain := level.Of(host); domain != nodeset.Nowhere {
		if t[level] == nil {
			t[level] = map[nodeset.Domain]int64{}
		}
		t[level][domain] += amount
	}
}

func (t tally) at(host *cluster.Host) (sum int64) {
	for level, amounts := range t {
		sum += amounts[level.Of(host)]
	}
	return sum
}

// podPreference sums the pod's preferred terms over the pods that they select, with or without the anti-affinities.
func (k *Check) podPreference(withAnti bool) tally {
	weights := tally{}
	for _, term := range podspec.AffinityTerms(&k.Pod.Spec) {
		if term.Weight == 0 || term.Anti && !withAnti {
			continue
		}
		level := k.cluster.Level(term.TopologyKey)
		for _, host := range k.bound(k.term(term.PodAffinityTerm)) {
			weights.add(level, host, term.Score())
		}
	}
	return weights
}

func (m *model) preferredNodes() []corev1.PreferredSchedulingTerm {
	_, preferred := podspec.NodeAffinity(&m.Pod.Spec)
	return preferred
}

func (m *model) nodePreference() func(*cluster.Host) int64 {
	// Terms that cannot be parsed express no preference.
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(m.preferredNodes())
	if err != nil || len(m.preferredNodes()) == 0 {
		return func(*cluster.Host) int64 { return 0 }
	}
	var node corev1.Node
	return func(host *cluster.Host) int64 {
		node.Name = host.Name
		node.Labels = host.Labels
		return terms.Score(&node)
	}
}
