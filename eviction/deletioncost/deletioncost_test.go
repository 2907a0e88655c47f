package deletioncost

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestRead(t *testing.T) {
	const cost = corev1.PodDeletionCost
	for name, test := range map[string]struct {
		annotations map[string]string
		want        Cost
		wish        int32
	}{
		"none":           {nil, Cost{}, 0},
		"respread's":     {map[string]string{cost: "900", MarkKey: "900"}, Cost{900, Respread}, 0},
		"the owner's":    {map[string]string{cost: "-5"}, Cost{-5, Other}, -5},
		"the owner's 0":  {map[string]string{cost: "0"}, Cost{0, Other}, 0},
		"too large":      {map[string]string{cost: "99999999999"}, Cost{0, Other}, 0},
		"overwritten":    {map[string]string{cost: "7", MarkKey: "900"}, Cost{7, Overwriter}, 7},
		"removed":        {map[string]string{MarkKey: "900"}, Cost{0, Overwriter}, 0},
		"never respread": {map[string]string{cost: "-1", MarkKey: "-1"}, Cost{-1, Overwriter}, -1},
	} {
		got := Read(test.annotations)
		if got != test.want || got.Wish() != test.wish {
			t.Errorf("%s: got %+v with the wish %d, want %+v and %d", name, got, got.Wish(), test.want, test.wish)
		}
	}
}
