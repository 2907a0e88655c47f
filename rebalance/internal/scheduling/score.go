package scheduling

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/internal/cluster/selectors"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// Each of the scheduler's score plugins gives a node up to maxScore, times its weight. The two
// for resources and the one for images have the weight 1.
const (
	maxScore = 100

	taintWeight, nodeAffinityWeight, podAffinityWeight, spreadWeight = 3, 2, 2, 2
)

const (
	// LeastAllocated counts a pod that requests nothing as this much.
	defaultMilliCPU, defaultMemory = 100, 200 << 20
	// The snapshot has no images, so a pod's is taken to be of this size, and on the nodes of its replicas.
	// ImageLocality gives nothing up to the smallest size, and all from the largest.
	assumedImageMB, smallestImageMB, largestImageMB = 300, 23, 1000
)

// From this version, BalancedAllocation scores what a pod changes, and not the balance that results.
var scoresChangeOfBalance = version.MajorMinor(1, 36)

// Scorer estimates the scores of the scheduler's default profile. It holds what all pods share.
type Scorer struct {
	cluster *Cluster
	// ring is the order in which the scheduler tries nodes.
	ring []*cluster.Host
	// prices has, for each host that is priced, its resource score in the present Draws, negated.
	prices []int64
	priced nodeset.Set
	// unrequested has, for each host, the defaults of its pods that request nothing.
	unrequested []cluster.Resources
	scoredTerms termIndex[scoredTerm]
	shortlist   shortlist
}

// scoredTerm is an affinity term by which the pods that carry it draw others, or push them away.
type scoredTerm struct {
	cluster.Term
	pull int64
	pods []*cluster.Pod
}

// NewScorer indexes the cluster. Nodes are of one kind if they differ in nothing that the caller minds
// but their pods, and keys lists the labels in which they agree. The cluster may Move, but not Undo.
func (c *Cluster) NewScorer(keys []string, kind func(*cluster.Host) string) *Scorer {
	s := &Scorer{cluster: c, ring: c.schedulersOrder(), unrequested: make([]cluster.Resources, len(c.Hosts)), scoredTerms: termIndex[scoredTerm]{}}
	s.prices, s.priced = make([]int64, len(c.Hosts)), c.NoNodes()
	for i, host := range c.Hosts {
		for _, pod := range host.Pods {
			s.unrequested[i] = s.unrequested[i].Plus(defaultsFor(pod.Requests))
		}
	}
	for shape, pods := range c.ByShape {
		if !shape.AffectsScores {
			continue
		}
		for _, term := range podspec.AffinityTerms(&shape.Admitted.Decode().Spec) {
			if !term.Anti {
				term.Weight = max(term.Weight, 1) // a hard term, by hardPodAffinityWeight
			}
			if parsed := cluster.NewTerm(pods[0].Namespace, term.PodAffinityTerm); term.Weight > 0 {
				s.scoredTerms.add(parsed, scoredTerm{parsed, term.Score(), pods})
			}
		}
	}
	s.fillShortlist(keys, kind)
	return s
}

func defaultsFor(requests cluster.Resources) (defaults cluster.Resources) {
	if requests.MilliCPU == 0 {
		defaults.MilliCPU = defaultMilliCPU
	}
	if requests.Memory == 0 {
		defaults.Memory = defaultMemory
	}
	return defaults
}

// Scoring rates nodes for one replacement at one moment.
type Scoring struct {
	*Check
	scorer   *Scorer
	affinity tally
	rules    []softRule
	// ownRules is false for the scheduler's default rules, which a node may lack the labels of.
	ownRules bool
	// images holds the nodes that are taken to have the pod's image.
	images map[*cluster.Host]bool
}

// softRule is a ScheduleAnyway topology spread constraint, with the pods that it counts.
type softRule struct {
	level   *nodeset.Level
	maxSkew int32
	counts  map[nodeset.Domain]int
}

// For prepares to rate nodes.
func (s *Scorer) For(k *Check) *Scoring {
	g := &Scoring{Check: k, scorer: s, affinity: k.podPreference(true), images: map[*cluster.Host]bool{k.Source: true}}
	for _, scoredTerm := range s.scoredTerms.candidates(k.namespace, k.Pod.Labels) {
		if !scoredTerm.Matches(k.namespace, k.Pod.Labels) {
			continue
		}
		for _, pod := range scoredTerm.pods {
			if host := k.cluster.HostOf(pod); host != nil && !k.isGone(pod) {
				g.affinity.add(k.cluster.Level(scoredTerm.Key), host, scoredTerm.pull)
			}
		}
	}
	for _, pod := range k.workload.Replicas {
		if host := k.cluster.HostOf(pod); host != nil {
			g.images[host] = true
		}
	}
	if g.ownRules = len(k.Pod.Spec.TopologySpreadConstraints) > 0; g.ownRules {
		g.countOwnRules()
	} else if k.hasDefaultRules() {
		g.countDefaultRules()
	}
	return g
}

