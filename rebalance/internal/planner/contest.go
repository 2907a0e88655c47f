package planner

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/state"
)

// landing is what it would mean for the replacement to land on a node, from best to worst.
type landing int8

const (
	unjudged landing = iota
	onTarget
	// lesserGain helps, though a target would help more.
	lesserGain
	// noGain is an eviction for nothing, or a surge that is undone.
	noGain
	// forbidden helps the layout, at a price that the planner would not pay.
	forbidden
	onBadNode
)

func (c *candidate) landingOn(host *cluster.Host) landing {
	switch e := c.effectOf(host); {
	case c.bad(host):
		return onBadNode
	case !c.subject.layout.effect(c.Source, host).helps():
		return noGain
	case !e.helps(), e.concedes && !c.effect.concedes, c.unpacks(host) != nil:
		return forbidden
	case e.rank() < c.effect.rank(), c.planner.health[host.Index].Blocks():
		return lesserGain
	default:
		return onTarget
	}
}

// contest plays the scheduler's choice through, for one candidate at a time.
type contest struct {
	*candidate
	scorer *scheduling.Scorer
	// keys are the labels in which nodes of one kind agree.
	keys []string
	// rivals has an entry for each host, which is zero but for the entered ones.
	rivals  []rival
	entered []*cluster.Host
	scores  []int64
}

type rival struct {
	landing landing
	tainted bool
	// lead is the most by which the node, with no steering, beats the best one that helps.
	lead int64
}

func (r rival) threatens() bool { return r.landing >= noGain && r.lead >= 0 }

// loss is the worst node on which the move may be wasted. It is unopposed if its sample has no node that helps.
type loss struct {
	to        *cluster.Host
	landing   landing
	unopposed bool
	// often is true if the move may be wasted in too many samples, and costly if it may lose more than the eviction in one.
	often, costly bool
}

// A large cluster often has an unlucky sample. A move goes ahead if at worst it gains nothing, in one of so many.
const oneUnluckyIn = 8

// newContest ends the one before, whose memory it takes over.
func (c *candidate) newContest() *contest {
	p := c.planner
	if p.contest == nil {
		keys := slices.Concat([]string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelArchStable, corev1.LabelOSStable}, p.Policy.TopologyKeys)
		keys = slices.DeleteFunc(keys, func(key string) bool { return key == corev1.LabelHostname })
		kind := func(host *cluster.Host) string { return string(p.health[host.Index].Code) + " " + host.Spot }
		p.contest = &contest{scorer: p.cluster.NewScorer(keys, kind), keys: keys, rivals: make([]rival, len(p.Cluster.Hosts))}
	}
	t := p.contest
	for _, host := range t.entered {
		t.rivals[host.Index] = rival{}
	}
	t.candidate, t.entered = c, t.entered[:0]
	return t
}

func (t *contest) enter(sample scheduling.Sample) {
	for _, node := range sample {
		if t.rivals[node.Index].landing == unjudged {
			t.rivals[node.Index] = rival{landing: t.landingOn(node.Host), lead: math.MinInt64}
			t.entered = append(t.entered, node.Host)
		}
	}
}

// fullContest returns the nodes to taint, and how the move could be wasted in spite of them.
func (c *candidate) fullContest() (tainted []*cluster.Host, lost loss) {
	t, p, alike := c.newContest(), c.planner, c.partition()
	alike.Split(p.cluster.Level(nodeset.EachNode).Named(p.StuckTaints...))
	// Among alike nodes, the taints go to the best, and the next is the only other that can win.
	few := p.Policy.SteerLimit + 1
	if c.SoftTaints(c.targets[0]) > 0 {
		// A second taint on any node would change the scores of all.
		few = len(p.Cluster.Hosts)
	}
	for draws := range t.scorer.Draws(c.checks, alike, few) {
		taints, worst := t.play(draws, func(*cluster.Host) bool { return true })
		if worst.landing <= noGain && !worst.costly && !worst.often {
			tainted, lost = taints, loss{}
		} else if lost.to == nil {
			tainted, lost = taints, worst
		}
		// More samples would have to share the same taints. Should that help by chance, the move is only held.
		if lost.to != nil && !p.cluster.NoShortcuts {
			break
		}
	}
	return tainted, lost
}

// winsShortlist reports whether each stretch of a large cluster has a node that helps and beats
// the idlest of every other kind, wherever that is. Those stand for many, so they count as untainted.
func (c *candidate) winsShortlist() bool {
	t, layout := c.newContest(), c.subject.layout
	alike := c.planner.cluster.NewPartition()
	for _, level := range layout.levels[1:] {
		if !slices.Contains(t.keys, level.Key) {
			level.distinguish(alike, c.Source)
			if c.own != nil {
				c.own.distinguish(alike, c.Source)
			}
		}
	}
	var holders []*cluster.Host
	for node := range layout.levels[0].counts {
		holders = append(holders, layout.hosts[node])
	}
	var samples []scheduling.Sample
	for _, check := range c.checks {
		stretches, everywhere := t.scorer.For(check).Shortlist(holders, alike)
		if stretches == nil {
			return false
		}
		everywhere = slices.Concat(append(stretches, everywhere)...)
		t.enter(everywhere)
		everywhere = slices.DeleteFunc(everywhere, func(node scheduling.Rating) bool { return t.rivals[node.Index].landing < noGain })
		for _, stretch := range stretches {
			samples = append(samples, slices.Concat(stretch, everywhere))
		}
	}
	_, lost := t.play([]scheduling.Draw{{Samples: samples, Of: len(samples)}}, func(host *cluster.Host) bool {
		return layout.on(host) > 0 || t.rivals[host.Index].landing == onBadNode
	})
	return lost.to == nil
}

