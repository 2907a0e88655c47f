package whatif

import (
	"math/rand/v2"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
)

// play is one course that the event can take.
type play struct {
	*world
	hosts []*cluster.Host
	// chance is nil in the likely course, in which pods go by name and the scheduler follows its preferences.
	chance *rand.Rand
	style  style

	evacuees []*evacuee
	byPod    map[*cluster.Pod]*evacuee
	// staying are not evicted yet, and waiting are gone and have no replacement on a node.
	staying, waiting []*evacuee
	// spent counts each budget's healthy pods that are away.
	spent map[*cluster.Budget]int
	// dips has the duties of all pods that were touched, and watched the same in a fixed order.
	dips    map[*duty]*dip
	watched []*dip

	// delays is what taintDelays returns, for a loss.
	delays map[string]int
	// noNode holds the answers of whyStillNoNode.
	noNode map[siblings]reason.Why

	// cursor is where the next search for a node starts, and effort counts the checks of a node so far.
	cursor, effort int
	// tight is true if some replacement had few nodes to choose from.
	tight bool
}

// play lets the event happen to some nodes, and leaves the cluster as it is then. Course 0 is the likely one.
func (w *world) play(hosts []*cluster.Host, course int) *play {
	p := &play{
		world: w, hosts: hosts, style: styles[course%len(styles)], cursor: hosts[0].Index,
		byPod: map[*cluster.Pod]*evacuee{}, spent: map[*cluster.Budget]int{}, dips: map[*duty]*dip{}, noNode: map[siblings]reason.Why{},
	}
	if course > 0 {
		p.chance = rand.New(rand.NewPCG(uint64(course), 0))
	}
	w.Reopen()
	var pods []*cluster.Pod
	for _, host := range hosts {
		pods = append(pods, w.PodsOn(host)...)
	}
	slices.SortFunc(pods, func(a, b *cluster.Pod) int { return a.Compare(b.Key) })
	for _, pod := range pods {
		p.watch(pod)
		if !pod.Terminating && !pod.Owner.BindsToNode() {
			p.evacuee(pod)
		}
	}
	if w.event == Drain {
		p.drain(pods)
	} else {
		p.lose(pods)
	}
	return p
}

// remove takes a pod off its node, and has its controller make another.
func (p *play) remove(e *evacuee) {
	if p.serves(e.Pod) {
		p.charge(e, 1)
	}
	p.Remove(e.Pod)
	if e.next != nil && e.stuck == "" {
		p.waiting = append(p.waiting, e)
	}
}

func (p *play) charge(e *evacuee, pods int) {
	for _, budget := range e.budgets {
		p.spent[budget] += pods
	}
}

// serves is Serves, but for replacements that have a node and cannot run there.
func (p *play) serves(pod *cluster.Pod) bool {
	e := p.byPod[pod]
	return p.Serves(pod) && (e == nil || e.stuck == "" && !e.trap.Blocks())
}

func (p *play) shuffle(list []*evacuee) {
	if p.chance != nil {
		p.chance.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	}
}
