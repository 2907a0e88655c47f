package webhook

import (
	"fmt"
	"slices"
	"time"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

// answer is the decision on one eviction. Its zero value admits it.
type answer struct {
	holds bool
	why   string
}

func admit(why string) answer { return answer{why: why} }

// situation is all that the decision on one eviction depends on.
type situation struct {
	planner.Input
	// pod is the snapshot's record, and node may be newer than the snapshot.
	pod  *cluster.Pod
	node *cluster.Node
	// lease is respread's own, or nil if nobody holds it.
	lease *cluster.Lease
	// held is nil unless this eviction has been refused before.
	held        *state.HeldEviction
	longestHold time.Duration
}

// decide has no client and no clock. It asks the forecast last, since that alone takes time.
func (s situation) decide(surges *forecast) answer {
	if why := s.whyAdmitFromAnyNode(); why != "" {
		return admit(why)
	}
	switch {
	case s.node.InService():
		return admit("its node is in service")
	case s.node.HasLiveDrain(s.Now):
		return admit("`respread drain` is at work on its node")
	case s.held != nil:
		return s.holdUntil(s.held.Since.Add(s.longestHold))
	case !s.Journal.CanHoldMore():
		return admit("too many evictions are held")
	}
	if why := surges.whyNoSurge(s.pod); why != "" {
		return admit(why)
	}
	return s.holdUntil(s.Now.Add(s.longestHold))
}

// whyAdmitFromAnyNode returns "" if the answer depends on whether the pod's node is being drained.
func (s situation) whyAdmitFromAnyNode() string {
	cost := s.EvictionCost(s.pod)
	// A workload that is critical by its pods' marks does not look so while its only pod is released.
	isInHand := s.held != nil || s.Cluster.ReleasedFrom(s.pod) != nil
	switch {
	case !s.hasLeader():
		return "no leader takes held evictions"
	case s.Journal.Suspended(s.Now):
		return "respread is suspended"
	case !cost.LeavesShort:
		return "it costs no availability"
	case !isInHand && !s.Critical(cost.Workload):
		return "its workload is not critical"
	case s.held != nil && s.held.Outcome != "":
		return "the hold has ended as " + string(s.held.Outcome)
	case s.held != nil && s.holdIsOver():
		return "the hold has run out"
	default:
		return ""
	}
}

func (s situation) hasLeader() bool {
	if s.lease == nil || s.lease.Holder != s.Journal.WebhookLeader {
		return false
	}
	return s.Now.Before(s.lease.Renewed.Add(s.lease.Duration))
}

// holdIsOver also ends a hold that begins far in the future, since a wrong clock has timed that one.
func (s situation) holdIsOver() bool { return s.Now.Sub(s.held.Since).Abs() >= s.longestHold }

func (s situation) holdUntil(end time.Time) answer {
	const message = "respread is starting a replacement for pod %s first; try again, and the eviction is admitted in %s at the latest"
	return answer{holds: true, why: fmt.Sprintf(message, s.pod.Name, end.Sub(s.Now).Round(time.Second))}
}

// forecast says which pods of one snapshot can surge. They share a plan, so that room is counted for them all.
type forecast struct {
	in planner.Input
	// drain is nil until it is needed.
	drain *planner.Drain
	// surging has the workloads with a surge in flight, or in the plan.
	surging map[state.Workload]bool
	// answers keeps a second question about a pod from booking its room twice.
	answers map[*cluster.Pod]string
}

func newForecast(in planner.Input) *forecast {
	f := &forecast{in: in, surging: map[state.Workload]bool{}, answers: map[*cluster.Pod]string{}}
	for _, move := range in.Journal.MovesInFlight() {
		if move.Strategy == state.Surge {
			f.surging[move.Workload] = true
		}
	}
	return f
}

// whyNoSurge returns "" for a pod that can surge, now or once the surges before it are over.
func (f *forecast) whyNoSurge(pod *cluster.Pod) string {
	why, asked := f.answers[pod]
	if !asked {
		why = f.plan(pod)
		f.answers[pod] = why
	}
	return why
}

func (f *forecast) plan(pod *cluster.Pod) (whyNoSurge string) {
	if f.drain == nil {
		f.drain = planner.NewDrain(f.in, nil, f.in.Journal.MovesInFlight())
		f.drain.SkipRanking()
	}
	f.drain.Cordon(pod.Node)
	step := f.drain.Foresee(pod)
	switch {
	case step.Action == planner.DrainMove && step.Order.Strategy == state.Surge:
		f.surging[step.Workload] = true
		return ""
	case step.Action == planner.DrainMove:
		return "it can only be evicted" + state.NoSurgeNote(step.Order.NoSurge)
	case step.Action == planner.DrainWait && f.waitsForASurge(step):
		return ""
	default:
		return "it cannot surge: " + step.Why.Message
	}
}

func (f *forecast) waitsForASurge(step planner.DrainStep) bool {
	switch step.Why.Code {
	case reason.QuotaExceeded:
		// A drain waits for a quota only while another surge's extra pod may fill it.
		return true
	case reason.MoveInFlight:
		return slices.ContainsFunc(f.in.Cluster.Workload(step.Workload).MembersOfAnyVersion(), f.isSurging)
	default:
		return false
	}
}

func (f *forecast) isSurging(w *cluster.Workload) bool {
	return f.surging[w.Ref] || len(w.Released) > 0
}
