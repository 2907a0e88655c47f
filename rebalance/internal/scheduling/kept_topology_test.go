package scheduling

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/podspec"
	"github.com/respread/respread/rebalance/internal/clustertest"
)

func TestAPersistentPodStateBringsAPodBack(t *testing.T) {
	const (
		enabled   = "kruise.io/auto-generate-persistent-pod-state"
		required  = "kruise.io/required-persistent-topology"
		preferred = "kruise.io/preferred-persistent-topology"
	)
	for name, test := range map[string]struct {
		annotations map[string]string
		fits        []string
		prefers     string
	}{
		"to its node":     {map[string]string{enabled: "true", required: corev1.LabelHostname}, []string{"n1"}, ""},
		"to its zone":     {map[string]string{enabled: "true", required: corev1.LabelTopologyZone}, []string{"n1", "n2"}, ""},
		"by preference":   {map[string]string{enabled: "true", preferred: corev1.LabelHostname}, []string{"n1", "n2", "n3"}, "n1"},
		"not switched on": {map[string]string{required: corev1.LabelHostname}, []string{"n1", "n2", "n3"}, ""},
	} {
		c := clustertest.New("n1:a n2:a n3:b")
		w := c.StatefulSet("db", "n1")
		w.StatefulSet.Annotations = test.annotations
		replacement := replacementOf(c, w)

		var fits []string
		for _, host := range replacement.cluster.Hosts {
			if replacement.At(Gone).Node(host).Fits() {
				fits = append(fits, host.Name)
			}
		}
		prefers := ""
		if _, terms := podspec.NodeAffinity(&replacement.Pod.Spec); len(terms) > 0 {
			prefers = terms[0].Preference.MatchExpressions[0].Values[0]
		}
		if !slices.Equal(fits, test.fits) || prefers != test.prefers {
			t.Errorf("%s: it fits %v and prefers %q, want %v and %q", name, fits, prefers, test.fits, test.prefers)
		}
	}
}
