package audit

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/eviction/deletioncost"
	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/planner"
)

func TestCostsThatOthersSetAreNoted(t *testing.T) {
	c := clustertest.New("n1 n2")
	for name, annotations := range map[string]map[string]string{
		"own":         {corev1.PodDeletionCost: "900", deletioncost.MarkKey: "900"},
		"overwritten": {corev1.PodDeletionCost: "5", deletioncost.MarkKey: "900"},
		"set":         {corev1.PodDeletionCost: "5"},
		"turned-off":  {corev1.PodDeletionCost: "5", mark.OrderScaleDownKey: "false"},
	} {
		c.Deployment(name, "n1 n2").Pods[1].Annotations = annotations
	}
	c.StatefulSet("reads-none", "n1 n2").Pods[1].Annotations[corev1.PodDeletionCost] = "5"
	in := planner.Input{Cluster: c.Snapshot(), Policy: planner.DefaultPolicy(), Now: clustertest.Now}
	want := []string{
		"respread does not order the scale-down of Deployment/kube-system/overwritten: somebody else overwrote the deletion cost of pod overwritten-1.",
		"respread does not order the scale-down of Deployment/kube-system/set: somebody else set the deletion cost of pod set-1.",
	}
	if diff := cmp.Diff(want, Run(in, planner.Plan{}, in.Cluster.Workloads).Notes); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
