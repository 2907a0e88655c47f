package selectors

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

func TestAnIndexOffersEachMatchOnceAndFewOthers(t *testing.T) {
	texts := []string{"", "app=web", "app in (web,api)", "app", "!app", "app notin (web)", "tier=front,app in (db,web)", "app="}
	for i := range 100 {
		texts = append(texts, fmt.Sprintf("tier=front,app in (a%d,b%[1]d)", i), fmt.Sprint("key", i))
	}
	index := Index[labels.Selector]{}
	var selectors []labels.Selector
	for _, text := range texts {
		selector, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		index.Add(selector, selector)
		selectors = append(selectors, selector)
	}
	matching := func(selectors []labels.Selector, set labels.Set) (texts []string) {
		for _, selector := range selectors {
			if selector.Matches(set) {
				texts = append(texts, selector.String())
			}
		}
		slices.Sort(texts)
		return texts
	}
	for _, set := range []labels.Set{{}, {"app": "web"}, {"app": ""}, {"app": "*"}, {"app": "b7", "tier": "front"}, {"key3": "x", "app": "api"}} {
		candidates := index.Candidates(set)
		if got, want := matching(candidates, set), matching(selectors, set); !slices.Equal(got, want) || len(candidates) > 10 {
			t.Errorf("%v: got %q among %d candidates, want %q among few", set, got, len(candidates), want)
		}
	}
}
