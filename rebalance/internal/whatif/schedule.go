package whatif

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/scheduling/nodeset"
	"github.com/respread/respread/rebalance/reason"
)

// profile is a way in which a scheduler may choose among the nodes that fit.
type profile struct {
	// sample is how many of them it compares.
	sample int
	// loadOnly leaves out the pod's preferences and the spreading of its siblings.
	loadOnly bool
}

// fullSample is how many the default scheduler compares, at the least, in a large cluster.
const fullSample = 100

// profiles has the default scheduler's first. The others stand for what is not known of it: its scores and its configuration.
var profiles = []profile{{sample: fullSample}, {sample: 1}, {sample: fullSample, loadOnly: true}, {sample: 2}}

func (c course) profile() profile { return profiles[c.seed%len(profiles)] }

// checkEffort is about what it costs to prepare a check, in checks of a node.
const checkEffort = 30

// schedule places the waiting replacements until no more can be placed.
func (s *simulation) schedule() {
	for s.placeSome() {
		continue
	}
}

// placeSome tries each waiting replacement once, the highest priority first, and reports whether any got a node.
func (s *simulation) placeSome() bool {
	queue := s.waiting
	s.waiting = nil
	s.shuffle(queue)
	// Priority orders only the pods that wait at the same moment, which in another course may be none.
	if s.random == nil || s.halfTheTime() {
		slices.SortStableFunc(queue, func(a, b *displacedPod) int { return cmp.Compare(b.Priority, a.Priority) })
	}
	placed := false
	hopeless := map[replacementKey]bool{}
	for _, d := range queue {
		key := replacementKeyOf(d.Pod)
		if !hopeless[key] && s.place(d) {
			placed = true
			continue
		}
		s.waiting = append(s.waiting, d)
		// Its siblings would fail in the same way, unless their volumes or ordinals set them apart.
		hopeless[key] = len(d.Claims) == 0 && !d.workload.InOrder && !d.surging
	}
	return placed
}

// place reports whether the replacement got a node.
func (s *simulation) place(d *displacedPod) bool {
	if !s.isReplaced(d) || s.unreadyPredecessor(d) != nil || certainRefusal(d).Blocks() {
		return false
	}
	host := s.chooseNode(d)
	if host == nil && d.Priority > s.lowestPriority {
		host = s.preemptFor(d)
	}
	if host == nil {
		return false
	}
	cannotRun := d.replacement.StartFailure(host).Why()
	if d.surging && cannotRun.Blocks() {
		return false
	}
	s.cluster.Move(d.replacement, host)
	d.cannotRun = cannotRun
	if d.surging {
		// The old pod has served until now, so its budgets never missed it.
		d.surging = false
		return true
	}
	if s.cluster.Dead(d.from) && d.replacement.Unshared() != "" {
		d.stuck = volumeStaysAttached
	}
	if s.serves(d.Pod) {
		s.countAway(d, -1)
	}
	return true
}

// certainRefusal returns why the API server would not create the replacement. It is zero where that is only possible.
func certainRefusal(d *displacedPod) reason.Why {
	refusal := d.replacement.Refusal(d.moment())
	if refusal.Code == reason.Unpredictable {
		return reason.Why{}
	}
	return refusal
}

// chooseNode returns the one that the scheduler picks without preemption, or nil.
func (s *simulation) chooseNode(d *displacedPod) *cluster.Host {
	// A pod that names its node passes the scheduler by, and with it the cordon.
	if d.replacement.Pod.Spec.NodeName == d.from.Name && s.event == Drain {
		d.mayReturn = true
		return d.from
	}
	check := d.replacement.At(d.moment())
	if s.cluster.Closed(d.from) && check.Node(d.from).Fits() {
		d.mayReturn = true
	}
	fitting := s.sampleFitting(check)
	if len(fitting) < fullSample {
		s.fewChoices = true
	}
	if len(fitting) == 0 {
		return nil
	}
	// Steering can fail, so only the likely course counts on it.
	if s.random == nil && d.steeredTo != nil && check.Node(d.steeredTo).Fits() {
		return d.steeredTo
	}
	return s.likeliest(check, fitting)
}

// sampleFitting returns as many nodes that fit as the scheduler would compare.
func (s *simulation) sampleFitting(check *scheduling.Check) []*cluster.Host {
	nodes, sample := len(s.in.Cluster.Hosts), s.profile().sample
	if s.random != nil {
		s.cursor = s.random.IntN(nodes)
	}
	s.effort += checkEffort
	fitting := make([]*cluster.Host, 0, min(sample, nodes))
	for host := range s.search(check.MayFit()) {
		if s.isUp(host) && check.Node(host).Fits() {
			fitting = append(fitting, host)
		}
		if len(fitting) == sample {
			break
		}
	}
	return fitting
}

// search goes round some of the nodes once, from where the last search has stopped, as the scheduler does.
func (s *simulation) search(nodes nodeset.Set) iter.Seq[*cluster.Host] {
	all := len(s.searchOrder)
	// Most of a large cluster need not be walked for a few of its nodes. Any place will do to start at.
	if all > fullSample && nodes.Len() < fullSample {
		s.effort += all
		return nodes.From(s.cursor)
	}
	return func(yield func(*cluster.Host) bool) {
		for range all {
			s.cursor = (s.cursor + 1) % all
			s.effort++
			host := s.searchOrder[s.cursor]
			if nodes.Has(host) && !yield(host) {
				return
			}
		}
	}
}

// searchOrder is the order in which a search tries the nodes. In a large cluster it stops early, and in the
// order of names it would only ever find the nodes that are drained next. The scheduler looks at many more.
func searchOrder(hosts []*cluster.Host) []*cluster.Host {
	order := slices.Clone(hosts)
	if len(order) > fullSample {
		rand.New(rand.NewPCG(0, 0)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	return order
}

// likeliest returns the node with the highest of the default scheduler's scores.
func (s *simulation) likeliest(check *scheduling.Check, hosts []*cluster.Host) *cluster.Host {
	if len(hosts) == 1 || s.profile().loadOnly {
		return slices.MinFunc(hosts, func(a, b *cluster.Host) int { return cmp.Compare(s.cluster.Load(a), s.cluster.Load(b)) })
	}
	sample := s.cluster.NoNodes()
	for _, host := range hosts {
		sample.Add(host)
	}
	return check.Scores(sample).Best(sample, 1)[0]
}
