// Package selectors parses label selectors, and finds among many those that may match a set of labels.
package selectors

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Parse parses a label selector. An empty one selects everything; a nil or
// invalid one, nothing.
func Parse(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}
