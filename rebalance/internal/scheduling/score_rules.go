package scheduling

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// softRules is what draws a replacement to a node or pushes it away at one moment, other than the node's resources.
type softRules struct {
	check        *Check
	nodeAffinity func(*cluster.Host) int64
	// podAffinity sums the pod's own preferred terms, and the terms of other pods that select it.
	podAffinity tally
	spreads     []softSpread
	// ownSpreads is false for the scheduler's default rules, whose labels a node may lack.
	ownSpreads bool
	// withImage is the nodes that are taken to have the pod's image, and imageCopies their number.
	withImage   nodeset.Set
	imageCopies int
	// partition is nil until classes is called.
	partition *nodeset.Partition
}

// softSpread is a ScheduleAnyway topology spread constraint, with the pods that it counts in each domain.
type softSpread struct {
	level   *nodeset.Level
	maxSkew int32
	counts  map[nodeset.Domain]int
}

func (k *Check) softRules() *softRules {
	if k.soft != nil {
		return k.soft
	}
	k.soft = &softRules{
		check:        k,
		nodeAffinity: k.nodePreference(),
		podAffinity:  k.podPreference(true),
		ownSpreads:   len(k.Pod.Spec.TopologySpreadConstraints) > 0,
		withImage:    k.cluster.NoNodes(),
	}
	k.addTermsOfOthers(k.soft.podAffinity)
	if k.soft.ownSpreads {
		k.soft.spreads = k.ownSoftSpreads()
	} else if k.hasDefaultSpreads() {
		k.soft.spreads = k.defaultSpreads()
	}
	k.soft.withImage.Add(k.Source)
	for _, pod := range k.workload.Replicas {
		k.soft.withImage.Add(k.cluster.HostOf(pod))
	}
	k.soft.imageCopies = k.soft.withImage.Len()
	return k.soft
}

// classes returns a partition in which the nodes of a class differ only in their resourceScore.
func (r *softRules) classes() *nodeset.Partition {
	if r.partition != nil {
		return r.partition
	}
	k := r.check
	r.partition = k.cluster.NewPartition()
	r.partition.Isolate(k.Source)
	r.partition.Split(r.withImage)
	r.partition.Split(k.tolerance().classes.Sets()...)
	for _, spread := range r.spreads {
		nodeset.SplitByAmount(r.partition, spread.level, spread.counts)
	}
	for level, amounts := range r.podAffinity {
		nodeset.SplitByAmount(r.partition, level, amounts)
	}
	for _, term := range k.preferredNodes() {
		k.cluster.splitByTerms(r.partition, term.Preference)
	}
	return r.partition
}

// scoredTerm is an affinity term by which the pods that carry it draw others, or push them away.
type scoredTerm struct {
	cluster.Term
	score int64
	pods  []*cluster.Pod
}

func (c *Cluster) indexScoredTerms() termIndex[scoredTerm] {
	// The scheduler's hardPodAffinityWeight: a required affinity draws the pods that it selects by this much.
	const requiredAffinityWeight = 1
	index := termIndex[scoredTerm]{}
	for shape, pods := range c.ByShapeWithRules() {
		if !shape.AffectsScores {
			continue
		}
		for _, term := range podspec.AffinityTerms(&shape.Admitted.Decode().Spec) {
			if term.Weight == 0 && term.Anti {
				continue // a filter, and no score
			}
			term.Weight = max(term.Weight, requiredAffinityWeight)
			parsed := cluster.NewTerm(pods[0].Namespace, term.PodAffinityTerm)
			index.add(parsed, scoredTerm{Term: parsed, score: term.Score(), pods: pods})
		}
	}
	return index
}

// addTermsOfOthers adds the terms of other pods that select the replacement.
func (k *Check) addTermsOfOthers(scores tally) {
	c := k.cluster
	if c.scoredTerms == nil {
		c.scoredTerms = c.indexScoredTerms()
	}
	for _, term := range c.scoredTerms.candidates(k.namespace, k.Pod.Labels) {
		if !term.Matches(k.namespace, k.Pod.Labels) {
			continue
		}
		for _, pod := range term.pods {
			if host := c.HostOf(pod); host != nil && !k.isGone(pod) {
				scores.add(c.Level(term.Key), host, term.score)
			}
		}
	}
}

