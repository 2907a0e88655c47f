package whatif

import (
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/reason"
)

// report sorts what happened into a forecast. Call it before the cluster changes again.
func (s *simulation) report() *Forecast {
	f := &Forecast{}
	if s.controlPlaneFault.exists() {
		why := s.controlPlaneFault.why()
		f.Down = append(f.Down, Outage{Problem: Problem{Reason: why.Code, Message: why.Message}})
	}
	for _, count := range s.watchedInOrder {
		if count.goesDown() {
			f.addOutage(s.outageOf(count))
		}
	}

	blocked := map[*displacedPod]bool{}
	for _, d := range s.notEvicted {
		blocked[d] = true
		s.reportLeftBehind(f, d)
	}
	for _, d := range s.displacedInOrder {
		if d.Terminating {
			continue
		}
		f.Lost = s.appendProblem(f.Lost, d.Pod, s.whatIsLost(d))
		if s.isReplaced(d) && !blocked[d] {
			f.Pending = s.appendProblem(f.Pending, d.Pod, s.whyPending(d))
			f.Unknown = s.appendProblem(f.Unknown, d.Pod, s.whyUnsure(d))
			f.Warnings = s.appendProblem(f.Warnings, d.Pod, s.warning(d))
		}
	}
	for _, pod := range s.startingPods() {
		f.Warnings = s.appendProblem(f.Warnings, pod, whyJudgedAsStarted(pod))
	}
	if s.webhookGap.Blocks() {
		f.Warnings = append(f.Warnings, Problem{Reason: s.webhookGap.Code, Message: s.webhookGap.Message})
	}
	f.Unknown = append(f.Unknown, s.gapsInInput()...)
	if s.event == Lose {
		s.reportStuck(f)
	}
	return f
}

// reportLeftBehind is for a pod that is still on its node when the drain can do no more.
func (s *simulation) reportLeftBehind(f *Forecast, d *displacedPod) {
	why := s.whyBlocked(d)
	switch {
	case d.treatment == keep && isLackOfPlace(why.Code):
		f.Pending = s.appendProblem(f.Pending, d.Pod, why)
	case s.mayMoveLater(d):
		f.Unknown = s.appendProblem(f.Unknown, d.Pod, unlessItMovesLater(why))
	default:
		f.Blocked = s.appendProblem(f.Blocked, d.Pod, why)
	}
}

// isLackOfPlace reports whether respread drain keeps a pod because its replacement would not be created or get a node.
func isLackOfPlace(code reason.Code) bool {
	switch code {
	case reason.BudgetExhausted, reason.BudgetOverlap, reason.StartFailed, reason.UnknownStrategy, reason.SurgeNotPermitted:
		return false
	default:
		return !isUnrest(code)
	}
}

// reportOutagesBeyond adds the outages that only this simulation has. A drain waits
// for a budget, but nothing makes it wait for a pod that is still starting.
func (s *simulation) reportOutagesBeyond(likely *simulation, f *Forecast) {
	for _, count := range s.watchedInOrder {
		if count.goesDown() && !likely.takesDown(count.podSet) {
			f.addOutage(s.outageOf(count))
		}
	}
}

// reportStuck says what would become of each stuck pod once its node is given up.
func (s *simulation) reportStuck(f *Forecast) {
	start := s.cluster.Checkpoint()
	s.cluster.Cordon(s.hosts)
	for _, d := range s.displacedInOrder {
		if d.stuck == notStuck || !s.isReplaced(d) {
			continue
		}
		s.cluster.Remove(d.Pod)
		host := s.chooseNode(d)
		if host == nil && !d.replacement.Unpredictable().Blocks() {
			f.Pending = s.appendProblem(f.Pending, d.Pod, s.whyPendingOnceGivenUp(d))
			continue
		}
		if host != nil {
			s.cluster.Move(d.replacement, host)
		}
		f.Warnings = s.appendProblem(f.Warnings, d.Pod, whyStuck(d))
	}
	s.cluster.Kill(s.hosts)
	s.cluster.Undo(start)
}

// worseThan finds something that goes wrong in this course and not in the likely one.
func (s *simulation) worseThan(likely *simulation) (problem Problem, found bool) {
	for _, d := range s.displacedInOrder {
		why := s.whyPending(d)
		if why.Blocks() {
			return s.problem(d.Pod, inAnotherCourse(why)), true
		}
	}
	if len(s.notEvicted) > 0 {
		d := s.notEvicted[0]
		return s.problem(d.Pod, inAnotherCourse(s.whyBlocked(d))), true
	}
	for _, count := range s.watchedInOrder {
		if count.goesDown() && !likely.takesDown(count.podSet) {
			return s.problem(count.first, inAnotherCourse(count.why())), true
		}
	}
	return Problem{}, false
}

func (s *simulation) outageOf(count *servingCount) Outage {
	recovery := s.recoveryOf(count)
	why := count.why()
	return Outage{
		Problem:      Problem{Workload: s.refOf(count.first), Reason: why.Code, Message: why.Message + recovery.phrase()},
		ComesBack:    recovery.happens,
		AfterSeconds: recovery.afterSeconds,
	}
}

// appendProblem leaves the list as it is for the zero Why.
func (s *simulator) appendProblem(list []Problem, pod *cluster.Pod, why reason.Why) []Problem {
	if !why.Blocks() {
		return list
	}
	return append(list, s.problem(pod, why))
}

func (s *simulator) problem(pod *cluster.Pod, why reason.Why) Problem {
	return Problem{Workload: s.refOf(pod), Pod: pod.Name, Reason: why.Code, Message: why.Message}
}
