package audit

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func TestAFixUsesTheZoneLabelThatNodesHave(t *testing.T) {
	const older, current = corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone
	withOlderLabels := func(w world, nodes string) world {
		w = w.withNodes(nodes)
		for node, zone := range map[string]string{"n1": "a", "n2": "a", "n3": "b"} {
			w = w.withNode(node, "metadata: {labels: {"+older+": "+zone+"}}")
		}
		return w
	}
	topologyKey := regexp.MustCompile(`topologyKey: (\S+)`)
	for name, c := range map[string]struct {
		world world
		want  []string
	}{
		"only the older":           {withOlderLabels(web("n1 n2", ""), "n1 n2 n3"), []string{older, host}},
		"the current on only some": {withOlderLabels(web("n1 n2", ""), "n1 n2 n3:b"), []string{older, host}},
		"both":                     {withOlderLabels(web("n1 n2", ""), "n1:a n2:a n3:b"), []string{current, host}},
		"a rule on the older":      {withOlderLabels(web("n1 n2", spreads(soft(older))), "n1:a n2:a n3:b"), []string{older, host}},
	} {
		t.Run(name, func(t *testing.T) {
			finding := c.world.audit(t).Findings[0]
			var got []string
			for _, match := range topologyKey.FindAllStringSubmatch(finding.Fix.Command, -1) {
				got = append(got, strings.TrimSuffix(match[1], "'"))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("the keys in the fix for %s (-want +got):\n%s", finding.Code, diff)
			}
		})
	}
}
