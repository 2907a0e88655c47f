package rebalance

import (
	"github.com/respread/respread/rebalance/internal/scaledown"
	"github.com/respread/respread/state"
)

type (
	// ScaleForecast is what a scale-down would leave of a workload.
	ScaleForecast = scaledown.Forecast
	// PodPlace is where one of its pods is.
	PodPlace = scaledown.Place
)

// WhatIfScaled forecasts a scale-down of a workload, critical or not. It is an error if that has fewer pods already.
func (s *Snapshot) WhatIfScaled(policy Policy, workload state.Workload, replicas int) (ScaleForecast, error) {
	return scaledown.Ask(s.input(policy), workload, replicas)
}
