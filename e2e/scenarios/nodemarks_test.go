package scenarios_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/e2e/internal/cluster"
	"github.com/respread/respread/e2e/internal/played"
	"github.com/respread/respread/e2e/internal/scenario"
)

func withCondition(name corev1.NodeConditionType, status corev1.ConditionStatus) cluster.NodeOption {
	return func(node *corev1.Node) {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: name, Status: status})
	}
}

func TestAnnouncedMaintenance(t *testing.T) {
	run(t, scenario.Scenario{
		Name: "maintenance-is-announced",
		Nodes: cluster.Nodes(1,
			cluster.Node("n2", withCondition(corev1.NodeMaintenancePlanned, corev1.ConditionTrue)),
			cluster.Node("n3", withCondition(corev1.NodeGracefulNodeShutdownInProgress, corev1.ConditionTrue)),
		),
		Workloads: cases{holds(pair, "no-target", "being-removed")},
	}, scenario.Scenario{
		Name:      "maintenance-is-over",
		Nodes:     cluster.Nodes(1, cluster.Node("n2", withCondition(corev1.NodeMaintenancePlanned, corev1.ConditionFalse))),
		Workloads: cases{moves(pair, "n1", "n1 n2")},
	})
}

func inZoneByOlderLabel(name string) cluster.NodeOption {
	return func(node *corev1.Node) {
		delete(node.Labels, corev1.LabelTopologyZone)
		node.Labels[corev1.LabelFailureDomainBetaZone] = name
	}
}

func TestOlderZoneLabel(t *testing.T) {
	web := workload{Name: "web", On: "n1 n2"}
	w := begin(t, played.Default, []*corev1.Node{
		cluster.Node("n1", inZoneByOlderLabel("a")),
		cluster.Node("n2", inZoneByOlderLabel("a")),
		cluster.Node("n3", inZoneByOlderLabel("b")),
	}, web)

	isCoLocated := func(finding string) bool { return strings.HasSuffix(finding, " co-located") }
	if found := findings(w); !slices.ContainsFunc(found, isCoLocated) {
		t.Errorf("the audit finds %v, want co-located for zone a", found)
	}
	w.Once(0)
	w.ExpectLayout(web, "n[12] n3")
	expectNoFinding(w, findings(w), "co-located")
}
