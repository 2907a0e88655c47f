package whatif

import (
	"cmp"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/scheduling"
	"github.com/respread/respread/rebalance/internal/words"
	"github.com/respread/respread/rebalance/reason"
)

// report words what happened. Call it before the cluster changes again.
func (p *play) report() *Forecast {
	f := &Forecast{}
	for _, d := range p.watched {
		if d.fails() && len(d.webhooks) > 0 {
			f.Webhooks = append(f.Webhooks, p.outage(d))
		} else if d.fails() {
			f.Down = append(f.Down, p.outage(d))
		}
	}
	note := func(list *[]Problem, e *evacuee, why reason.Why) {
		if why.Blocks() {
			*list = append(*list, p.problem(e.Pod, why))
		}
	}
	blocked := map[*evacuee]bool{}
	for _, e := range p.staying {
		blocked[e] = true
		note(&f.Blocked, e, p.whyBlocked(e))
	}
	for _, e := range p.evacuees {
		if e.Terminating {
			continue
		}
		note(&f.Lost, e, p.whatIsLost(e))
		if e.next != nil && !blocked[e] {
			note(&f.Pending, e, p.whyPending(e))
			note(&f.Unknown, e, p.doubt(e))
			note(&f.Warnings, e, p.warning(e))
		}
	}
	// A dump has no trace of a kind of which the cluster has none. Every cluster has
	// ServiceAccounts, so with them it is taken for one of all kinds.
	if !p.Has(cluster.Budgets) && !p.Has(cluster.ServiceAccounts) {
		f.Unknown = append(f.Unknown, Problem{Reason: missingFromDump, Message: "the dump is partial: it has no PodDisruptionBudgets, and may lack pods too"})
	}
	if p.event == Lose {
		p.reportStuck(f)
	}
	return f
}

// worseThan returns something that goes wrong in this course and not in the likely one, or nil.
func (p *play) worseThan(likely *play) *Problem {
	risk := func(pod *cluster.Pod, why reason.Why) *Problem {
		return new(p.problem(pod, schedulerDecides.Because("in another order, or if the scheduler picks other nodes, %s", why.Message)))
	}
	for _, e := range p.evacuees {
		if why := p.whyPending(e); why.Blocks() {
			return risk(e.Pod, why)
		}
	}
	if len(p.staying) > 0 {
		return risk(p.staying[0].Pod, p.whyBlocked(p.staying[0]))
	}
	for _, d := range p.watched {
		if other := likely.dips[d.duty]; d.fails() && (other == nil || !other.fails()) {
			return risk(d.first, d.why())
		}
	}
	return nil
}

func (p *play) problem(pod *cluster.Pod, why reason.Why) Problem {
	return Problem{Workload: p.refOf(pod), Pod: pod.Name, Reason: why.Code, Message: why.Message}
}

// whyPending is zero for a pod that has no replacement to wait for, and for one whose place cannot be foreseen.
func (p *play) whyPending(e *evacuee) reason.Why {
	if e.next == nil || e.stuck != "" {
		return reason.Why{}
	}
	var why reason.Why
	switch host := p.HostOf(e.Pod); {
	case host == nil:
		if why = p.whyNotCreated(e); !why.Blocks() && !e.next.Unpredictable().Blocks() {
			why = p.whyStillNoNode(e)
		}
	case e.trap.Blocks():
		why = e.trap.Code.Because("lands on node %s and cannot run there: %s", host.Name, e.trap.Message)
	case len(e.victims) > 0:
		why = preempts.Because("fits only by preempting %s on node %s, such as %s", words.Plural(len(e.victims), "pod"), host.Name, e.victims[0])
	}
	if why.Blocks() {
		why.Message = "the replacement of pod " + e.Name + " " + why.Message
	}
	return why
}

func (p *play) whatIsLost(e *evacuee) reason.Why {
	switch {
	case e.workload == nil && e.Owner.Kind == "":
		return notRecreated.Because("pod %s has no controller, so nothing recreates it", e.Name)
	case e.workload == nil:
		return notRecreated.Because("the %s that owned pod %s is gone, so nothing recreates it", e.Owner.Kind, e.Name)
	case e.next == nil:
		return reason.Why{}
	}
	volume := e.next.ScratchData()
	if e.workload.FreshClaims && len(e.Claims) > 0 {
		volume = "PersistentVolumeClaim " + e.Claims[0] + ", which is deleted with it,"
	}
	if p.Dead(e.from) {
		volume = cmp.Or(volume, e.next.HostData(), e.next.LocalVolume())
	} else if p.HostOf(e.Pod) != e.from {
		volume = cmp.Or(volume, e.next.HostData())
	}
	if volume == "" || p.in.Movable(e.workload, e.Pod) {
		return reason.Why{}
	}
	return localData.Because("pod %s loses what it has written to %s on node %s", e.Name, volume, e.from.Name)
}

const ifItDoes = "; if it does, set " + mark.MovableKey + `: "true" or use --movable-selector`

// doubt returns why the replacement on paper may not be the real one.
func (p *play) doubt(e *evacuee) reason.Why {
	movable, restarts := p.in.Movable(e.workload, e.Pod), p.MarksOf(e.workload, e.Pod).RestartsOthers
	switch refusal := e.next.Refusal(scheduling.Gone); {
	case len(e.Claims) > 0 && (p.Claims == nil || p.Volumes == nil):
		return missingFromDump.Because("the dump lacks the PersistentVolumeClaims or PersistentVolumes of pod %s", e.Name)
	case restarts != "":
		return reason.RestartsOthers.Because("pod %s has the label %s, so the other pods of its group restart too", e.Name, restarts)
	case e.workload.Unknown && !movable:
		return reason.UnknownController.Because("respread cannot tell whether a %s recreates pod %s%s", e.workload.Ref.Kind, e.Name, ifItDoes)
	case e.workload.OnDelete && !movable:
		return reason.OnDelete.Because("its update strategy is OnDelete, so the replacement of pod %s may not become Ready by itself%s", e.Name, ifItDoes)
	case refusal.Code == reason.Unpredictable:
		return refusal
	}
	return cmp.Or(e.next.Unpredictable(), e.next.OtherRevision())
}

func (p *play) warning(e *evacuee) reason.Why {
	switch {
	case e.mayReturn:
		return mayReturn.Because("nothing keeps the replacement of pod %s off node %s, so it may land there again", e.Name, e.from.Name)
	case e.Owner.IsJob():
		return jobInterrupted.Because("pod %s starts its work again, unless its Job has reached its backoffLimit", e.Name)
	}
	return reason.Why{}
}
