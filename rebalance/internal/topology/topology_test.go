package topology

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/scheduling"
)

func layoutOf(nodes, replicas string, edits ...clustertest.Edit) *Layout {
	c := clustertest.New(nodes)
	w := c.Deployment("web", replicas, edits...)
	snapshot := c.Snapshot()
	return Of(scheduling.New(snapshot), snapshot.Workload(w.Ref), nil)
}

func TestAMoveFromN1ToN2(t *testing.T) {
	for name, test := range map[string]struct {
		nodes, replicas string
		gain            int
		// harms is the place that would have too many.
		harms      string
		neighbours Neighbours
	}{
		"parts a node":             {"n1:a n2:a", "n1 n1", 2, "", Neighbours{InDomains: 1}},
		"parts a node and a zone":  {"n1:a n2:b", "n1 n1", 4, "", Neighbours{}},
		"a difference of one":      {"n1 n2", "n1 n1 n2", 0, "", Neighbours{OnNode: 1}},
		"joins another replica":    {"n1 n2", "n1 n2", 0, "node n2", Neighbours{OnNode: 1}},
		"fills a zone":             {"n1:a n2:b n3:b n4:b", "n1 n1 n3 n4", 2, "zone b", Neighbours{InDomains: 2}},
		"leaves the zones":         {"n1:a n2", "n1 n1", 2, "", Neighbours{Unlabelled: true}},
		"a tenth is left as it is": {"n1 n2", strings.Repeat("n1 ", 11) + strings.Repeat("n2 ", 9), 0, "", Neighbours{OnNode: 9}},
	} {
		t.Run(name, func(t *testing.T) {
			l := layoutOf(test.nodes, test.replicas)
			from, to := l.cluster.Host("n1"), l.cluster.Host("n2")
			effect := l.Effect(from, to)
			harms := ""
			if effect.Harmed != nil {
				harms = effect.Harmed.PlaceOf(to).String()
			}
			if effect.Gain != test.gain || harms != test.harms {
				t.Errorf("it gains %d and harms %q, want %d and %q", effect.Gain, harms, test.gain, test.harms)
			}
			if got := l.Neighbours(from, to); got != test.neighbours {
				t.Errorf("its neighbours are %+v, want %+v", got, test.neighbours)
			}
		})
	}
}

func TestARecountKeepsNothingOfTheWorkloadBefore(t *testing.T) {
	c := clustertest.New("n1 n2")
	tolerant := c.Deployment("tolerant", "n1 n1 n1 n1 n2", clustertest.Spreads(corev1.LabelHostname, 3, corev1.ScheduleAnyway))
	plain := c.Deployment("plain", "n1 n1 n1 n2")
	snapshot := c.Snapshot()
	l := Of(scheduling.New(snapshot), snapshot.Workload(tolerant.Ref), nil)
	if l.CanImprove() {
		t.Error("a difference within maxSkew counts")
	}
	l.Recount(snapshot.Workload(plain.Ref))
	if !l.CanImprove() || l.Total() != 4 || l.On(snapshot.Host("n1")) != 3 {
		t.Errorf("after the recount the layout is %+v", l)
	}
}

func TestTheOlderZoneLabelNamesTheSameLevel(t *testing.T) {
	c := clustertest.New("n1 n2 n3")
	for node, zone := range map[string]string{"n1": "a", "n2": "a", "n3": "b"} {
		c.Nodes[node].Labels[corev1.LabelFailureDomainBetaZone] = zone
	}
	w := c.Deployment("web", "n1 n2", clustertest.Spreads(corev1.LabelFailureDomainBetaZone, 1, corev1.ScheduleAnyway))
	snapshot := c.Snapshot()
	l := Of(scheduling.New(snapshot), snapshot.Workload(w.Ref), nil)
	got := l.Imbalances(snapshot.Host("n1"), snapshot.Host("n3"))
	if len(got) != 1 || got[0].Fuller.String() != "zone a" {
		t.Errorf("the imbalances are %v", got)
	}
}
