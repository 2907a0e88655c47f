package rebalance

import "github.com/respread/respread/rebalance/internal/whatif"

type (
	// Question says what happens to which nodes.
	Question = whatif.Question
	// Event is what happens to the nodes.
	Event = whatif.Event
	// Drainer is what empties the nodes in a drain.
	Drainer = whatif.Drainer
	// Forecast is the answer to a Question.
	Forecast = whatif.Forecast
	// Problem is one thing that a Forecast found.
	Problem = whatif.Problem
	// Outage is a time in which a workload does not serve.
	Outage = whatif.Outage
	// Trial is the verdict on one node or zone.
	Trial = whatif.Trial
)

const (
	// Drain cordons the nodes and evicts their pods, as kubectl drain does.
	Drain = whatif.Drain
	// Lose has the nodes stop answering, all at once.
	Lose = whatif.Lose

	// WithKubectl is a plain drain.
	WithKubectl = whatif.WithKubectl
	// WithWebhook is a plain drain whose evictions pass through respread's webhook.
	WithWebhook = whatif.WithWebhook
	// WithRespread is respread drain.
	WithRespread = whatif.WithRespread
)

// WhatIf forecasts an event for every pod, critical or not. It is an error if a target matches no node.
func (s *Snapshot) WhatIf(policy Policy, question Question) (Forecast, error) {
	return whatif.Ask(s.input(policy), question)
}
