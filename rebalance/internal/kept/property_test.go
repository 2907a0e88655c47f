package kept_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/rebalance/internal/planner"
	"github.com/respread/respread/rebalance/internal/scaledown"
	"github.com/respread/respread/rebalance/reason"
)

func TestAfterEachRandomChangeTheKeptPlanEqualsAFreshOne(t *testing.T) {
	const clusters, changesEach = 60, 100
	moves, costs, holds := 0, 0, map[reason.Code]int{}
	for seed := range uint64(clusters) {
		w := newWorld(seed)
		var snapshot *cluster.Snapshot
		var plans planner.Keeper
		var ranks scaledown.Keeper
		for step := range changesEach {
			where := fmt.Sprintf("cluster %d, change %d (%s)", seed, step, w.change())
			snapshot = w.store.SnapshotAfter(snapshot)
			keptInput, freshInput := w.input(snapshot), w.input(w.store.Snapshot())
			if !reflect.DeepEqual(keptInput.Cluster.Workloads, freshInput.Cluster.Workloads) {
				t.Fatalf("%s: the workloads differ from those of a new index", where)
			}

			pass, freshPass := plans.Next(keptInput), planner.Next(freshInput)
			if !reflect.DeepEqual(pass, freshPass) {
				t.Fatalf("%s (-fresh +kept):\n%s", where, cmp.Diff(freshPass, pass))
			}
			ranking, freshRanking := ranks.Next(keptInput), new(scaledown.Keeper).Next(freshInput)
			if !reflect.DeepEqual(ranking, freshRanking) {
				t.Fatalf("%s: the kept costs are %+v, and the fresh ones %+v", where, ranking, freshRanking)
			}

			costs += len(ranking.Updates)
			if pass.First != nil {
				moves++
			}
			for _, hold := range pass.Holds {
				holds[hold.Reason]++
			}
		}
		// So far both plans came from one store, which might have lost a write.
		if diff := cmp.Diff(planner.Next(w.input(w.newStore().Snapshot())), plans.Next(w.input(snapshot))); diff != "" {
			t.Fatalf("cluster %d, from a new store (-fresh +kept):\n%s", seed, diff)
		}
	}

	if moves < 1000 || costs < 1000 {
		t.Errorf("%d moves and %d rankings prove little", moves, costs)
	}
	for _, code := range []reason.Code{
		reason.NoTarget, reason.Outvoted, reason.BadNodeRisk, reason.OptedOut, reason.Unavailable, reason.Scaling, reason.BudgetExhausted,
		reason.QuotaExceeded, reason.AdmissionRefused, reason.SingleReplica, reason.Settling, reason.Suspended, reason.BackingOff, reason.MoveInFlight,
	} {
		if holds[code] < 20 {
			t.Errorf("%d holds for %s prove little", holds[code], code)
		}
	}
}
