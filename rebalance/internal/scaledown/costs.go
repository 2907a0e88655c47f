package scaledown

// Costs are positive, so that a new pod, which has none, goes first. They are small, since
// Karpenter adds each, divided by 2^27, to what it takes a pod's eviction to cost.
const (
	// usualCeiling is above every cost, unless a workload has too many pods for that.
	usualCeiling = 10_000
	// usualGap leaves room to put later pods between two others, and smallestGap is what a very large workload gets.
	usualGap    = 100
	smallestGap = 4
)

// assignCosts returns the changes that make the costs fall from the first pod to the last. The highest
// cost comes first, so that a scale-down that starts before all are written spares the right pods.
func assignCosts(order []ranked) []Change {
	ceiling := max(usualCeiling, smallestGap*len(order))
	costs := make([]int, len(order))
	for start := 0; start < len(order); {
		if order[start].keepsCost {
			costs[start] = int(order[start].DeletionCost.Value)
			start++
			continue
		}
		above := ceiling
		if start > 0 {
			above = costs[start-1]
		}
		end, gap := findRoom(order, start, above)
		if gap < 1 {
			// The bottom is used up, so all start afresh.
			start = 0
			above = ceiling
			gap = min(usualGap, ceiling/(len(order)+1))
		}
		for ; start < end; start++ {
			above -= gap
			costs[start] = above
		}
	}

	var changes []Change
	for i, each := range order {
		if cost := int32(costs[i]); cost != each.DeletionCost.Value {
			changes = append(changes, Change{Pod: each.Pod, Cost: cost})
		}
	}
	return changes
}

// findRoom returns the end of the pods, from start on, that get new costs below a given one, and the gap between
// those. Where they do not fit above the next pod that could keep its cost, that one gets a new cost too.
func findRoom(order []ranked, start, above int) (end, gap int) {
	for end = start + 1; end < len(order); end++ {
		if !order[end].keepsCost {
			continue
		}
		gap = (above - int(order[end].DeletionCost.Value)) / (end - start + 1)
		if gap >= 1 {
			return end, gap
		}
	}
	// Half of the room is left for the pods of the next scale-up.
	return end, min(usualGap, above/(2*(end-start)))
}
