package whatif

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// This file holds what respread adds to a plain drain. The decisions are those of planner.Drain, which real drains ask too.

// Drainer is what empties the nodes.
type Drainer string

const (
	// WithKubectl is a plain drain, in which respread has no part.
	WithKubectl Drainer = "kubectl"
	// WithWebhook is a plain drain whose evictions pass through respread's webhook.
	WithWebhook Drainer = "webhook"
	// WithRespread is respread drain.
	WithRespread Drainer = "respread"
)

// Drainers lists them all.
func Drainers() []Drainer { return []Drainer{WithKubectl, WithWebhook, WithRespread} }

// treatment is what a drain does with a pod in one round.
type treatment int

const (
	evict treatment = iota
	surge
	// wait leaves the pod for a later round.
	wait
	// keep leaves the pod on its node, unless the moves of other pods clear the way.
	keep
)

// startDrainer needs the nodes to be cordoned.
func (s *simulation) startDrainer() {
	if s.drainer == WithKubectl {
		return
	}
	s.planner = planner.NewDrainOn(s.in, s.cluster)
	if s.drainer == WithWebhook {
		s.webhookGap = s.findWebhookGap()
	}
	if s.webhookGap.Blocks() {
		s.planner = nil
	}
}

// findWebhookGap returns why the webhook would admit evictions at once, for all or part of this drain.
func (s *simulation) findWebhookGap() reason.Why {
	if s.in.Journal.Suspended(s.in.Now) {
		return webhookAdmitsAll("respread is suspended")
	}
	hook := s.in.Cluster.EvictionWebhook
	if hook == nil || hook.Service == (cluster.Key{}) || !s.in.Cluster.Has(cluster.Services) {
		return reason.Why{}
	}
	pods, known := s.cluster.Backends(hook.Service)
	if !known {
		return reason.Why{}
	}
	answers := false
	for _, pod := range pods {
		// The leader lets its own pod go last, so one that surges stays for as long as it is needed.
		goesAtOnce := s.displaced[pod] != nil && !s.webhookWouldSurge(pod)
		if goesAtOnce && s.mayLead(pod) {
			return webhookAdmitsAll("respread's pod " + pod.Name + " may be the leader, and cannot surge")
		}
		if !goesAtOnce && s.serves(pod) {
			answers = true
		}
	}
	if !answers {
		return webhookAdmitsAll("respread would have no Ready pod")
	}
	return reason.Why{}
}

func (s *simulation) webhookWouldSurge(pod *cluster.Pod) bool {
	cost := s.in.EvictionCost(pod)
	return cost.LeavesShort && s.in.WebhookCovers(cost.Workload) && s.planner.WouldSurge(pod)
}

// mayLead is true of any pod once an earlier drain may have made the Lease change hands, and where the Leases are not known.
func (s *simulation) mayLead(pod *cluster.Pod) bool {
	return s.followsADrain || !s.in.Cluster.Has(cluster.Leases) || s.in.Cluster.Leads(pod, s.in.Now)
}

// chooseTreatments settles what this round does with each pod that is left.
func (s *simulation) chooseTreatments() {
	if s.planner == nil {
		return
	}
	// The planner books room by moving pods. The simulation then makes those moves itself, since a scheduler may choose otherwise.
	start := s.cluster.Checkpoint()
	defer s.cluster.Undo(start)
	defer s.planner.Finish()
	surging := map[*cluster.Workload]bool{}
	for _, d := range s.notEvicted {
		isGivenUp := d.treatment == keep && d.waitedInVain
		if isGivenUp || d.replacement == nil || !d.from.Ready {
			continue
		}
		d.steeredTo = nil
		if s.drainer == WithRespread {
			d.treatment = s.treatmentByRespread(d)
		} else {
			d.treatment = s.treatmentByWebhook(d, surging)
		}
	}
}

func (s *simulation) treatmentByRespread(d *displacedPod) treatment {
	step := s.plan(d)
	switch {
	case step.Action == planner.DrainMove:
		d.steeredTo = s.steeredTarget(step.Order)
		if step.Order.Strategy == state.Surge {
			return surge
		}
		return evict
	case step.Action == planner.DrainBlocked:
		d.keptBecause = whyKept(d, step.Why)
		return keep
	case step.Action == planner.DrainWait && !d.waitedInVain:
		return wait
	case step.Action == planner.DrainWait && isUnrest(step.Why.Code) && (step.LastAvailable || step.RestartsFail):
		d.keptBecause = whyKept(d, step.Why)
		return keep
	}
	return evict
}

