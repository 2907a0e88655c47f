package planner

import (
	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner/fact"
	"github.com/respread/respread/rebalance/reason"
	"github.com/respread/respread/state"
)

func (c *candidate) budgets() []*cluster.Budget {
	return c.planner.Cluster.Namespaces[c.Victim.Namespace].BudgetsOf(c.Victim.Labels.Set)
}

func (c *candidate) budget() fact.Obstacle {
	budgets := c.budgets()
	if len(budgets) == 0 {
		return nil
	}
	budget := budgets[0]
	planned := c.planner.underWay.disruptions[budget.Key]
	healthyChange := -planned
	if c.surgeCountsFor(budget) {
		healthyChange++
	}
	switch cluster.EvictionRefusal(c.Victim, budgets, healthyChange) {
	case reason.BudgetOverlap:
		return fact.TwoBudgets{First: budget.Name, Second: budgets[1].Name, Pod: c.Victim.Name}
	case reason.BudgetExhausted:
		allHealthy := planned == 0 && budget.Healthy >= budget.Expected
		return fact.BudgetAllowsNone{
			Budget:  budget.Name,
			Healthy: budget.Healthy - planned,
			Needed:  budget.DesiredHealthy,
			Lasting: allHealthy || budget.Form() == cluster.BudgetVeto,
		}
	default:
		// A stale status soon passes, so staleBudget reports it only after the other guards.
		return nil
	}
}

// surgeCountsFor reports whether the extra healthy pod of a surge may make room in a budget. One that allows
// no eviction can be its owner's way of saying no. So the surge must have been asked for by name, or else
// be for a drain, which takes only maxUnavailable: 0 to mean that.
func (c *candidate) surgeCountsFor(budget *cluster.Budget) bool {
	if c.strategy != state.Surge {
		return false
	}
	return c.asked == state.Surge || c.mustLeave() && budget.Form() != cluster.BudgetVeto
}

func (c *candidate) staleBudget() fact.Obstacle {
	for _, budget := range c.budgets() {
		if budget.Stale {
			return fact.StaleBudget{Budget: budget.Name}
		}
	}
	return nil
}
