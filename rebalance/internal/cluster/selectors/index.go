package selectors

import (
	"iter"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Label is one key with its value.
type Label struct{ Key, Value string }

// AnyValue is no label's value. It stands for all values of a key that only has to exist.
const AnyValue = "*"

// RequiredLabels yields the keys that everything a selector matches must have, each with the one or more values that will do.
func RequiredLabels(selector labels.Selector) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		requirements, _ := selector.Requirements()
		for i := range requirements {
			var values []string
			switch requirements[i].Operator() {
			case selection.Equals, selection.DoubleEquals, selection.In:
				values = requirements[i].ValuesUnsorted()
				slices.Sort(values)
			case selection.Exists:
				values = []string{AnyValue}
			}
			if len(values) > 0 && !yield(requirements[i].Key(), slices.Compact(values)) {
				return
			}
		}
	}
}

// Index finds, among many things with selectors, the few that may match a set of labels.
// Each is filed under the labels that meet one of its requirements, or else under the zero Label.
type Index[T any] map[Label][]T

// Add files an item under the requirement whose labels are least used.
func (index Index[T]) Add(selector labels.Selector, item T) {
	if _, selects := selector.Requirements(); !selects {
		return
	}
	// The zero Label is for a selector that requires no label.
	key, values := "", []string{""}
	fewest := math.MaxInt
	for requiredKey, allowedValues := range RequiredLabels(selector) {
		used := 0
		for _, value := range allowedValues {
			used += len(index[Label{requiredKey, value}])
		}
		if used < fewest {
			key, values, fewest = requiredKey, allowedValues, used
		}
	}
	for _, value := range values {
		index[Label{key, value}] = append(index[Label{key, value}], item)
	}
}

// Candidates returns, in no order, every item that matches and some that do not, each once.
func (index Index[T]) Candidates(set labels.Set) []T {
	if len(index) == 0 {
		return nil
	}
	items := slices.Clone(index[Label{}])
	for key, value := range set {
		items = append(items, index[Label{key, AnyValue}]...)
		if value != AnyValue {
			items = append(items, index[Label{key, value}]...)
		}
	}
	return items
}
