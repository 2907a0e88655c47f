package planner

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// layout counts a subject's replicas at each of its levels. The first level is the node.
type layout struct {
	cluster *scheduling.Cluster
	hosts   []*cluster.Host
	levels  []levelCount
	total   int
	// zoned is true for a member of a group that is meant to stay in its zone.
	zoned bool
}

type levelCount struct {
	*nodeset.Level
	// counts has no entry for an empty domain.
	counts map[nodeset.Domain]int
	// skew is the smallest maxSkew of the workload's rules for this level, or 0.
	skew int
}

func (p *planner) newLayout(w *cluster.Workload) *layout {
	l := p.layoutOf(countedWith(w))
	l.zoned = w.Group != nil && w.Group.Zoned
	return l
}

func (p *planner) layoutOf(members []*cluster.Workload) *layout {
	l := p.spare
	if p.spare = nil; l == nil {
		l = &layout{}
	}
	old := l.levels
	*l = layout{cluster: p.cluster, hosts: p.cluster.Hosts, levels: old[:0]}
	level := func(key string) *levelCount {
		if key == corev1.LabelHostname {
			key = nodeset.EachNode
		}
		i := slices.IndexFunc(l.levels, func(c levelCount) bool { return c.Key == key })
		if i < 0 {
			var counts map[nodeset.Domain]int
			if i = len(l.levels); i < len(old) {
				counts = old[i].counts
				clear(counts)
			} else {
				counts = map[nodeset.Domain]int{}
			}
			l.levels = append(l.levels, levelCount{Level: p.cluster.Level(key), counts: counts})
		}
		return &l.levels[i]
	}
	level(nodeset.EachNode)
	level(corev1.LabelTopologyZone)
	for _, key := range p.Policy.TopologyKeys {
		level(key)
	}
	for _, member := range members {
		if len(member.Replicas) > 0 {
			for _, skew := range member.Replicas[0].Skews {
				level(skew.Key).skew = statedSkew(members, skew.Key)
			}
		}
	}
	for _, member := range members {
		for _, pod := range member.Replicas {
			l.add(p.cluster.HostOf(pod), 1)
		}
	}
	return l
}

// statedSkew returns the smallest maxSkew that the workloads state for a key, or 0.
func statedSkew(workloads []*cluster.Workload, key string) int {
	smallest := 0
	for _, w := range workloads {
		if len(w.Replicas) == 0 {
			continue
		}
		for _, skew := range w.Replicas[0].Skews {
			if skew.Key == key {
				smallest = min(cmp.Or(smallest, skew.Max), skew.Max)
			}
		}
	}
	return smallest
}

// add counts n more replicas on a host, which may be nil.
func (l *layout) add(host *cluster.Host, n int) {
	if host == nil {
		return
	}
	l.total += n
	for _, level := range l.levels {
		if domain := level.Of(host); domain != nodeset.Nowhere {
			if level.counts[domain] += n; level.counts[domain] == 0 {
				delete(level.counts, domain)
			}
		}
	}
}

func (l *layout) on(host *cluster.Host) int { return l.levels[0].counts[l.levels[0].Of(host)] }

func (l *layout) onOneNode() bool { return l.total > 1 && len(l.levels[0].counts) == 1 }

func (l *layout) sharesANode() bool { return len(l.levels[0].counts) < l.total }

// spread reports whether no replicas share a node, and no move could gain at any level.
func (l *layout) spread() bool {
	if l.sharesANode() {
		return false
	}
	for i := 1; i < len(l.levels); i++ {
		level := &l.levels[i]
		if _, most := level.fullest(); most-level.lowest() > tolerance(level.skew, most, l.total) {
			return false
		}
	}
	return true
}

// Tolerance is the largest difference that is left alone between the domain of a topology key that
// has that many of a workload's, or its group's, total replicas, and another.
func Tolerance(w *cluster.Workload, key string, replicas, total int) int {
	return tolerance(statedSkew(countedWith(w), cmp.Or(key, corev1.LabelHostname)), replicas, total)
}

func tolerance(skew, replicas, total int) int {
	if replicas == total {
		return 1
	}
	return max(1, cmp.Or(skew, total/10))
}

// effect is what one move does to a layout.
type effect struct {
	// gain sums, over the levels that gain, the difference between source and target.
	gain int
	// harmed is a level at which the move makes things worse, or nil.
	harmed *levelCount
	// partsNode is true if it gains at the level of nodes.
	partsNode bool
	// unlabelled is true if the replica leaves a level, and concedes if it gives up something else. Both are last resorts.
	unlabelled, concedes bool
}

func (e effect) helps() bool { return e.gain > 0 && e.harmed == nil }

// rank orders the effects that help.
func (e effect) rank() int {
	const tier = math.MaxInt32 / 4
	switch {
	case e.concedes:
		return e.gain
	case e.unlabelled:
		return e.gain + tier
	default:
		return e.gain + 2*tier
	}
}

func (l *layout) effect(from, to *cluster.Host) effect {
	var e effect
	if l.zoned && from.Zone() != to.Zone() {
		return e
	}
	for i := range l.levels {
		level := &l.levels[i]
		source, target := level.Of(from), level.Of(to)
		if source == target || source == nodeset.Nowhere {
			continue
		}
		if target == nodeset.Nowhere {
			e.unlabelled = true
			continue
		}
		s, t := level.counts[source], level.counts[target]
		if t >= s {
			e.harmed = level
		} else if s-t > tolerance(level.skew, s, l.total) {
			e.gain += s - t
			e.partsNode = e.partsNode || i == 0
		}
	}
	// With two levels that only some nodes have, a replica could go round in a
	// circle, gaining at one while the other cannot see it.
	if e.unlabelled && !e.partsNode {
		e.gain = 0
	}
	return e
}