// hasDefaultRules reports whether the scheduler finds a selector for the pod's siblings.
func (k *Check) hasDefaultRules() bool {
	if owner := k.Victim.Owner; owner.Is(cluster.ReplicaSets) || owner.Is(cluster.StatefulSets) || owner.Is(cluster.ReplicationControllers) {
		return true
	}
	for key, service := range k.cluster.Services {
		if key.Namespace == k.namespace.Name && len(service.Selector) > 0 && service.Selector.AsSelectorPreValidated().Matches(k.Victim.Labels.Set) {
			return true
		}
	}
	return false
}

func (g *Scoring) countDefaultRules() {
	g.rules = []softRule{
		{g.cluster.Level(corev1.LabelHostname), 3, map[nodeset.Domain]int{}},
		{g.cluster.Level(corev1.LabelTopologyZone), 5, map[nodeset.Domain]int{}},
	}
	for _, pod := range g.workload.Replicas {
		if host := g.cluster.HostOf(pod); host != nil && pod != g.Victim && pod.Owner == g.Victim.Owner && g.selects.Has(host) {
			for _, rule := range g.rules {
				rule.counts[rule.level.Of(host)]++
			}
		}
	}
}

func (g *Scoring) countOwnRules() {
	for _, constraint := range g.Pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable != corev1.ScheduleAnyway {
			continue
		}
		rule := softRule{g.cluster.Level(constraint.TopologyKey), constraint.MaxSkew, map[nodeset.Domain]int{}}
		g.rules = append(g.rules, rule)
		selector := g.withLabelKeys(selectors.Parse(constraint.LabelSelector), constraint.MatchLabelKeys, selection.In)
		if selector.Empty() {
			continue
		}
		anyAffinity := ptr.Deref(constraint.NodeAffinityPolicy, "") == corev1.NodeInclusionPolicyIgnore
		honorTaints := ptr.Deref(constraint.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor
		for pod, host := range g.bound(cluster.Term{Selector: selector, Namespaces: []string{g.namespace.Name}}) {
			leaving := pod.Terminating || pod == g.Victim && g.moment == Terminating
			if !leaving && (anyAffinity || g.selects.Has(host)) && (!honorTaints || g.hardTaint(host) == nil) {
				rule.counts[rule.level.Of(host)]++
			}
		}
	}
}

// singularNodes returns those with a pod that counts. It parts the others by their affinities and crowding, but for the agreed labels.
func (g *Scoring) singularNodes(alike *nodeset.Partition, agreed []string) nodeset.Set {
	apart, byName := g.cluster.NoNodes(), g.cluster.Level(corev1.LabelHostname)
	for host := range g.images {
		apart.Add(host)
	}
	unique := len(byName.Names) == len(g.cluster.Hosts)
	for _, rule := range g.rules {
		if rule.level == byName && unique {
			apart.Join(byName.Nodes(slices.Collect(maps.Keys(rule.counts))...))
		} else if !slices.Contains(agreed, rule.level.Key) {
			nodeset.SplitByAmount(alike, rule.level, rule.counts)
		}
	}
	for level, amounts := range g.affinity {
		if level == byName && unique {
			apart.Join(byName.Nodes(slices.Collect(maps.Keys(amounts))...))
		} else if !slices.Contains(agreed, level.Key) {
			nodeset.SplitByAmount(alike, level, amounts)
		}
	}
	for _, term := range g.preferredNodes() {
		g.cluster.splitByTerms(alike, term.Preference)
	}
	return apart
}

// Rating is what the plugins make of one node, before they weigh it against the others in a Sample.
type Rating struct {
	*cluster.Host
	// absolute is the sum of the scores that depend on no other node.
	absolute                  int64
	nodeAffinity, podAffinity int64
	softTaints                int64
	// crowding is what the spread rules count against the node, or unranked.
	crowding int64
}

// unranked is the crowding of a node that lacks the label of one of the pod's rules.
const unranked = -1

