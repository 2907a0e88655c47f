package audit

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/respread/respread/rebalance/internal/clustertest"
	"github.com/respread/respread/rebalance/internal/planner"
)

func TestShortCutsChangeNoFinding(t *testing.T) {
	found := map[Code]int{}
	for seed := range uint64(200) {
		in := planner.Input{Cluster: clustertest.Random(seed).Snapshot(), Policy: planner.DefaultPolicy(), Now: clustertest.Now}
		plan, thorough := planner.Simulate(in), newAuditor(in)
		thorough.cluster.NoShortcuts = true
		result := Run(in, plan, in.Cluster.Workloads)
		if diff := cmp.Diff(thorough.run(plan, in.Cluster.Workloads), result); diff != "" {
			t.Fatalf("cluster %d (-thorough +quick):\n%s", seed, diff)
		}
		for _, finding := range result.Findings {
			found[finding.Code]++
		}
	}
	if found[CoLocated] < 100 || found[CannotReschedule] < 100 {
		t.Errorf("these findings prove little: %v", found)
	}
}
