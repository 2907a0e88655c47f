package planner

import (
	"iter"
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// drain is the purpose of a move off a node that is cordoned or departing. The pod has to go
// in any case, so it demands no gain, and only asks where the workload ends most spread.
type drain struct{ pod cluster.Replica }

func (drain) name() state.Purpose { return state.ForDrain }

func (d drain) candidates(*planner, *app) iter.Seq[pick] {
	return slices.Values([]pick{{Replica: d.pod}})
}

func (drain) rate(move relocation) rating {
	r := rateByNeighbours(move)
	// A pod that tolerates the cordon could land on another node that is being drained.
	r.refused = !move.to.InService()
	return r
}

func (drain) motive(move relocation) fact.Motive { return fact.Drained{Node: move.from.Name} }

// DrainAction is what a drain should do with one pod.
type DrainAction string

// The actions.
const (
	// DrainMove means to carry out the step's Order, which is a surge or an eviction.
	DrainMove DrainAction = "move"
	// DrainAsKubectl means that respread adds nothing: evict the pod as kubectl drain would.
	DrainAsKubectl DrainAction = "as-kubectl"
	// DrainWait means that something is under way. Ask again when the cluster has changed.
	DrainWait DrainAction = "wait"
	// DrainBlocked means that the pod cannot go safely until somebody changes something.
	DrainBlocked DrainAction = "blocked"
)

// DrainStep is the decision on one pod.
type DrainStep struct {
	Action DrainAction
	// Workload is zero for a pod that belongs to none.
	Workload state.Workload
	// Order is set for DrainMove, and Why for the other actions.
	Order *Order
	Why   reason.Why
	// LastAvailable is true if an eviction would leave the workload with no available replica.
	LastAvailable bool
	// RestartsFail is true if the workload's last new pod never became Ready. A caller that tires of waiting must then not evict.
	RestartsFail bool
}

// Drain plans the moves of many pods on one simulated cluster, so that each finds the room that the others have left.
type Drain struct {
	planner  *planner
	cordoned []*cluster.Host
}

// NewDrain takes the named nodes as cordoned, whether or not they are yet. It keeps room for
// the moves in flight, and plans no other move of their workloads.
func NewDrain(in Input, nodes []string, inFlight []state.Move) *Drain {
	d := NewDrainOn(in, in.simulatedCluster())
	for _, node := range nodes {
		d.Cordon(node)
	}
	for _, move := range inFlight {
		d.planner.allowFor(move)
	}
	return d
}

// NewDrainOn plans on a forecast's own cluster, in which the nodes are cordoned already. Plan moves pods in it.
func NewDrainOn(in Input, simulated *scheduling.Cluster) *Drain {
	// The nodes that an upgrade adds are meant to be used at once.
	in.Policy.Settle = 0
	p := newPlannerOn(in, simulated)
	p.underWay = newUnderWay()
	return &Drain{planner: p}
}

// Cordon adds a node to those that NewDrain was given. It is not for a Drain from NewDrainOn.
func (d *Drain) Cordon(node string) {
	p := d.planner
	host := p.Cluster.Host(node)
	if host == nil || p.cluster.Closed(host) {
		return
	}
	d.cordoned = append(d.cordoned, host)
	p.cluster.Cordon(d.cordoned)
	p.judgeNode(host)
}

// SkipRanking is for a caller that asks whether pods can move, and not where to. Of many wanted nodes, a pod then gets the least loaded.
func (d *Drain) SkipRanking() { d.planner.skipsRanking = true }

// Plan decides on one pod of the snapshot. If the pod is to go, later calls take its move as in flight.
func (d *Drain) Plan(pod *cluster.Pod) DrainStep { return d.plan(pod, (*candidate).order) }

// Foresee is Plan for a caller that starts no move. It leaves the steering out of the order, which halves the work.
func (d *Drain) Foresee(pod *cluster.Pod) DrainStep { return d.plan(pod, (*candidate).unsteeredOrder) }

func (d *Drain) plan(pod *cluster.Pod, orderOf func(*candidate) *Order) DrainStep {
	p := d.planner
	if from := p.Cluster.ReleasedFrom(pod); from != nil && !pod.Terminating {
		return DrainStep{Action: DrainWait, Workload: from.Ref, Why: fact.SurgeInFlight{Pod: pod.Key}.Why()}
	}
	victim, found := p.replicaOf(pod)
	if !found {
		return DrainStep{Action: DrainAsKubectl, Why: fact.NoReplica{Pod: pod.Name}.Why()}
	}
	owner := victim.Workload
	step := DrainStep{
		Workload:      owner.Ref,
		LastAvailable: p.EvictionCost(pod).TakesLast,
		RestartsFail:  p.FailedStart(owner) != nil,
	}
	a := p.newApp(owner)

	// A pod that does not serve costs nothing, and to wait for it could take for ever.
	if !p.Cluster.Health(pod).Serves() {
		step.Action, step.Why = DrainAsKubectl, p.unavailable(owner, pod).Why()
		p.planUnaided(a, victim)
		return step
	}
	decided := p.choose(a, drain{victim})
	if decided.move != nil {
		step.Action, step.Order = DrainMove, orderOf(decided.move)
		p.start(decided.move)
		return step
	}
	step.Action, step.Why = actionFor(decided.obstacle), decided.obstacle.Why()
	if step.Action == DrainAsKubectl {
		p.planUnaided(a, victim)
	}
	return step
}

// Finish takes the moves that were planned so far as done, so that a forecast can go on to each workload's next pod.
func (d *Drain) Finish() {
	d.planner.underWay = newUnderWay()
	d.planner.cluster.EndSurges()
}

// planUnaided keeps room for the replacement of a pod that is evicted as kubectl would.
func (p *planner) planUnaided(a *app, victim cluster.Replica) {
	c := p.newCandidate(a, drain{victim}, pick{Replica: victim})
	c.evict("")
	c.searchAnyNode()
	p.start(c)
}

// actionFor says what a drain makes of an obstacle. One that it does not know blocks it.
func actionFor(obstacle fact.Obstacle) DrainAction {
	switch f := obstacle.(type) {
	case fact.WithoutSurge:
		return actionFor(f.Obstacle)
	case fact.ClaimsAreDeleted, fact.SpareClaim:
		return DrainAsKubectl
	case fact.QuotaHeldBySurge:
		return DrainWait
	case fact.BudgetAllowsNone:
		if !f.Lasting {
			return DrainWait
		}
	}
	code := obstacle.Why().Code
	if code.IsInProgress() {
		return DrainWait
	}
	switch code {
	case reason.Excluded, reason.OptedOut, reason.UnknownController, reason.UnreadableController,
		reason.RestartsOthers, reason.OtherRevision, reason.OnDelete:
		return DrainAsKubectl
	default:
		return DrainBlocked
	}
}
