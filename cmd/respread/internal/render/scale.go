package render

import (
	"slices"
	"strconv"

	"github.com/respread/respread/rebalance"
)

// ScaleForecast writes the verdict on a scale-down, and the layout that it would leave.
func (p *Printer) ScaleForecast(f rebalance.ScaleForecast, notes []string) {
	switch {
	case f.Safe:
		p.Styled(Green, "Safe to scale %s from %d to %d: the pods that are left are as well spread as they can be.", f.Workload, f.From, f.Replicas)
	case f.OrderIsFixed:
		p.Styled(Red, "Not safe to scale %s from %d to %d: other pods would be better spread.", f.Workload, f.From, f.Replicas)
	default:
		p.Styled(Red, "Not safe to scale %s from %d to %d: the order is not fixed, and may lose the spread.", f.Workload, f.From, f.Replicas)
	}
	switch {
	case f.Replicas == 0:
	case f.OrderIsFixed:
		p.layoutByNode("Left", f.Left)
	default:
		p.layoutByNode("Left in the worst case", f.Left)
	}
	if !f.Safe {
		p.layoutByNode("The best that its pods allow", f.Best)
	}
	p.notes(slices.Concat(f.Assumptions, notes))
}

// layoutByNode takes places that are sorted by zone and node.
func (p *Printer) layoutByNode(title string, places []rebalance.PodPlace) {
	const mostNames = 3
	podsOn := map[string][]string{}
	for _, place := range places {
		podsOn[place.Node] = append(podsOn[place.Node], place.Pod)
	}
	var rows [][]Cell
	for i, place := range places {
		if i > 0 && places[i-1].Node == place.Node {
			continue
		}
		pods := podsOn[place.Node]
		rows = append(rows, Row(place.Zone, place.Node, strconv.Itoa(len(pods)), firstFew(pods, mostNames, "and")))
	}
	p.heading("%s", title)
	p.Table([]string{"ZONE", "NODE", "REPLICAS", "PODS"}, rows)
}