// rater returns how to rate one of some nodes that fit, for samples of that size.
func (g *Scoring) rater(nodes nodeset.Set, size int) func(*cluster.Host) Rating {
	// A rule counts for more the more domains there are.
	weights := make([]float64, len(g.rules))
	for i, rule := range g.rules {
		domains := size
		if rule.level.Key != corev1.LabelHostname {
			if domains = rule.level.CountDomains(nodes); !g.ownRules && !nodes.Within(rule.level.Labelled) {
				domains++
			}
		}
		weights[i] = math.Log(float64(min(size, domains) + 2))
	}
	image := max(0, assumedImageMB*len(g.images)/len(g.cluster.Hosts)-smallestImageMB) * maxScore / (largestImageMB - smallestImageMB)
	nodeAffinity := g.nodePreference()
	return func(host *cluster.Host) Rating {
		rating := Rating{
			Host: host, absolute: g.resourceScore(host), nodeAffinity: nodeAffinity(host), podAffinity: g.affinity.at(host),
			softTaints: int64(g.SoftTaints(host)), crowding: g.crowding(host, weights),
		}
		if g.images[host] {
			rating.absolute += int64(image)
		}
		return rating
	}
}

func (g *Scoring) crowding(host *cluster.Host, weights []float64) int64 {
	sum := 0.0
	for i, rule := range g.rules {
		if domain := rule.level.Of(host); domain != nodeset.Nowhere {
			sum += float64(rule.counts[domain])*weights[i] + float64(rule.maxSkew-1)
		} else if g.ownRules {
			return unranked
		}
	}
	return int64(math.Round(sum))
}

// resourceScore is LeastAllocated plus BalancedAllocation.
func (g *Scoring) resourceScore(host *cluster.Host) int64 {
	before, all := g.cluster.current(host).Requested, host.Allocatable
	if g.moment == Gone && host == g.Source {
		before = before.Minus(g.taken())
	}
	after := before.Plus(g.requests)
	free := func(used, all int64) int64 { return max(0, all-used) * maxScore / max(1, all) }
	padded := after.Plus(g.scorer.unrequested[host.Index]).Plus(defaultsFor(g.requests))
	score := (free(padded.MilliCPU, all.MilliCPU) + free(padded.Memory, all.Memory)) / 2

	share := func(used, all int64) float64 { return min(1, float64(used)/float64(max(1, all))) }
	balance := func(used cluster.Resources) int64 {
		return int64((1 - math.Abs(share(used.MilliCPU, all.MilliCPU)-share(used.Memory, all.Memory))/2) * maxScore)
	}
	switch {
	case g.requests.MilliCPU == 0 && g.requests.Memory == 0:
		return score
	case g.cluster.Version != nil && g.cluster.Version.AtLeast(scoresChangeOfBalance):
		return score + maxScore/2 + (maxScore/2+balance(after)-balance(before))/2
	default:
		return score + balance(after)
	}
}

// Sample is the nodes that the scheduler compares with each other for one pod.
type Sample []Rating

// Scores returns the total of each node, if the steered ones have one more soft taint. It reuses scores.
func (s Sample) Scores(steered func(*cluster.Host) bool, scores []int64) []int64 {
	scores = slices.Grow(scores[:0], len(s))[:len(s)]
	most := Rating{podAffinity: math.MinInt64}
	least := Rating{podAffinity: math.MaxInt64, crowding: math.MaxInt64}
	for i := range s {
		r := &s[i]
		if scores[i] = r.softTaints; steered(r.Host) {
			scores[i]++
		}
		most.softTaints, most.nodeAffinity = max(most.softTaints, scores[i]), max(most.nodeAffinity, r.nodeAffinity)
		most.podAffinity, least.podAffinity = max(most.podAffinity, r.podAffinity), min(least.podAffinity, r.podAffinity)
		if r.crowding != unranked {
			most.crowding, least.crowding = max(most.crowding, r.crowding), min(least.crowding, r.crowding)
		}
	}
	part := func(of, all int64) int64 {
		if all == 0 {
			return 0
		}
		return maxScore * of / all
	}
	for i := range s {
		r := &s[i]
		scores[i] = r.absolute + taintWeight*(maxScore-part(scores[i], most.softTaints)) + nodeAffinityWeight*part(r.nodeAffinity, most.nodeAffinity) +
			podAffinityWeight*part(r.podAffinity-least.podAffinity, most.podAffinity-least.podAffinity)
		switch {
		case r.crowding == unranked:
		case most.crowding == 0:
			scores[i] += spreadWeight * maxScore
		default:
			scores[i] += spreadWeight * part(most.crowding+least.crowding-r.crowding, most.crowding)
		}
	}
	return scores
}
