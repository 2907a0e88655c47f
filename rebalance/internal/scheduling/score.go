package scheduling

import (
	"cmp"
	"math"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
)

// Each of the scheduler's score plugins gives a node up to maxScore, times its weight.
// The two plugins for resources and the one for images have the weight 1.
const (
	maxScore = 100

	taintWeight        = 3
	nodeAffinityWeight = 2
	podAffinityWeight  = 2
	spreadWeight       = 2
)

// The snapshot has no images, so a pod's image is taken to be of assumedImageMB, and on the nodes of its replicas.
// ImageLocality gives nothing up to the smallest size, and all from the largest.
const (
	assumedImageMB  = 300
	smallestImageMB = 23
	largestImageMB  = 1000
)

// Scores estimates how the scheduler's default profile ranks some nodes for a replacement.
// It is the one model of the scheduler's choice. A Move outdates it.
type Scores struct {
	check *Check
	rules *softRules
	nodes nodeset.Set
	// spreadWeights has an entry for each of the soft spread rules.
	spreadWeights []float64
	// lowest and highest span the nodes. Most plugins score a node by where it lies between the two.
	lowest, highest rawScores
	// steered is the nodes that are taken to have one more PreferNoSchedule taint.
	steered nodeset.Set
}

// rawScores is what the plugins count on one node, before they compare it with the others.
type rawScores struct {
	softTaints, nodeAffinity, podAffinity int64
	// crowding is what the spread rules count against the node, or unranked.
	crowding int64
}

// Scores returns the scores that some nodes get when the scheduler compares them with each other.
func (k *Check) Scores(nodes nodeset.Set) *Scores {
	s := &Scores{
		check:   k,
		rules:   k.softRules(),
		nodes:   nodes,
		lowest:  rawScores{podAffinity: math.MaxInt64, crowding: math.MaxInt64},
		highest: rawScores{podAffinity: math.MinInt64},
		steered: k.cluster.NoNodes(),
	}
	s.spreadWeights = s.rules.spreadWeights(nodes, sampleSize(len(k.cluster.Hosts)))
	if nodes.Len() <= smallestSample {
		for host := range nodes.All() {
			s.widenRange(host)
		}
	} else {
		for host := range s.rules.classes().Classes(nodes) {
			s.widenRange(host)
		}
	}
	return s
}

func (s *Scores) widenRange(host *cluster.Host) {
	raw := s.raw(host)
	s.highest.softTaints = max(s.highest.softTaints, raw.softTaints)
	s.highest.nodeAffinity = max(s.highest.nodeAffinity, raw.nodeAffinity)
	s.highest.podAffinity = max(s.highest.podAffinity, raw.podAffinity)
	s.lowest.podAffinity = min(s.lowest.podAffinity, raw.podAffinity)
	if raw.crowding != unranked {
		s.highest.crowding = max(s.highest.crowding, raw.crowding)
		s.lowest.crowding = min(s.lowest.crowding, raw.crowding)
	}
}

// WithTaintOn returns the scores as they would be with a further PreferNoSchedule taint on some nodes.
func (s *Scores) WithTaintOn(hosts []*cluster.Host) *Scores {
	tainted := *s
	tainted.steered = s.steered.Clone()
	for _, host := range hosts {
		if s.nodes.Has(host) {
			tainted.steered.Add(host)
			tainted.widenRange(host)
		}
	}
	return &tainted
}

func (s *Scores) raw(host *cluster.Host) rawScores {
	raw := rawScores{
		softTaints:   int64(s.check.SoftTaints(host)),
		nodeAffinity: s.rules.nodeAffinity(host),
		podAffinity:  s.rules.podAffinity.at(host),
		crowding:     s.rules.crowding(host, s.spreadWeights),
	}
	if s.steered.Has(host) {
		raw.softTaints++
	}
	return raw
}

// Of returns the total score of one of the nodes.
func (s *Scores) Of(host *cluster.Host) int64 {
	raw := s.raw(host)
	total := s.check.resourceScore(host) + s.imageScore(host)
	total += taintWeight * (maxScore - scaled(raw.softTaints, s.highest.softTaints))
	total += nodeAffinityWeight * scaled(raw.nodeAffinity, s.highest.nodeAffinity)
	total += podAffinityWeight * scaled(raw.podAffinity-s.lowest.podAffinity, s.highest.podAffinity-s.lowest.podAffinity)
	total += spreadWeight * s.spreadScore(raw.crowding)
	return total
}

// scaled returns a share as a score.
func scaled(part, whole int64) int64 {
	if whole == 0 {
		return 0
	}
	return maxScore * part / whole
}

func (s *Scores) spreadScore(crowding int64) int64 {
	switch {
	case crowding == unranked:
		return 0
	case s.highest.crowding == 0:
		return maxScore
	default:
		return scaled(s.highest.crowding+s.lowest.crowding-crowding, s.highest.crowding)
	}
}

// imageScore is ImageLocality, for which an image counts for more the more nodes have it.
func (s *Scores) imageScore(host *cluster.Host) int64 {
	if !s.rules.withImage.Has(host) {
		return 0
	}
	size := assumedImageMB * s.rules.imageCopies / len(s.check.cluster.Hosts)
	return scaled(int64(max(0, size-smallestImageMB)), largestImageMB-smallestImageMB)
}

// Best returns up to count of some of the nodes, the highest score first. The scheduler
// breaks a tie by chance. Here the less loaded node comes first, and then the earlier name.
func (s *Scores) Best(among nodeset.Set, count int) []*cluster.Host {
	type ranked struct {
		host *cluster.Host
		rank int64
	}
	compare := func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), a.host.Index-b.host.Index) }
	contenders := s.contenders(among.And(s.nodes), count)
	// Few are wanted of many, so only those are kept in order.
	ranking := make([]ranked, 0, min(count, len(contenders))+1)
	for _, host := range contenders {
		next := ranked{host, s.check.cluster.rank(host, s.Of(host))}
		place, _ := slices.BinarySearchFunc(ranking, next, compare)
		if place < count {
			ranking = slices.Insert(ranking, place, next)
			ranking = ranking[:min(count, len(ranking))]
		}
	}
	best := contenders[:len(ranking)]
	for i := range best {
		best[i] = ranking[i].host
	}
	return best
}

// contenders returns nodes among which the best count are sure to be. Of many nodes
// that differ only in their resources, it returns those that score best on these.
func (s *Scores) contenders(among nodeset.Set, count int) []*cluster.Host {
	if size := among.Len(); size <= smallestSample {
		return slices.AppendSeq(make([]*cluster.Host, 0, size), among.All())
	}
	hosts := slices.Collect(among.And(s.steered).All())
	for _, class := range s.rules.classes().Classes(among.Minus(s.steered)) {
		hosts = append(hosts, s.check.bestByResources(class, count)...)
	}
	return hosts
}

// rank turns a node's score into a key that sorts the highest score first, and then the lowest load.
func (c *Cluster) rank(host *cluster.Host, score int64) int64 {
	const loadSteps = 1 << 30
	load := int64(min(c.Load(host), maxLoad) / maxLoad * (loadSteps - 1))
	return -score*loadSteps + load
}