// play taints the worst nodes first: bad ones, those that would win, the source, then by replicas and by score.
func (t *contest) play(draws []scheduling.Draw, mayTaint func(*cluster.Host) bool) ([]*cluster.Host, loss) {
	var samples []scheduling.Sample
	for _, draw := range draws {
		samples = append(samples, draw.Samples...)
	}
	for _, sample := range samples {
		t.enter(sample)
	}
	if !t.steerable() {
		return nil, t.worstLoss(draws)
	}
	for _, host := range t.entered {
		t.rivals[host.Index].tainted = slices.Contains(t.planner.StuckTaints, host.Name)
	}
	for _, sample := range samples {
		best := t.score(sample)
		for i, node := range sample {
			r, lead := &t.rivals[node.Index], t.scores[i]-best
			// Where no node helps, a taint can only keep the replacement from harm.
			if best == unopposed && r.landing == noGain {
				lead += math.MinInt32
			}
			r.lead = max(r.lead, lead)
		}
	}
	hosts := slices.DeleteFunc(slices.Clone(t.entered), func(host *cluster.Host) bool {
		return t.rivals[host.Index].landing == onTarget || t.rivals[host.Index].tainted || !mayTaint(host) || t.shunned(host)
	})
	layout := t.subject.layout
	slices.SortFunc(hosts, func(a, b *cluster.Host) int {
		x, y := t.rivals[a.Index], t.rivals[b.Index]
		order := cmp.Or(trueFirst(x.landing == onBadNode, y.landing == onBadNode), trueFirst(x.threatens(), y.threatens()))
		if order == 0 && !x.threatens() {
			order = cmp.Or(trueFirst(a == t.Source, b == t.Source), layout.on(b)-layout.on(a))
		}
		return cmp.Or(order, cmp.Compare(y.lead, x.lead), a.Index-b.Index)
	})
	lesser := func(host *cluster.Host) bool { return t.rivals[host.Index].landing == lesserGain }
	tainted, lost := t.try(draws, hosts)
	if lost.to == nil || !slices.ContainsFunc(tainted, lesser) {
		return tainted, lost
	}
	// A lesser gain is better than none, and taints on such nodes may be what lets a worse one win.
	for _, host := range tainted {
		t.rivals[host.Index].tainted = false
	}
	return t.try(draws, slices.DeleteFunc(hosts, lesser))
}

func (t *contest) try(draws []scheduling.Draw, hosts []*cluster.Host) ([]*cluster.Host, loss) {
	hosts = hosts[:min(len(hosts), t.planner.Policy.SteerLimit)]
	for _, host := range hosts {
		t.rivals[host.Index].tainted = true
	}
	return hosts, t.worstLoss(draws)
}

// unopposed is lower than any score.
const unopposed = -1

// score fills in the scores, and returns the highest of a node that helps.
func (t *contest) score(sample scheduling.Sample) int64 {
	t.scores = sample.Scores(func(host *cluster.Host) bool { return t.rivals[host.Index].tainted }, t.scores)
	best := int64(unopposed)
	for i, node := range sample {
		if t.rivals[node.Index].landing < noGain {
			best = max(best, t.scores[i])
		}
	}
	return best
}

func (t *contest) worstLoss(draws []scheduling.Draw) (worst loss) {
	for _, draw := range draws {
		lost := 0
		for _, sample := range draw.Samples {
			if t.loses(sample, &worst) {
				lost++
			}
		}
		worst.often = worst.often || lost*oneUnluckyIn > draw.Of
	}
	return worst
}

// loses counts a tie as lost, since the scheduler breaks it by chance. It adds the winners to worst.
func (t *contest) loses(sample scheduling.Sample, worst *loss) (lost bool) {
	if len(sample) == 0 {
		return false
	}
	wasted := noGain
	if t.asked == state.Surge && t.strategy == state.Surge {
		wasted = forbidden
	}
	helpful := t.score(sample)
	best := slices.Max(t.scores)
	for i, node := range sample {
		if landing := t.rivals[node.Index].landing; t.scores[i] == best && landing >= wasted {
			lost, worst.costly = true, worst.costly || t.concession(node.Host) != "" || t.subject.layout.effect(t.Source, node.Host).harmed != nil
			if landing > worst.landing || landing == worst.landing && node.Index < worst.to.Index {
				worst.to, worst.landing, worst.unopposed = node.Host, landing, helpful == unopposed
			}
		}
	}
	return lost
}