// isUnrest reports whether a wait is for the pod's own workload to come to rest.
func isUnrest(code reason.Code) bool {
	return code == reason.Rollout || code == reason.Scaling || code == reason.Unavailable || code == reason.MoveInFlight
}

// treatmentByWebhook notes in surging the first workload of each group for which it starts a surge.
func (s *simulation) treatmentByWebhook(d *displacedPod, surging map[*cluster.Workload]bool) treatment {
	cost := s.in.EvictionCost(d.Pod)
	if d.waitedInVain || !cost.LeavesShort || !s.in.WebhookCovers(cost.Workload) {
		return evict
	}
	first := cost.Workload.Unit().First()
	if surging[first] {
		return wait
	}
	step := s.plan(d)
	if step.Action == planner.DrainWait && step.Why.Code == reason.QuotaExceeded {
		return wait
	}
	if step.Action != planner.DrainMove || step.Order.Strategy != state.Surge {
		return evict
	}
	surging[first] = true
	d.steeredTo = s.steeredTarget(step.Order)
	return surge
}

func (s *simulation) plan(d *displacedPod) planner.DrainStep {
	s.effort += checkEffort
	return s.planner.Foresee(d.Pod)
}

// steeredTarget returns where the order sends the replacement, or nil if it names no node.
func (s *simulation) steeredTarget(order *planner.Order) *cluster.Host {
	if len(order.Targets) == 0 {
		return nil
	}
	return s.in.Cluster.Host(order.Targets[0])
}

// startSurges has a replacement made for each pod that is to surge, and reports whether there was one.
func (s *simulation) startSurges() bool {
	var left []*displacedPod
	for _, d := range s.notEvicted {
		if d.treatment == surge {
			d.surging = true
			s.waiting = append(s.waiting, d)
		} else {
			left = append(left, d)
		}
	}
	started := len(left) < len(s.notEvicted)
	s.notEvicted = left
	return started
}

// endFailedSurges takes back each surge whose new pod got no node. respread drain then keeps the old pod, and the webhook's hold runs out.
func (s *simulation) endFailedSurges() {
	for _, d := range s.waiting {
		if !d.surging {
			continue
		}
		s.notEvicted = append(s.notEvicted, d)
		d.waitedInVain = true
		if s.drainer == WithRespread {
			d.treatment = keep
			d.keptBecause = whySurgeFails(d)
		}
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(d *displacedPod) bool { return d.surging })
	for _, d := range s.notEvicted {
		d.surging = false
	}
}

// stopWaiting is for a drain that makes no more progress. It reports whether any pod was waiting for something.
func (s *simulation) stopWaiting() bool {
	found := false
	for _, d := range s.notEvicted {
		if d.treatment == wait {
			d.waitedInVain = true
			found = true
		}
	}
	return found
}

// mayMoveLater reports whether a pod is left behind only while its workload is changing, and that change may well end.
func (s *simulation) mayMoveLater(d *displacedPod) bool {
	if s.planner == nil || d.workload == nil {
		return false
	}
	isStarting := func(pod *cluster.Pod) bool { return s.startup.starting[pod] }
	isFailing := func(pod *cluster.Pod) bool { return !isStarting(pod) && !s.in.Cluster.Health(pod).Serves() }
	if d.workload.Paused || slices.ContainsFunc(d.workload.Replicas, isFailing) {
		return false
	}
	if d.treatment == keep {
		return isUnrest(d.keptBecause.Code)
	}

	isAided := s.drainer == WithRespread || s.in.WebhookCovers(d.workload)
	isChanging := len(d.workload.Released) > 0 || slices.ContainsFunc(d.workload.Replicas, isStarting)
	isHeldByFloor := s.evictionObstacle(d) == reason.BudgetExhausted && d.budgets[0].Form() != cluster.BudgetVeto
	return isAided && isChanging && isHeldByFloor && d.workload.Kind.CanSurge
}
