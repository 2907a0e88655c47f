package whatif

import (
	"slices"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/words"
	"github.com/respread/respread/rebalance/reason"
)

// drain evicts all that the budgets allow, lets the replacements start, and goes on so until nothing more can be evicted.
func (p *play) drain(pods []*cluster.Pod) {
	p.Cordon(p.hosts)
	for _, pod := range pods {
		switch {
		case !pod.Terminating:
		case p.HostOf(pod).Ready:
			p.Remove(pod)
		case !pod.Owner.BindsToNode():
			// A drain waits for it, and no kubelet ends it.
			p.evacuee(pod)
		}
	}
	p.staying = slices.Clone(p.evacuees)
	p.shuffle(p.staying)
	for p.evictSome() {
		p.schedule()
	}
}

// evictSome reports whether any pod could be evicted.
func (p *play) evictSome() bool {
	most := len(p.staying)
	// The scheduler can be quicker than the evictions.
	if p.chance != nil && p.chance.IntN(2) == 0 {
		most = 1 + p.chance.IntN(max(1, most))
	}
	var evicted []*cluster.Pod
	p.staying = slices.DeleteFunc(p.staying, func(e *evacuee) bool {
		if len(evicted) == most || p.obstacle(e) != "" {
			return false
		}
		p.remove(e)
		evicted = append(evicted, e.Pod)
		return true
	})
	p.measure(evicted)
	return len(evicted) > 0
}

// obstacle returns what keeps a drain from being rid of a pod now. It follows the Eviction API.
func (p *play) obstacle(e *evacuee) reason.Code {
	switch {
	case !e.from.Ready:
		return reason.NotReady
	case e.Starting || len(e.budgets) == 0:
		return ""
	case len(e.budgets) > 1:
		return reason.BudgetOverlap
	}
	budget := e.budgets[0]
	spent := p.spentOf(budget)
	if !e.Ready && (budget.EvictsUnready || budget.Healthy-spent >= budget.DesiredHealthy && budget.DesiredHealthy > 0) {
		return ""
	}
	switch {
	case budget.Stale:
		return reason.BudgetStale
	case budget.Allowed <= spent:
		return reason.BudgetExhausted
	}
	return ""
}

func (p *play) spentOf(budget *cluster.Budget) int { return p.world.spent[budget] + p.spent[budget] }

// whyBlocked words the obstacle of a pod that is left on its node.
func (p *play) whyBlocked(e *evacuee) reason.Why {
	code := p.obstacle(e)
	switch code {
	case reason.NotReady:
		return code.Because("node %s is not Ready, so pod %s would never finish terminating", e.from.Name, e.Name)
	case reason.BudgetOverlap:
		return code.Because("PodDisruptionBudgets %s and %s both select pod %s, so it can never be evicted", e.budgets[0].Name, e.budgets[1].Name, e.Name)
	case reason.BudgetStale:
		return code.Because("pod %s cannot be evicted while the status of PodDisruptionBudget %s is older than its spec", e.Name, e.budgets[0].Name)
	}
	budget := e.budgets[0]
	if spent := p.spentOf(budget); spent > 0 {
		return code.Because("pod %s cannot be evicted: PodDisruptionBudget %s is used up by %s that did not come back", e.Name, budget.Name, words.Plural(spent, "pod"))
	}
	return code.Because("pod %s cannot be evicted: PodDisruptionBudget %s allows no disruption, with %d healthy and %d needed", e.Name, budget.Name, budget.Healthy, budget.DesiredHealthy)
}
