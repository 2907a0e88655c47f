package cluster

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/respread/respread/rebalance/internal/compare"
)

// siblings are the pods of one shape: those that run by name, and then those that terminate by name.
type siblings []*Pod

// split returns nil for no pods. An append to either list does not write to the siblings.
func (s siblings) split() (running, terminating []*Pod) {
	count := len(s)
	for count > 0 && s[count-1].Terminating {
		count--
	}
	switch count {
	case len(s):
		return slices.Clip(s), nil
	case 0:
		return nil, slices.Clip(s)
	default:
		return slices.Clip(s[:count]), slices.Clip(s[count:])
	}
}

// podsByShape is the pods of one namespace.
type podsByShape map[*Shape]siblings

// with returns the pods after some changes. It shares the lists of the shapes that those do not touch.
func (p podsByShape) with(changes []replacement[Pod]) podsByShape {
	gone := sets.New[*Pod]()
	touched := podsByShape{}
	for _, change := range changes {
		if change.before != nil {
			gone.Insert(change.before)
			touched[change.before.Shape] = nil
		}
	}
	for _, change := range changes {
		if change.after != nil {
			touched[change.after.Shape] = append(touched[change.after.Shape], change.after)
		}
	}

	result := make(podsByShape, len(p))
	maps.Copy(result, p)
	for shape, come := range touched {
		pods := slices.DeleteFunc(slices.Concat(p[shape], come), gone.Has)
		if len(pods) == 0 {
			delete(result, shape)
			continue
		}
		slices.SortFunc(pods, func(a, b *Pod) int {
			return cmp.Or(compare.TrueFirst(!a.Terminating, !b.Terminating), compareByName(a, b))
		})
		result[shape] = pods
	}
	return result
}
