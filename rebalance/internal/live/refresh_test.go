package live

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOneSelectorCoversAGroup(t *testing.T) {
	for name, test := range map[string]struct {
		selectors []string
		want      string
	}{
		"one":                    {[]string{"app=a,tier in (x,y)"}, "app=a,tier in (x,y)"},
		"one that is not known":  {[]string{""}, ""},
		"the same keys":          {[]string{"app=a,id=1", "app=a,id=2"}, "app in (a),id in (1,2)"},
		"a key that one lacks":   {[]string{"app=a,id=1", "app=b"}, "app in (a,b)"},
		"a member with no label": {[]string{"app=a", "app in (b,c)"}, ""},
		"a member not known":     {[]string{"app=a", ""}, ""},
	} {
		var group []*metav1.LabelSelector
		for _, text := range test.selectors {
			selector, _ := metav1.ParseToLabelSelector(text)
			group = append(group, selector)
		}
		if got := covering(group).String(); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