// source is a node with replicas, and the most that a move from it could gain.
type source struct {
	*cluster.Host
	ceiling int
}

// sources returns the nodes from which a move might gain, the fullest first.
func (l *layout) sources() []source {
	lowest := make([]int, len(l.levels))
	for i := range l.levels {
		lowest[i] = l.levels[i].lowest()
	}
	var sources []source
	for node := range l.levels[0].counts {
		s := source{Host: l.hosts[node]}
		for i := range l.levels {
			if count := l.levels[i].counts[l.levels[i].Of(s.Host)]; count-lowest[i] > tolerance(l.levels[i].skew, count, l.total) {
				s.ceiling += count - lowest[i]
			}
		}
		if s.ceiling > 0 {
			sources = append(sources, s)
		}
	}
	slices.SortFunc(sources, func(a, b source) int { return l.fuller(a.Host, b.Host) })
	return sources
}

// fuller orders nodes by their replicas, then by those of their zone and other domains, then by name.
func (l *layout) fuller(a, b *cluster.Host) int {
	for _, level := range l.levels {
		if order := level.counts[level.Of(b)] - level.counts[level.Of(a)]; order != 0 {
			return order
		}
	}
	return a.Index - b.Index
}

func (l *layout) fullest() *cluster.Host {
	var fullest *cluster.Host
	for node := range l.levels[0].counts {
		if fullest == nil || l.fuller(l.hosts[node], fullest) < 0 {
			fullest = l.hosts[node]
		}
	}
	return fullest
}

// distinguish parts all nodes to which a move from one node would differ in effect.
func (l *layout) distinguish(alike *nodeset.Partition, from *cluster.Host) {
	for _, level := range l.levels {
		level.distinguish(alike, from)
	}
	if l.zoned {
		alike.Split(l.levels[1].Named(""))
	}
}

func (c *levelCount) distinguish(alike *nodeset.Partition, from *cluster.Host) {
	alike.SplitAround(c.Level, from)
	nodeset.SplitByAmount(alike, c.Level, c.counts)
}

// firstWith returns the first node, usable or not, to which a move has an effect that passes a test, or nil.
func (l *layout) firstWith(from *cluster.Host, passes func(effect) bool) *cluster.Host {
	alike := l.cluster.NewPartition()
	l.distinguish(alike, from)
	return alike.Find(l.cluster.AllNodes(), func(to *cluster.Host) bool { return passes(l.effect(from, to)) })
}

// canGain reports whether a move to any node at all would help.
func (l *layout) canGain(from *cluster.Host) bool { return l.firstWith(from, effect.helps) != nil }

// leftAsItIs says why replicas share a node when no move to any node would help.
func (l *layout) leftAsItIs() reason.Why {
	if !l.sharesANode() {
		return reason.Why{}
	}
	from, where := l.fullest(), ""
	if to := l.firstWith(from, func(e effect) bool { return e.gain > 0 && e.harmed != nil }); to != nil {
		harmed := l.effect(from, to).harmed
		return reason.WouldUnbalance.Because("node %s has %d of %d replicas, but a move to %s would leave %s with more than %s",
			from.Name, l.on(from), l.total, to.Name, harmed.name(to), harmed.name(from))
	}
	if l.zoned {
		where = " in its zone"
	}
	return reason.AlreadyEven.Because("node %s has %d of %d replicas, and no node%s has more than %d fewer",
		from.Name, l.on(from), l.total, where, tolerance(l.levels[0].skew, l.on(from), l.total))
}

// describe says at which levels a move gains.
func (l *layout) describe(from, to *cluster.Host) string {
	var gains []string
	for i := range l.levels {
		level := &l.levels[i]
		source, target := level.Of(from), level.Of(to)
		if s, t := level.counts[source], level.counts[target]; target != nodeset.Nowhere && s-t > tolerance(level.skew, s, l.total) {
			gains = append(gains, fmt.Sprintf("%s has %d of %d replicas and %s has %d", level.name(from), s, l.total, level.name(to), t))
		}
	}
	return strings.Join(gains, "; ")
}

// name says which of the level's domains a node is in.
func (c *levelCount) name(host *cluster.Host) string {
	return c.domainName(c.Of(host))
}

// lowest returns the fewest replicas that a domain has.
func (c *levelCount) lowest() int {
	if len(c.counts) == 0 || len(c.counts) < len(c.Names) {
		return 0
	}
	lowest := math.MaxInt
	for _, count := range c.counts {
		lowest = min(lowest, count)
	}
	return lowest
}

// fullest returns the first domain with the most replicas.
func (c *levelCount) fullest() (fullest nodeset.Domain, most int) {
	for domain, count := range c.counts {
		if count > most || count == most && domain < fullest {
			fullest, most = domain, count
		}
	}
	return fullest, most
}

func (c *levelCount) domainName(index nodeset.Domain) string {
	switch domain := c.Names[index]; c.Key {
	case nodeset.EachNode:
		return "node " + domain
	case corev1.LabelTopologyZone:
		return "zone " + domain
	default:
		return c.Key + "=" + domain
	}
}
