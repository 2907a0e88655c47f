package cluster_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/respread/respread/rebalance/internal/cluster/mark"
	"github.com/respread/respread/rebalance/internal/clustertest"
)

func TestAGroupIsOneUnit(t *testing.T) {
	inGroup := func(t *corev1.PodTemplateSpec) { t.Labels[mark.GroupKey] = "mon" }
	c := clustertest.New("n1")
	c.Deployment("a", "n1", inGroup)
	c.Deployment("b", "n1")
	c.Deployment("c", "n1 n1", inGroup)

	var got []string
	for unit := range c.Snapshot().Units() {
		text := fmt.Sprintf("group=%s desired=%d single=%t", unit.GroupName(), unit.Desired(), unit.IsSingle())
		for replica := range unit.Replicas() {
			text += " " + replica.Workload.Ref.Name + "/" + replica.Name
		}
		got = append(got, text)
	}
	want := []string{"group=mon desired=3 single=false a/a-0 c/c-0 c/c-1", "group= desired=1 single=true b/b-0"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("units (-want +got):\n%s", diff)
	}
}

func TestAPodThatLooksReadyOnADeadNodeIsNotAvailable(t *testing.T) {
	c := clustertest.New("up down")
	c.Nodes["down"].Status.Conditions[0].Status = corev1.ConditionUnknown
	w := c.Deployment("web", "up down gone")
	snapshot := c.Snapshot()
	if got := snapshot.AvailableReplicas(snapshot.Workload(w.Ref), clustertest.Now); got != 1 {
		t.Errorf("got %d available replicas, want 1", got)
	}
}