// hasDefaultSpreads reports whether the scheduler finds a selector for the pod's siblings.
func (k *Check) hasDefaultSpreads() bool {
	owner := k.Victim.Owner
	if owner.Is(cluster.ReplicaSets) || owner.Is(cluster.StatefulSets) || owner.Is(cluster.ReplicationControllers) {
		return true
	}
	for _, service := range k.cluster.Services.In(k.namespace.Name) {
		if len(service.Selector) > 0 && service.Selector.AsSelectorPreValidated().Matches(k.Victim.Labels.Set) {
			return true
		}
	}
	return false
}

// defaultSpreads returns the rules that the scheduler applies to a pod that has none.
func (k *Check) defaultSpreads() []softSpread {
	spreads := []softSpread{
		{level: k.cluster.Level(corev1.LabelHostname), maxSkew: 3, counts: map[nodeset.Domain]int{}},
		{level: k.cluster.Level(corev1.LabelTopologyZone), maxSkew: 5, counts: map[nodeset.Domain]int{}},
	}
	for _, pod := range k.workload.Replicas {
		host := k.cluster.HostOf(pod)
		if host == nil || pod == k.Victim || pod.Owner != k.Victim.Owner || !k.selects.Has(host) {
			continue
		}
		for _, spread := range spreads {
			spread.counts[spread.level.Of(host)]++
		}
	}
	return spreads
}

func (k *Check) ownSoftSpreads() []softSpread {
	var spreads []softSpread
	for _, constraint := range k.Pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.ScheduleAnyway {
			spreads = append(spreads, k.countSoftSpread(constraint))
		}
	}
	return spreads
}

func (k *Check) countSoftSpread(constraint corev1.TopologySpreadConstraint) softSpread {
	spread := softSpread{level: k.cluster.Level(constraint.TopologyKey), maxSkew: constraint.MaxSkew, counts: map[nodeset.Domain]int{}}
	selector := k.withLabelKeys(selectors.Parse(constraint.LabelSelector), constraint.MatchLabelKeys, selection.In)
	if selector.Empty() {
		return spread
	}
	honorAffinity := ptr.Deref(constraint.NodeAffinityPolicy, "") != corev1.NodeInclusionPolicyIgnore
	honorTaints := ptr.Deref(constraint.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor
	for pod, host := range k.bound(cluster.Term{Selector: selector, Namespaces: []string{k.namespace.Name}}) {
		switch {
		case k.isTerminating(pod):
		case honorAffinity && !k.selects.Has(host):
		case honorTaints && k.hardTaint(host) != nil:
		default:
			spread.counts[spread.level.Of(host)]++
		}
	}
	return spread
}

// spreadWeights returns what a pod counts for under each spread rule, when the scheduler
// compares up to mostCompared of some nodes. It counts for more the more domains there are.
func (r *softRules) spreadWeights(nodes nodeset.Set, mostCompared int) []float64 {
	compared := min(mostCompared, nodes.Len())
	weights := make([]float64, len(r.spreads))
	for i, spread := range r.spreads {
		domains := compared
		if spread.level.Key != corev1.LabelHostname {
			domains = spread.level.CountDomains(nodes)
			if !r.ownSpreads && !nodes.Within(spread.level.Labelled) {
				domains++ // the nodes without the label
			}
		}
		weights[i] = math.Log(float64(min(compared, domains) + 2))
	}
	return weights
}

// unranked is the crowding of a node that lacks the label of one of the pod's own rules.
const unranked = -1

// crowding is what the spread rules count against a node.
func (r *softRules) crowding(host *cluster.Host, weights []float64) int64 {
	sum := 0.0
	for i, spread := range r.spreads {
		domain := spread.level.Of(host)
		if domain != nodeset.Nowhere {
			sum += float64(spread.counts[domain])*weights[i] + float64(spread.maxSkew-1)
		} else if r.ownSpreads {
			return unranked
		}
	}
	return int64(math.Round(sum))
}
